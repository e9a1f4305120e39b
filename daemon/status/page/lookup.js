import { ask } from "./api.js";
import { byId, html, show } from "./dom.js";
import { clock } from "./format.js";

let keyed = [];
// Counts the changes that make a result, or an answer that is still on its way, out of date.
let changes = 0;

export function clearLookup() {
  ++changes;
  show(byId("state"));
}

// A 64-bit integer or a decimal may have more digits than a JavaScript number.
const keepDigits = (_, value, context) =>
  typeof value === "number" && context?.source ? JSON.rawJSON(context.source) : value;

function showKeyColumns() {
  clearLookup();
  const columns = keyed.find((op) => op.name === byId("operator").value)?.key ?? [];
  show(byId("key"), ...columns.map((column) => html("label", {}, column, html("input", {}))));
}

function part(title, rows) {
  const lines = rows.map(({ key, ...rest }) => JSON.stringify(rest));
  return [html("h3", {}, title), html("pre", { class: lines.length ? "" : "quiet" }, lines.join("\n") || "none")];
}

async function describeKey() {
  const key = [...byId("key").querySelectorAll("input")].map((input) => input.value);
  const query = new URLSearchParams([["operator", byId("operator").value], ...key.map((text) => ["key", text])]);
  try {
    const found = await ask(`state?${query}`, { revive: keepDigits, seconds: 35 });
    const heading = `${key.join(", ")} as of batch ${JSON.stringify(found.batch)}, ` +
      `looked up at ${clock(Date.now())} UTC${found.truncated ? ", in part" : ""}`;
    return [html("p", { class: "quiet" }, heading),
      ...Object.entries(found.variables).flatMap(([name, rows]) => part(name, rows)),
      ...part("Timers", found.timers)];
  } catch (error) {
    return [html("p", { class: "bad" }, error.message)];
  }
}

async function lookUp(event) {
  event.preventDefault();
  clearLookup();
  const asked = changes;
  byId("look-up").disabled = true;
  const result = await describeKey();
  byId("look-up").disabled = false;
  if (asked === changes) show(byId("state"), ...result);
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
byId("key").addEventListener("input", clearLookup);
byId("lookup").addEventListener("submit", lookUp);
