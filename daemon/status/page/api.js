export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const setToken = (token) => sessionStorage.setItem("token", token);

/** `revive` is as JSON.parse takes it. Errors other than a Refusal mean that nobody answered. */
export async function ask(route, { method = "GET", revive, seconds = 5 } = {}) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(`api/v1/${route}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(seconds * 1000),
  });
  const answer = JSON.parse(await reply.text(), revive);
  if (!reply.ok) throw new Refusal(reply.status, answer.error);
  return answer;
}
