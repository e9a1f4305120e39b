// Two ways to arrange a pipeline. In both, an edge keeps to space that no box takes.

const into = (edges, node) => edges.filter((edge) => edge.to === node);
const rowOf = (cell) => cell.row;

// Keeps the cells' order, and gives each the row that it wishes for or the next free one.
function stack(cells, wish) {
  let free = 0;
  for (const cell of cells) {
    cell.row = Math.max(free, wish(cell));
    free = cell.row + 1;
  }
}

/**
 * From left to right. Gives each node a `column` and a `row`. An edge that skips columns gets an
 * empty cell in each, as its `via`. Returns those cells.
 */
export function layOutInColumns({ nodes, edges }) {
  const columnOf = (node) => {
    node.column ??= Math.max(0, ...into(edges, node).map((edge) => columnOf(edge.from) + 1));
    return node.column;
  };
  for (const node of nodes) columnOf(node);
  const passages = new Map();
  for (const edge of edges) {
    edge.via = [];
    for (let column = edge.from.column + 1; column < edge.to.column; ++column) {
      const key = `${edge.stream} ${column}`;
      if (!passages.has(key)) passages.set(key, { column, before: [edge.via.at(-1) ?? edge.from] });
      edge.via.push(passages.get(key));
    }
  }
  for (const node of nodes) node.before = into(edges, node).map((edge) => edge.via.at(-1) ?? edge.from);

  const wish = (cell) => cell.before.length ? Math.min(...cell.before.map(rowOf)) : 0;
  const columns = [];
  for (const cell of [...passages.values(), ...nodes]) columns[cell.column] = [...columns[cell.column] ?? [], cell];
  for (const cells of columns) stack(cells.sort((a, b) => wish(a) - wish(b)), wish);
  // Each cell then moves down to its first reader, so that edges do not run in bundles.
  for (let column = columns.length - 2; column >= 0; --column) {
    stack(columns[column], (cell) =>
      Math.max(cell.row, columns[column + 1].find((next) => next.before.includes(cell))?.row ?? 0));
  }
  return [...passages.values()];
}

// Each node follows its inputs, and a chain stays together.
function inFlowOrder({ nodes, edges }) {
  const order = [];
  const visit = (node) => {
    if (order.includes(node) || into(edges, node).some((edge) => !order.includes(edge.from))) return;
    order.push(node);
    for (const edge of edges) if (edge.from === node) visit(edge.to);
  };
  for (const node of nodes) visit(node);
  return order;
}

/**
 * From top to bottom, one node a row. An edge that does not go to the next row gets a `lane` in the
 * margin, which it shares only with edges of its own stream. Returns the number of lanes.
 */
export function layOutInList(graph) {
  for (const [row, node] of inFlowOrder(graph).entries()) Object.assign(node, { row, column: 0 });
  const long = graph.edges.filter((edge) => edge.to.row > edge.from.row + 1 || edge.stream.includes("."));
  const spans = [...Map.groupBy(long, (edge) => edge.stream).values()].map((edges) =>
    ({ edges, first: edges[0].from.row, last: Math.max(...edges.map((edge) => edge.to.row)) }));
  const lanes = [];
  // Short ones lie nearest to the boxes, so that few edges cross.
  for (const span of spans.sort((a, b) => (a.last - a.first) - (b.last - b.first))) {
    const isFree = (lane) => lane.every((other) => other.last <= span.first || span.last <= other.first);
    if (!lanes.some(isFree)) lanes.push([]);
    const lane = lanes.findIndex(isFree);
    lanes[lane].push(span);
    for (const edge of span.edges) edge.lane = lane;
  }
  return lanes.length;
}
