import { ask } from "./api.js";
import { drawChart } from "./chart.js";
import { byId } from "./dom.js";
import { bucketOf, bytes, count, duration, percentile, rate } from "./format.js";

const SHOWN_MS = 15 * 60_000;
let points = [];
let pipeline;

/** The points of an earlier run of the same pipeline stay, so that a restart shows as a gap. */
export async function loadHistory(status) {
  if (status.pipeline !== pipeline) points = [];
  pipeline = status.pipeline;
  const now = Date.parse(status.time);
  points = points.filter(({ time }) => Date.parse(time) > now - SHOWN_MS && Date.parse(time) <= now);
  const after = points.length ? `?after=${encodeURIComponent(points.at(-1).time)}` : "";
  points = [...points, ...(await ask(`history${after}`)).points];
}

export function showCharts({ sources, bucket_seconds: bounds }) {
  const reads = (kind) => sources.some((source) => source.kind === kind);
  byId("lag").hidden = !reads("kafka");
  byId("file-lag").hidden = !reads("file");
  drawChart(byId("throughput"), points,
    { lines: { "records in": "records_per_second", "rows out": "rows_per_second" }, format: rate, leastTop: 10 });
  if (reads("kafka")) {
    drawChart(byId("lag"), points,
      { lines: { "offsets after the checkpoint": "lag_offsets" }, format: count, leastTop: 10 });
  }
  if (reads("file")) {
    drawChart(byId("file-lag"), points,
      { lines: { "bytes after the checkpoint": "lag_bytes" }, format: bytes, leastTop: 1000 });
  }
  drawChart(byId("latency"), points, {
    lines: { median: "latency_p50_seconds", p99: "latency_p99_seconds" }, format: duration, leastTop: 0.001,
    describe: (seconds) => percentile(seconds, bounds),
    plot: (seconds) => Math.min(bucketOf(seconds, bounds)[1], bounds.at(-1)),
  });
}
