import { byId, html, show, svg } from "./dom.js";
import { layOutInColumns, layOutInList } from "./layout.js";
import { graphOf } from "./parts.js";

const LEAST_BOX_WIDTH = 190, COLUMN_GAP = 64, WIDEST_LANE = 14, ARROW_ROOM = 14;

// They last from one refresh to the next, so that a tooltip stays open.
let boxes = new Map();

function boxFor(node, isList) {
  const box = boxes.get(node.id) ?? html("div", { "data-part": node.id });
  box.className = `node ${node.condition}`;
  box.title = node.tip;
  show(box, html("div", { class: "head" }, html("span", { class: "name" }, node.name), html("span", { class: "rate" }, node.rate)),
    html("div", { class: "quiet" }, node.kind + (isList && node.inputs.length ? ` · from ${node.inputs.join(", ")}` : "")),
    html("div", { class: "figures" }, node.figures,
      node.meter === undefined ? "" : html("progress", { value: node.meter.toFixed(2), "aria-label": "busy" })));
  return box;
}

function sidesOf({ element: { offsetLeft: left, offsetTop: top, offsetWidth: width, offsetHeight: height } }) {
  return { left, top, right: left + width, bottom: top + height, middle: top + height / 2 };
}

const arrowRight = (x, y) => `M${x - 7} ${y - 4}l6 4l-6 4`;

function routeInColumns({ from, via, to }) {
  let { right: x, middle: y } = sidesOf(from);
  let line = `M${x} ${y}`;
  for (const cell of [...via, to]) {
    const { left, right, middle } = sidesOf(cell);
    const bend = (x + left) / 2;
    line += `C${bend} ${y} ${bend} ${middle} ${left - 8} ${middle}H${cell === to ? left : right}`;
    [x, y] = [right, middle];
  }
  return [line, arrowRight(sidesOf(to).left, y)];
}

function routeInList(edge, laneWidth) {
  const from = sidesOf(edge.from), to = sidesOf(edge.to);
  if (edge.lane === undefined) {
    const x = from.left + 24;
    return [`M${x} ${from.bottom}V${to.top}`, `M${x - 4} ${to.top - 7}l4 6l4 -6`];
  }
  const x = from.left - ARROW_ROOM - edge.lane * laneWidth, y = to.top + 12;
  return [`M${from.left} ${from.bottom - 10}H${x + 5}q-5 0 -5 5V${y - 5}q0 5 5 5H${to.left}`, arrowRight(to.left, y)];
}

function drawEdge(edge, [line, arrow], isLabelled) {
  const output = edge.stream.split(".")[1];
  const to = sidesOf(edge.to);
  const label = output && isLabelled
    ? [svg("text", { class: "quiet", x: to.left - 4, y: to.middle + 17, "text-anchor": "end" }, output)] : [];
  return svg("g", { class: ["rejected", "late", "failed"].includes(output) ? "edge aside" : "edge" },
    svg("title", {}, `${edge.stream} to ${edge.to.name}`), svg("path", { class: "line", d: line }),
    svg("path", { d: arrow }), ...label);
}

// The name of an output stands in the gap before its reader.
function columnGapFor(edges) {
  const pen = html("canvas", {}).getContext("2d");
  pen.font = `11px ${getComputedStyle(byId("graph")).fontFamily}`;
  return Math.max(COLUMN_GAP, ...edges.map(({ stream }) => pen.measureText(stream.split(".")[1] ?? "").width + 12));
}

/** In columns if they fit the window, and otherwise as a list. */
export function drawGraph(status) {
  const grid = byId("graph"), graph = graphOf(status);
  grid.closest("section").hidden = graph.nodes.length === 0;
  const width = grid.parentElement.clientWidth, gap = columnGapFor(graph.edges);
  const passages = layOutInColumns(graph);
  const columns = 1 + Math.max(0, ...graph.nodes.map((node) => node.column));
  const isList = columns * (LEAST_BOX_WIDTH + gap) - gap > width;
  const lanes = isList ? layOutInList(graph) : 0;
  const laneWidth = Math.min(WIDEST_LANE, width / 4 / lanes);
  grid.className = isList ? "in-list" : "in-columns";
  grid.style.columnGap = `${gap}px`;
  grid.style.paddingLeft = `${lanes && ARROW_ROOM + (lanes - 1) * laneWidth + 2}px`;

  boxes = new Map(graph.nodes.map((node) => [node.id, boxFor(node, isList)]));
  const cells = isList ? graph.nodes : [...graph.nodes, ...passages];
  for (const cell of cells) {
    cell.element = boxes.get(cell.id) ?? html("div", { class: "passage" });
    cell.element.style.gridArea = `${cell.row + 1} / ${cell.column + 1}`;
  }
  for (const stale of [...grid.children].slice(1)) {
    if (boxes.get(stale.dataset.part) !== stale) stale.remove();
  }
  grid.append(...cells.map((cell) => cell.element).filter((element) => !element.isConnected));
  show(byId("edges"), ...graph.edges.map((edge) =>
    drawEdge(edge, isList ? routeInList(edge, laneWidth) : routeInColumns(edge), !isList)));
}
