import { ask, Refusal } from "./api.js";
import { loadHistory, showCharts } from "./charts.js";
import { offerCommit } from "./commit.js";
import { byId, html, show } from "./dom.js";
import { showErrors } from "./errors.js";
import { duration } from "./format.js";
import { drawGraph } from "./graph.js";
import { showBatches, showPartitions, showShards, showTiles } from "./lists.js";
import { offerLogin } from "./login.js";
import { clearLookup, offerOperators } from "./lookup.js";
import { showTables } from "./tables.js";

let pipeline = "";
let endPause = () => {};

function showPhase(text, kind) {
  byId("phase").textContent = text;
  byId("phase").className = `pill ${kind}`;
  // Trouble shows in the title too, which is all that a tab in the background shows.
  document.title = [kind === "good" ? "" : text, pipeline, "Tailrace"].filter(Boolean).join(" · ");
}

function showHeader({ phase, condition, findings, ...status }) {
  byId("name").textContent = pipeline = status.pipeline;
  byId("about").textContent =
    `Tailrace ${status.version} · up ${duration(Math.round(status.uptime_seconds))} · workers: ${status.workers}`;
  if (condition === "ok") showPhase(phase, phase === "running" ? "good" : "quiet");
  else showPhase(condition, condition === "behind" ? "warned" : "bad");
  byId("findings").hidden = findings.length === 0;
  show(byId("findings"), ...findings.map((finding) => html("li", {}, finding)));
}

async function refresh() {
  const status = await ask("status");
  const [{ batches }, { errors }] = await Promise.all([ask("batches"), ask("errors"), loadHistory(status)]);
  byId("content").hidden = false;
  byId("content").className = "";
  byId("notice").hidden = byId("login").hidden = true;
  showHeader(status);
  showTiles(status);
  drawGraph(status);
  showCharts(status);
  showShards(status.shards);
  showBatches(batches, status.shards.length > 1);
  showPartitions(status.sources);
  showTables(status);
  showErrors(errors, status);
  offerOperators(status.operators);
  offerCommit(status);
}

function noticeOf(error) {
  if (error.status === 401) return "This page needs the pipeline's http_token.";
  if (error instanceof Refusal) return error.message;
  return `The daemon does not answer, so this page is out of date: ${error.message}`;
}

function showFailure(error) {
  const isRefusal = error instanceof Refusal;
  showPhase(isRefusal ? "locked" : "no answer", "bad");
  byId("about").textContent = "";
  byId("notice").textContent = noticeOf(error);
  byId("notice").hidden = false;
  byId("login").hidden = error.status !== 401;
  byId("content").hidden ||= isRefusal;
  byId("content").className = "outdated";
  clearLookup();
  offerCommit(null);
}

offerLogin(() => endPause());
addEventListener("resize", () => endPause());
document.addEventListener("visibilitychange", () => endPause());

for (;;) {
  await refresh().catch(showFailure);
  await new Promise((resume) => {
    endPause = resume;
    setTimeout(resume, document.hidden ? 15_000 : 1000);
  });
}
