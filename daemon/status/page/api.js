import { storedToken } from "./token.js";

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** `revive` is as JSON.parse takes it. Errors other than a Refusal mean that the daemon did not answer. */
export async function ask(route, { method = "GET", revive, seconds = 5 } = {}) {
  const token = storedToken();
  const reply = await fetch(`api/v1/${route}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(seconds * 1000),
  });
  if (reply.headers.get("Content-Type") !== "application/json")
    throw new Error(`the reply was HTTP ${reply.status}, and no JSON`);
  const answer = JSON.parse(await reply.text(), revive);
  if (!reply.ok) throw new Refusal(reply.status, answer.error);
  return answer;
}
