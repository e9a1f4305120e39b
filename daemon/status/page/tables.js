import { byId, html, show } from "./dom.js";
import { age, plural } from "./format.js";

/** Green only if the format has all that the pipeline has read, and no input is left to read. */
function stateOf({ failing, pending_seconds: pending, input_waits: inputWaits }) {
  const behind = pending > 0 ? `${age(pending)} behind` : "";
  if (failing) return ["bad", behind ? `failing, ${behind}` : "failing"];
  if (pending === null) return ["quiet", "not known yet"];
  if (behind) return ["", behind];
  return inputWaits ? ["", "input waits"] : ["good", "caught up"];
}

function targetRow(target, table) {
  const lacks = target.lag_commits > 0 ? `lacks ${plural(target.lag_commits, "commit")}` : "";
  const state = stateOf(target);
  if (state[0] !== "good") return [target.format, state, lacks];
  if (lacks) return [target.format, ["", lacks], ""];
  // Other engines may have added rows since the last look.
  return [target.format, table.written_here ? state : ["", `as of ${age(target.age_seconds)} ago`], ""];
}

function drawTable(name, rows) {
  return html("tbody", { "data-table": name },
    html("tr", {}, html("th", { colspan: 3, scope: "rowgroup" }, name)),
    ...rows.map(([format, [kind, state], note]) => html("tr", { "data-format": format },
      html("td", {}, format), html("td", { class: `state text ${kind}` }, state),
      html("td", { class: "quiet text" }, note))));
}

export function showTables({ sinks, tables, shards }) {
  const syncsHere = shards.length === 1 || shards[0].phase !== null;
  const written = sinks.filter((sink) => sink.kind === "table");
  const groups = [...new Set([...written, ...tables].map((part) => part.name))].map((name) => {
    const sink = written.find((part) => part.name === name);
    const table = tables.find((part) => part.name === name);
    const own = sink ? [[sink.format, stateOf(sink), syncsHere ? plural(sink.commits, "commit") : ""]] : [];
    return drawTable(name, [...own, ...(table?.targets ?? []).map((target) =>
      syncsHere ? targetRow(target, table) : [target.format, ["quiet", "not known here"], ""])]);
  });
  const note = (text) => html("p", { class: "quiet" }, text);
  if (groups.length === 0) return show(byId("tables"), note("There are none."));
  show(byId("tables"), ...syncsHere ? [] : [note("Shard 0's owner writes them.")], html("table", {}, ...groups));
}
