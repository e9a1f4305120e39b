// What the graph's boxes say about sources, operators and sinks, and which stream joins which two.

import { bytes, count, join, percent, percentile, plural, rate } from "./format.js";

const some = (value, noun) => value > 0 ? `${count(value)} ${noun}` : "";
const kindAndName = (part) => join(part.kind, part.location.split("/").at(-1));

function describeSource(source) {
  const lag = source.lag_bytes === null ? count(source.lag_offsets) : bytes(source.lag_bytes);
  return {
    id: `source ${source.name}`, kind: kindAndName(source), inputs: [], rate: rate(source.records_per_second),
    figures: join(source.reachable ? `lag ${lag}` : "no answer", some(source.rejected, "rejected"),
      some(source.late, "late")),
    tip: join(source.location, source.watermark && `watermark ${source.watermark}`),
  };
}

function describeOperator(op) {
  // Rows are counted when a block of them ends, which a slow handler can put off for minutes.
  const isSlow = op.rows_per_second === 0 && op.calls_per_second > 0 && op.busiest_worker > 0.2;
  return {
    id: `operator ${op.name}`, meter: op.busiest_worker,
    rate: isSlow ? rate(op.calls_per_second).replace("/", " calls/") : rate(op.rows_per_second),
    kind: op.handler + (op.key.length ? ` by ${op.key.join(", ")}` : ""),
    figures: join(`${percent(op.busiest_worker)} busy`, some(op.state_rows, "in state"), some(op.failed, "failed")),
    tip: join(`${percent(op.busiest_worker)} of its busiest worker, ${percent(op.busy)} of all`,
      `cache ${bytes(op.cache_bytes)}`, op.watermark && `watermark ${op.watermark}`),
  };
}

function describeSink(sink, bounds) {
  const latency = sink.latency_p99_seconds;
  return {
    id: `sink ${sink.name}`, kind: kindAndName(sink), rate: rate(sink.rows_per_second), tip: sink.location,
    figures: join(sink.failing ? "failing" : latency !== null && `p99 ${percentile(latency, bounds)}`,
      sink.backlog_bytes > 0 ? `${bytes(sink.backlog_bytes)} waiting` : plural(sink.rows, "row"),
      some(sink.rejected, "rejected")),
  };
}

export function graphOf(status) {
  const described = (parts, describe) => parts.map((part) =>
    ({ name: part.name, inputs: part.inputs, condition: part.condition, ...describe(part, status.bucket_seconds) }));
  const nodes = [...described(status.sources, describeSource), ...described(status.operators, describeOperator),
    ...described(status.sinks, describeSink)];
  // A sink produces `NAME.rejected`, unless a source has the same name.
  const edges = nodes.flatMap((to) => [...new Set(to.inputs)].map((stream) =>
    ({ stream, to, from: nodes.find((node) => node.name === stream.split(".")[0]) })));
  return { nodes, edges: edges.filter(({ from, to }) => from && from !== to) };
}
