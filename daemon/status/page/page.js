import { ask, Refusal, setToken } from "./api.js";
import { drawChart } from "./chart.js";
import { byId, html, show } from "./dom.js";
import { bytes, count, duration, rate } from "./format.js";
import { drawGraph } from "./graph.js";
import { nameBatch, showBatches, showErrors, showPartitions, showShards, showTables, showTiles } from "./lists.js";
import { offerOperators } from "./lookup.js";

const MOST_POINTS = 900;
let points = [];
let isSharded = false;

function showPhase(text, kind) {
  byId("phase").textContent = text;
  byId("phase").className = `pill ${kind}`;
}

function showHeader(status) {
  document.title = `${status.pipeline} · Tailrace`;
  byId("name").textContent = status.pipeline;
  byId("about").textContent =
    `Tailrace ${status.version} · up ${duration(Math.round(status.uptime_seconds))} · workers: ${status.workers}`;
  if (!status.healthy) showPhase("hanging", "bad");
  else showPhase(status.phase, status.phase === "running" ? "good" : "quiet");
  byId("findings").hidden = status.findings.length === 0;
  show(byId("findings"), ...status.findings.map((finding) => html("li", {}, finding)));
}

function showCharts(status) {
  drawChart(byId("throughput"), points,
    { "records in": "records_per_second", "rows out": "rows_per_second" }, rate, 10);
  if (status.sources.some((source) => source.kind === "kafka")) {
    drawChart(byId("lag"), points, { "offsets after the checkpoint": "lag_offsets" }, count, 10);
  } else {
    drawChart(byId("lag"), points, { unread: "lag_bytes" }, bytes, 1000);
  }
  drawChart(byId("latency"), points,
    { median: "latency_p50_seconds", p99: "latency_p99_seconds" }, duration, 0.001);
}

async function refresh() {
  const after = points.length ? `?after=${encodeURIComponent(points.at(-1).time)}` : "";
  const status = await ask("status");
  const [history, { batches }, { errors }] =
    await Promise.all([ask(`history${after}`), ask("batches"), ask("errors")]);
  points = [...points, ...history.points].slice(-MOST_POINTS);
  byId("content").hidden = false;
  byId("notice").hidden = byId("login").hidden = true;
  showHeader(status);
  showTiles(status);
  drawGraph(byId("graph"), status);
  showCharts(status);
  isSharded = status.shards.length > 1;
  showShards(status.shards);
  showBatches(batches, isSharded);
  showPartitions(status.sources);
  showTables(status);
  showErrors(errors);
  offerOperators(status.operators);
}

function showFailure(error) {
  const isRefusal = error instanceof Refusal;
  showPhase(isRefusal ? "locked" : "no answer", "bad");
  byId("notice").textContent =
    isRefusal ? error.message : `The daemon does not answer, so this page is out of date: ${error.message}`;
  byId("notice").hidden = false;
  byId("login").hidden = error.status !== 401;
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
});

byId("commit").addEventListener("click", async () => {
  byId("committed").textContent = "committing…";
  byId("committed").textContent = await ask("commit", { method: "POST", seconds: 35 })
    .then(({ batches }) => `batch ${batches.map((batch) => nameBatch(batch, isSharded)).join(", ")} is committed`)
    .catch((error) => error.message);
});

for (;;) {
  if (!document.hidden) await refresh().catch(showFailure);
  await new Promise((resume) => setTimeout(resume, 1000));
}
