import { ask } from "./api.js";
import { byId } from "./dom.js";
import { storeToken } from "./token.js";

async function faultOf(text) {
  if (!storeToken(text))
    return "That cannot be the token: it has a space, or a character that is not ASCII. Copy it again.";
  try {
    await ask("batches");
    return "";
  } catch (error) {
    return error.status === 401 ? "That is not the pipeline's token." : error.message;
  }
}

/** Calls `onOpened` once a token is accepted. */
export function offerLogin(onOpened) {
  byId("token").addEventListener("input", () => {
    byId("token-fault").textContent = "";
  });
  byId("login").addEventListener("submit", async (event) => {
    event.preventDefault();
    const fault = await faultOf(byId("token").value);
    byId("token-fault").textContent = fault;
    if (fault) return byId("token").select();
    byId("token").value = "";
    onOpened();
  });
}
