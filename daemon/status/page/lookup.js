import { ask } from "./api.js";
import { byId, html, show } from "./dom.js";

let keyed = [];

// A 64-bit integer or a decimal may have more digits than a JavaScript number.
const keepDigits = (_, value, context) =>
  typeof value === "number" && context?.source ? JSON.rawJSON(context.source) : value;

function showKeyColumns() {
  const columns = keyed.find((op) => op.name === byId("operator").value)?.key ?? [];
  show(byId("key"), ...columns.map((column) => html("label", {}, column, html("input", {}))));
}

function part(title, rows) {
  const lines = rows.map(({ key, ...rest }) => JSON.stringify(rest));
  return [html("h3", {}, title), html("pre", { class: lines.length ? "" : "quiet" }, lines.join("\n") || "none")];
}

async function lookUp(event) {
  event.preventDefault();
  const key = [...byId("key").querySelectorAll("input")].map((input) => input.value);
  const query = new URLSearchParams([["operator", byId("operator").value], ...key.map((text) => ["key", text])]);
  try {
    const found = await ask(`state?${query}`, { revive: keepDigits, seconds: 35 });
    const heading = `${key.join(", ")} as of batch ${JSON.stringify(found.batch)}` +
      (found.truncated ? ", in part" : "");
    show(byId("state"), html("p", { class: "quiet" }, heading),
      ...Object.entries(found.variables).flatMap(([name, rows]) => part(name, rows)),
      ...part("Timers", found.timers));
  } catch (error) {
    show(byId("state"), html("p", { class: "bad" }, error.message));
  }
}

export function offerOperators(operators) {
  const now = operators.filter((op) => op.key.length > 0).map(({ name, key }) => ({ name, key }));
  byId("lookup").closest("section").hidden = now.length === 0;
  if (JSON.stringify(now) === JSON.stringify(keyed)) return;
  keyed = now;
  show(byId("operator"), ...keyed.map((op) => html("option", {}, op.name)));
  showKeyColumns();
}

byId("operator").addEventListener("change", showKeyColumns);
byId("lookup").addEventListener("submit", lookUp);
