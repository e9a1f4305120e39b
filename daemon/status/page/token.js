// A pipeline's token has only such characters. With others, the browser could not even send it.
const PLAIN = /^[!-~]{1,4096}$/;
// Chat programs and word processors put these around what is copied from them.
const WRAPPING = /^[\s\u200b\u2018-\u201f«»]+|[\s\u200b\u2018-\u201f«»]+$/g;

/** Null if there is none. */
export function storedToken() {
  const token = sessionStorage.getItem("token") ?? "";
  return PLAIN.test(token) ? token : null;
}

/** Returns false, and keeps no token, if the text cannot be one. */
export function storeToken(text) {
  sessionStorage.setItem("token", text.replace(WRAPPING, ""));
  return storedToken() !== null;
}
