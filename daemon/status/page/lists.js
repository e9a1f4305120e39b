import { byId, html, show, table } from "./dom.js";
import { bytes, clock, count, duration, nameBatch, percentile, rate } from "./format.js";

const MOST_PARTITIONS = 200;

const known = (parts, field) => parts.map((part) => part[field]).filter((value) => value !== null);
const sum = (values) => values.length ? values.reduce((a, b) => a + b) : null;
const most = (values) => values.length ? Math.max(...values) : null;
const marked = (kind, text) => html("span", { class: kind }, text);

function lagOf(sources, bounds) {
  if (sources.some((source) => !source.reachable)) return ["–", "Kafka does not answer"];
  const offsets = sum(known(sources, "lag_offsets")), size = sum(known(sources, "lag_bytes"));
  if (offsets === null) return [bytes(size), "of files, after the checkpoint"];
  if (size !== null) return [count(offsets), `offsets, and ${bytes(size)} of files`];
  const delay = most(known(sources, "delay_p99_seconds"));
  return [count(offsets), delay === null ? "offsets" : `read ${percentile(delay, bounds)} late at p99`];
}

export function showTiles({ sources, sinks, operators, checkpoint, bucket_seconds: bounds, ...status }) {
  const tiles = [
    ["Input", rate(sum(known(sources, "records_per_second")) ?? 0),
      `${count(sum(known(sources, "records")))} in all`],
    ["Lag", ...lagOf(sources, bounds)],
    ["Latency, p99", percentile(most(known(sinks, "latency_p99_seconds")), bounds), "from read to sink"],
    ["Checkpoint age", duration(checkpoint.age_seconds), `batch ${checkpoint.batch ?? "–"}`],
    ["State", count(sum(known(operators, "state_rows"))), `entries; ${bytes(status.state_bytes)} on disk`],
    ["Memory", bytes(status.memory_bytes),
      `of ${bytes(status.memory_limit_bytes)}; ${status.cpu_cores.toFixed(1)} cores`],
  ];
  show(byId("tiles"), ...tiles.map(([name, value, note]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", {}, note))));
}

function shardPhase({ phase, problem }) {
  if (problem) return marked("bad", `${phase}: ${problem}`);
  return phase ? marked("good", `here: ${phase}`) : "not here";
}

export function showShards(shards) {
  byId("shards").closest("section").hidden = shards.length === 1;
  const columns = { Shard: "", Runs: "text", "Last owner": "text", Batch: "number", "Committed, UTC": "" };
  show(byId("shards"), table(columns, shards.map((shard) => [
    shard.shard, shardPhase(shard), shard.owner ?? "–",
    shard.batch ?? "–", shard.committed ? clock(shard.committed) : "–"])));
}

export function showBatches(batches, isSharded) {
  const columns = { Batch: "", UTC: "", Records: "number", State: "number", Commit: "number" };
  show(byId("batches"), table(columns, batches.map((batch) => [
    nameBatch(batch, isSharded), clock(batch.time), count(batch.records), bytes(batch.changelog_bytes),
    duration(batch.duration_seconds)]), "None yet."));
}

export function showPartitions(sources) {
  const partitions = sources.flatMap((source) => {
    const lags = new Map(Object.entries(source.partition_lags));
    const holder = source.watermark_holder;
    if (holder !== null && !lags.has(holder)) lags.set(holder, null);
    return [...lags].map(([name, lag]) => ({ source, name, lag, holds: name === holder }));
  }).sort((a, b) => b.holds - a.holds || b.lag - a.lag).slice(0, MOST_PARTITIONS);
  byId("partitions").closest("section").hidden = partitions.length === 0;
  const columns = { Source: "", Partition: "text", Lag: "number", "Holds the watermark at": "text" };
  show(byId("partitions"), table(columns, partitions.map(({ source, name, lag, holds }) => [
    source.name, name, count(lag),
    holds ? source.watermark?.slice(0, 19).replace("T", " ") ?? "no time yet" : ""])));
}
