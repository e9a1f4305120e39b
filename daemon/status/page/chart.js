import { html, show, svg } from "./dom.js";
import { clock } from "./format.js";

const HEIGHT = 130, LEFT = 58, TOP = 8, BOTTOM = HEIGHT - 20;
const LEAST_SPAN_MS = 30_000;

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value);
}

/** `lines` maps each label to the field of `points` that it follows. A null leaves a gap. */
export function drawChart(card, points, lines, format, leastTop) {
  const width = card.firstElementChild.clientWidth;
  const fields = Object.values(lines);
  const end = Date.parse(points.at(-1)?.time) || Date.now();
  const start = Math.min(Date.parse(points[0]?.time) || end, end - LEAST_SPAN_MS);
  const top = roundUp(Math.max(leastTop, ...points.flatMap((p) => fields.map((f) => p[f] ?? 0))));
  const x = (time) => LEFT + (width - LEFT - 2) * (time - start) / (end - start);
  const y = (value) => BOTTOM - (BOTTOM - TOP) * value / top;
  const label = (text, attributes) => svg("text", { class: "quiet", ...attributes }, text);

  const axes = [0, top / 2, top].flatMap((value) => [
    svg("line", { class: "grid", x1: LEFT, x2: width, y1: y(value), y2: y(value) }),
    label(format(value), { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }),
  ]);
  axes.push(label(clock(start), { x: LEFT, y: HEIGHT - 3 }),
    label(`${clock(end)} UTC`, { x: width, y: HEIGHT - 3, "text-anchor": "end" }));

  const colours = ["first", "second"];
  const paths = fields.map((field, line) => {
    const steps = points.map((point, i) => point[field] === null ? "" :
      `${(points[i - 1]?.[field] ?? null) === null ? "M" : "L"}` +
      `${x(Date.parse(point.time)).toFixed(1)} ${y(point[field]).toFixed(1)}h0`);
    return svg("path", { class: colours[line], d: steps.join("") });
  });
  const legend = Object.entries(lines).map(([name, field], line) =>
    html("span", { class: colours[line] }, `● ${name}: ${format(points.at(-1)?.[field] ?? null)}`));

  show(card, card.firstElementChild, html("div", { class: "legend" }, ...legend),
    svg("svg", { class: "chart", width, height: HEIGHT, role: "img",
      "aria-label": card.firstElementChild.textContent }, ...axes, ...paths.reverse()));
}
