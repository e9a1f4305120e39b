import { html, show, svg } from "./dom.js";
import { clock } from "./format.js";

const HEIGHT = 130, LEFT = 58, TOP = 8, BOTTOM = HEIGHT - 20;
const LEAST_SPAN_MS = 30_000;
// The daemon takes a point each second, unless it is down or frozen.
const LONGEST_STEP_MS = 2500;
const COLOURS = ["first", "second"];

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value);
}

/** The runs of known values without an outage between them, each as [time, value] pairs. */
function runsOf(points, field, plot) {
  const runs = [];
  let last = -Infinity;
  for (const point of points) {
    const time = Date.parse(point.time);
    if (point[field] !== null) {
      if (time - last > LONGEST_STEP_MS) runs.push([]);
      runs.at(-1).push([time, plot(point[field])]);
    }
    last = point[field] === null ? -Infinity : time;
  }
  return runs;
}

/**
 * `lines` maps each label to the field of `points` that it follows. `format` writes the axis and
 * `describe` the legend. `plot` gives the height of a value, and the axis reaches at least `leastTop`.
 */
export function drawChart(card, points, { lines, format, leastTop, describe = format, plot = Number }) {
  const width = card.firstElementChild.clientWidth;
  const runs = Object.values(lines).map((field) => runsOf(points, field, plot));
  const end = Date.parse(points.at(-1)?.time) || Date.now();
  const start = Math.min(Date.parse(points[0]?.time) || end, end - LEAST_SPAN_MS);
  const top = roundUp(Math.max(leastTop, ...runs.flat(2).map(([, value]) => value)));
  const x = (time) => LEFT + (width - LEFT - 2) * (time - start) / (end - start);
  const y = (value) => BOTTOM - (BOTTOM - TOP) * value / top;
  const label = (text, attributes) => svg("text", { class: "quiet", ...attributes }, text);

  const axes = [0, top / 2, top].flatMap((value) => [
    svg("line", { class: "grid", x1: LEFT, x2: width, y1: y(value), y2: y(value) }),
    label(format(value), { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }),
  ]);
  axes.push(label(clock(start), { x: LEFT, y: HEIGHT - 3 }),
    label(`${clock(end)} UTC`, { x: width, y: HEIGHT - 3, "text-anchor": "end" }));

  // "h0" makes a lone point visible.
  const trace = (run) => `M${run.map(([time, value]) => `${x(time).toFixed(1)} ${y(value).toFixed(1)}`).join("L")}h0`;
  const paths = runs.map((ofLine, line) => svg("path", { class: COLOURS[line], d: ofLine.map(trace).join("") }));
  const legend = Object.entries(lines).map(([name, field], line) =>
    html("span", { class: COLOURS[line] }, `● ${name}: ${describe(points.at(-1)?.[field] ?? null)}`));

  show(card, card.firstElementChild, html("div", { class: "legend" }, ...legend),
    svg("svg", { class: "chart", width, height: HEIGHT, role: "img",
      "aria-label": card.firstElementChild.textContent }, ...axes, ...paths.reverse()));
}
