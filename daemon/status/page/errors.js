import { byId, html, show } from "./dom.js";
import { age, clock, join, plural } from "./format.js";

const OLD_AFTER_SECONDS = 300;

function totalsOf({ sources, operators, sinks }) {
  const total = (parts, field, noun) => {
    const sum = parts.reduce((all, part) => all + part[field], 0);
    return sum > 0 ? plural(sum, noun) : "";
  };
  return [total(sources, "rejected", "rejected record"), total(operators, "failed", "failed call"),
    total(sinks, "rejected", "rejected row")].filter(Boolean).join(", ");
}

function drawError(error, now) {
  const seconds = (now - Date.parse(error.time)) / 1000;
  const repeats = `${plural(error.count, error.kind === "retry" ? "attempt" : "time")} since ${clock(error.first_time)}`;
  const about = join(`${clock(error.time)} UTC`, seconds >= 60 && `${age(Math.floor(seconds / 60) * 60)} ago`,
    error.kind === "sample" && "sample", error.count > 1 && repeats, error.resolved && "resolved");
  const isPast = error.resolved || seconds > OLD_AFTER_SECONDS;
  const kind = error.level === "error" ? "bad" : "";
  return html("li", {}, html("div", { class: "quiet about" }, about),
    html("div", { class: isPast ? "quiet" : kind }, error.message));
}

export function showErrors(errors, status) {
  const totals = totalsOf(status);
  byId("sampled").hidden = totals === "";
  byId("sampled").textContent =
    `In all: ${totals}. Only samples of these are listed, at most one in ten seconds from each worker.`;
  show(byId("errors"), errors.length === 0 ? html("p", { class: "quiet" }, "None.")
    : html("ul", {}, ...errors.map((error) => drawError(error, Date.parse(status.time)))));
}
