import { ask } from "./api.js";
import { byId } from "./dom.js";
import { nameBatch } from "./format.js";

const SHOWN_FOR_MS = 8000;
let isSharded = false;
let expiry;

function say(text, kind = "quiet") {
  clearTimeout(expiry);
  byId("committed").textContent = text;
  byId("committed").className = kind;
}

// One request at a time: a browser has only a few connections to a host, and the page needs them.
async function commit() {
  byId("commit").disabled = true;
  say("committing…");
  try {
    const { batches } = await ask("commit", { method: "POST", seconds: 35 });
    say(`batch ${batches.map((batch) => nameBatch(batch, isSharded)).join(", ")} is committed`);
  } catch (error) {
    say(error.message, "bad");
  }
  expiry = setTimeout(() => say(""), SHOWN_FOR_MS);
  byId("commit").disabled = false;
}

/** `status` is null while the daemon does not answer. */
export function offerCommit(status) {
  byId("commit").hidden = byId("committed").hidden = status === null;
  if (status !== null) isSharded = status.shards.length > 1;
}

byId("commit").addEventListener("click", commit);
