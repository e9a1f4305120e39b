#include "daemon/status/routes.h"

#include <ranges>

#include "common/base/log.h"
#include "common/base/recent_problems.h"
#include "common/base/redaction.h"
#include "common/row/text_values.h"
#include "daemon/status/access.h"
#include "daemon/status/page_files.h"
#include "daemon/status/status_report.h"

namespace tailrace {
namespace {

constexpr std::string_view kApi = "/api/v1/";
constexpr std::string_view kJsonType = "application/json";
constexpr size_t kMostBatchesShown = 100;
constexpr const char* kNotRunning = "no shard is running here. Ask again once one is";
constexpr Micros kLongestCommitWait = 30 * kSecond;
constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

// Value by value, since a secret may look like a part of JSON.
void HideSecretsIn(Json& json) {
  if (json.is_string()) json = Redact(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (Json& part : json) HideSecretsIn(part);
}

HttpReply JsonReply(Json json, unsigned status = 200) {
  HideSecretsIn(json);
  return {status, json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n', kJsonType};
}

HttpReply ErrorReply(unsigned status, std::string_view message) {
  HttpReply reply = JsonReply({{"error", message}}, status);
  if (status == 401) reply.headers["WWW-Authenticate"] = "Bearer";
  return reply;
}

HttpReply RecentErrors() {
  constexpr std::array kKinds = {"log", "retry", "sample"};
  Json errors = Json::array();
  for (const Problem& trouble : RecentProblems() | std::views::reverse) {
    errors.push_back({{"time", FormatTimestamp(trouble.time)},
                      {"level", trouble.level == log::Level::kError ? "error" : "warning"},
                      {"message", trouble.message},
                      {"count", trouble.count},
                      {"kind", kKinds.at(static_cast<size_t>(trouble.kind))},
                      {"first_time", FormatTimestamp(trouble.first_time)},
                      {"resolved", trouble.is_resolved}});
  }
  return JsonReply({{"errors", errors}});
}

std::vector<std::string> ValuesOf(const HttpRequest& request, const std::string& name) {
  const auto [first, end] = request.query.equal_range(name);
  return std::ranges::subrange(first, end) | std::views::values | std::ranges::to<std::vector>();
}

}  // namespace

HttpReply Routes::Answer(const HttpRequest& request) const {
  const std::string& path = request.path;
  if (const std::string method = path == "/api/v1/commit" ? "POST" : "GET";
      request.method != method) {
    HttpReply reply = ErrorReply(405, "this route takes " + method);
    reply.headers["Allow"] = method == "GET" ? "GET, HEAD" : method;
    return reply;
  }
  if (path == "/metrics")
    return {200, metrics_.Render(), "text/plain; version=0.0.4; charset=utf-8"};
  if (path == "/healthz") {
    const std::string problems = registry_.HealthProblems();
    return problems.empty() ? HttpReply{200, "ok\n"} : HttpReply{503, problems};
  }
  if (path == "/readyz") {
    return registry_.Phase() == RunPhase::kRunning ? HttpReply{200, "ready\n"}
                                                   : HttpReply{503, "not ready\n"};
  }
  if (path.starts_with(kApi)) {
    if (const auto refusal = CheckAccess(request, config_.http_token))
      return ErrorReply(refusal->status, refusal->reason);
    return AnswerApi(std::string_view(path).substr(kApi.size()), request);
  }
  for (const PageFile& file : PageFiles()) {
    if (file.name != (path == "/" ? "/index.html" : path)) continue;
    return {200, std::string(file.text), file.type, {{"Content-Security-Policy", kPagePolicy}}};
  }
  return {404, "Tailrace serves /, /api/v1/status, /metrics, /healthz and /readyz.\n"};
}

HttpReply Routes::AnswerApi(std::string_view route, const HttpRequest& request) const {
  if (route == "status") {
    const std::shared_ptr<const PipelineConfig> learned = registry_.Config();
    return JsonReply(ReportStatus(learned ? *learned : config_, registry_, monitor_, survey_));
  }
  if (route == "history") return History(request);
  if (route == "batches") return Batches();
  if (route == "errors") return RecentErrors();
  if (route == "state") return {.later = [this, request] { return LookUp(request); }};
  if (route == "commit") return CommitNow();
  return ErrorReply(404, "the API has status, history, batches, errors, state and commit");
}

HttpReply Routes::History(const HttpRequest& request) const {
  std::optional<Micros> after = kNoTime;
  for (const std::string& text : ValuesOf(request, "after")) after = ParseTimestamp(text, {});
  if (!after) return ErrorReply(400, "`after` is no time. Give the `time` of an earlier point");
  Json points = Json::array();
  for (const Monitor::Point& point : monitor_.HistoryAfter(*after)) {
    points.push_back({{"time", FormatTimestamp(point.time)},
                      {"records_per_second", point.records_per_second},
                      {"rows_per_second", point.rows_per_second},
                      {"lag_offsets", point.lag_offsets},
                      {"lag_bytes", point.lag_bytes},
                      {"latency_p50_seconds", point.latency_p50},
                      {"latency_p99_seconds", point.latency_p99}});
  }
  return JsonReply({{"points", points}});
}

HttpReply Routes::Batches() const {
  std::vector<std::pair<int, BatchSummary>> all;
  registry_.Visit([&](int shard, const ShardRegistry::Entry& entry) {
    for (const BatchSummary& batch : entry.control.batches.Recent()) all.emplace_back(shard, batch);
  });
  std::ranges::stable_sort(all, {}, [](const auto& entry) { return entry.second.time; });
  Json batches = Json::array();
  for (const auto& [shard, batch] :
       all | std::views::reverse | std::views::take(kMostBatchesShown)) {
    batches.push_back({{"shard", shard},
                       {"batch", batch.batch},
                       {"time", FormatTimestamp(batch.time)},
                       {"duration_seconds", Seconds(batch.duration)},
                       {"records", batch.records},
                       {"changelog_bytes", batch.changelog_bytes},
                       {"output_bytes", batch.output_bytes}});
  }
  return JsonReply({{"batches", batches}});
}

HttpReply Routes::LookUp(const HttpRequest& request) const {
  const std::vector<std::string> op = ValuesOf(request, "operator");
  const std::vector<std::string> key = ValuesOf(request, "key");
  if (op.size() != 1 || key.empty())
    return ErrorReply(400, "give `operator` once, and `key` once for each of the key's columns");
  Result<KeyLookup::Found> found = Failed("{}", kNotRunning);
  int found_in = 0;
  int searched = 0;
  registry_.Visit([&](int shard, const ShardRegistry::Entry& entry) {
    if (found && found->has_any) return;
    Result<KeyLookup::Found> here = entry.control.keys.Find(op[0], key);
    searched += here ? 1 : 0;
    if (!here && found) return;
    found = std::move(here);
    found_in = shard;
  });
  if (!found)
    return ErrorReply(found.error().kind == ErrorKind::kInvalid ? 400 : 503, found.error().message);
  if (!found->has_any && searched < config_.spec.shard.count) {
    return ErrorReply(404,
                      "the shards of this daemon do not have the key. Ask the other owners, or run "
                      "`tailrace state` with --key");
  }
  return {200, fmt::format("{{\"shard\":{},{}}}\n", found_in, found->members), kJsonType};
}

HttpReply Routes::CommitNow() const {
  std::map<int, uint64_t> requests;
  registry_.Visit([&](int shard, const ShardRegistry::Entry& entry) {
    if (entry.control.Phase() == RunPhase::kRunning)
      requests[shard] = entry.control.RequestCommit();
  });
  return {.poll = [this, requests, give_up = SteadyNow() + kLongestCommitWait] {
    std::optional<HttpReply> reply = CommitReply(requests);
    if (!reply && SteadyNow() > give_up)
      reply = ErrorReply(504, "the batch has not committed yet. The status says what it waits for");
    return reply;
  }};
}

// Empty while a shard has yet to commit.
std::optional<HttpReply> Routes::CommitReply(const std::map<int, uint64_t>& requests) const {
  Json committed = Json::array();
  bool waits = false;
  registry_.Visit([&](int shard, const ShardRegistry::Entry& entry) {
    if (!requests.contains(shard)) return;
    if (entry.control.batches.IsServed(requests.at(shard))) {
      committed.push_back({{"shard", shard}, {"batch", entry.control.batches.LastBatch()}});
    } else {
      waits |= entry.control.Phase() == RunPhase::kRunning;
    }
  });
  if (waits) return std::nullopt;
  // Shard 0 publishes to tables for all, and may have done so before the others had committed.
  registry_.Visit([&](int shard, const ShardRegistry::Entry& entry) {
    if (shard == 0 && requests.size() > 1) entry.control.RequestCommit();
  });
  return committed.empty() ? ErrorReply(503, kNotRunning) : JsonReply({{"batches", committed}});
}

}  // namespace tailrace
