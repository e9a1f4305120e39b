#include "daemon/status/findings.h"

#include <ranges>

#include "common/base/outage.h"
#include "common/base/units.h"
#include "daemon/status/operator_load.h"

namespace tailrace {
namespace {

constexpr Micros kSlowCommit = 10 * kSecond;
constexpr double kLongHoldSeconds = 15;
constexpr double kMostOfTheTime = 0.5;
// Several slow operators may fill a worker between them.
constexpr double kLargeShareOfWorker = 0.2;
constexpr double kSlowCallSeconds = 0.002;

using Findings = std::vector<Finding>;

template <class... Args>
void Note(Findings& findings, Condition condition, fmt::format_string<Args...> format,
          Args&&... args) {
  findings.emplace_back(condition, fmt::format(format, std::forward<Args>(args)...));
}

std::string WholeSeconds(double seconds) {
  return FormatDuration(static_cast<Micros>(seconds) * kSecond);
}

void DiagnoseSource(const std::string& name, const Reading& now, Findings& findings) {
  const Reading::Filter source = {{"source", name}};
  if (now.Min("source_reachable", source) == 0)
    Note(findings, Condition::kFailing, "source {}: Kafka does not answer", name);
  for (const Metrics::Series* holder : now.Find("source_watermark_holder", source)) {
    Reading::Filter same_run = holder->labels;
    same_run.erase("partition");
    const double held = now.Sum("source_watermark_held_seconds", same_run);
    if (held < kLongHoldSeconds) continue;
    Note(findings, Condition::kBehind,
         "source {}: partition {} has held the watermark back for {}, so timers wait", name,
         holder->labels.at("partition"), WholeSeconds(held));
  }
}

// Returns whether it holds input back.
bool DiagnoseSink(const std::string& name, const Window& window, Findings& findings) {
  const Reading::Filter sink = {{"sink", name}};
  if (window.now->Max("sink_failing", sink) == 1) {
    // The rows that wait may all be of other daemons' shards.
    const double bytes = window.now->Sum("sink_backlog_bytes", sink);
    Note(findings, Condition::kFailing, "sink {} cannot publish, and {} wait in the checkpoint",
         name, bytes > 0 ? FormatSize(bytes) : "its rows");
  }
  if (window.Rate("sink_backpressure_seconds_total", sink) <= kMostOfTheTime) return false;
  Note(findings, Condition::kBehind,
       "sink {} holds input back: its destination takes rows too slowly", name);
  return true;
}

// A stray bad record among good ones is no finding.
bool IsAlarming(const DeadLetterShare& share) {
  constexpr double kMany = 10;
  return 2 * share.set_aside > share.total ||
         (share.set_aside >= kMany && kMany * share.set_aside >= share.total);
}

std::string DescribeDeadLetters(DeadLetterKind kind, const std::string& name,
                                const DeadLetterShare& share) {
  switch (kind) {
    case DeadLetterKind::kRejectedRecords:
      return fmt::format(
          "source {0} rejected {1:.0f} of its last {2:.0f} records. See {0}.rejected", name,
          share.set_aside, share.total);
    case DeadLetterKind::kFailedCalls:
      return fmt::format("operator {0} failed in {1:.0f} of its last {2:.0f} calls. See {0}.failed",
                         name, share.set_aside, share.total);
    case DeadLetterKind::kLateRows:
      return fmt::format(
          "operator {} left out {:.0f} of its last {:.0f} rows as late. Raise `event_time.delay`",
          name, share.set_aside, share.total);
    case DeadLetterKind::kRejectedRows:
      return fmt::format("sink {0} rejected {1:.0f} of its latest rows. See {0}.rejected", name,
                         share.set_aside);
  }
  std::unreachable();
}

void NotePaceSetter(const OperatorSpec& op, std::optional<double> seconds_per_call,
                    Findings& findings) {
  const double seconds = seconds_per_call.value_or(0);
  Note(findings, Condition::kBehind, "operator {} sets the pace{}. Speed its handler up, {}",
       op.name,
       seconds < kSlowCallSeconds ? "" : fmt::format(", at about {:.0f} ms a call", seconds * 1e3),
       op.Concurrency() > 0 ? "or raise `async.concurrency`" : "spread its keys, or add `workers`");
}

// Queues also fill in front of an operator that only waits for a slow sink or for its worker. So a
// full queue names an operator only if nothing else explains it.
void DiagnoseOperators(const PipelineSpec& spec, const Window& window, bool has_slow_sink,
                       Findings& findings) {
  std::map<std::string, OperatorLoad> loads = OperatorLoads(spec, window);
  const auto fills_worker = [&](const OperatorSpec& op) {
    return loads[op.name].of_saturated_worker > kLargeShareOfWorker;
  };
  const bool is_explained = has_slow_sink || std::ranges::any_of(spec.operators, fills_worker);
  for (const OperatorSpec& op : spec.operators) {
    const Reading::Filter filter = {{"operator", op.name}};
    if (window.Growth("operator_retries_total", filter) > 0)
      Note(findings, Condition::kBehind, "operator {} is making failed calls again", op.name);
    const bool has_full_queue =
        window.Rate("operator_backpressure_seconds_total", filter) > kMostOfTheTime;
    if (fills_worker(op) || (has_full_queue && !is_explained))
      NotePaceSetter(op, loads[op.name].seconds_per_call, findings);
  }
}

void DiagnoseShards(const ShardRegistry& registry, Findings& findings) {
  const std::string problems = registry.HealthProblems();
  for (const auto line : std::views::split(problems, '\n')) {
    if (!line.empty()) Note(findings, Condition::kHanging, "{}", std::string_view(line));
  }
  for (const auto& entry : registry.Parked())
    Note(findings, Condition::kFailing, "shard {} has failed, and is parked", entry.first);
}

}  // namespace

std::string_view NameOf(Condition condition) {
  return std::array{"ok", "behind", "rejecting", "failing", "hanging"}.at(
      static_cast<size_t>(condition));
}

std::vector<Finding> Diagnose(const PipelineSpec& spec, const ShardRegistry& registry,
                              const Window& window, const DeadLetterShares& dead_letters) {
  Findings findings;
  DiagnoseShards(registry, findings);
  for (const SourceSpec& source : spec.sources) DiagnoseSource(source.name, *window.now, findings);
  bool has_slow_sink = false;
  for (const SinkSpec& sink : spec.sinks)
    has_slow_sink |= DiagnoseSink(sink.name, window, findings);
  for (const Metrics::Series* sync : window.now->Find("sync_failing", {})) {
    if (sync->value == 0) continue;
    Note(findings, Condition::kFailing, "table {} cannot be synced to {}", sync->labels.at("table"),
         sync->labels.at("target"));
  }
  for (std::string& outage : CurrentOutages())
    findings.emplace_back(Condition::kFailing, std::move(outage));
  for (const auto& [part, share] : dead_letters) {
    if (IsAlarming(share))
      findings.emplace_back(Condition::kRejecting,
                            DescribeDeadLetters(part.first, part.second, share));
  }
  DiagnoseOperators(spec, window, has_slow_sink, findings);
  const Micros now = SteadyNow();
  if (const Micros took = now - std::min(registry.CommittingSince(), now); took > kSlowCommit) {
    Note(findings, Condition::kBehind, "a batch has been waiting to commit for {}",
         WholeSeconds(Seconds(took)));
  }
  if (window.Rate("memory_backpressure_seconds_total") > kMostOfTheTime)
    Note(findings, Condition::kBehind, "input waits for commits to free memory. Raise `memory`");
  std::ranges::stable_sort(findings, std::greater(), &Finding::condition);
  return findings;
}

Condition ConditionOf(const std::string& part, const std::vector<Finding>& findings) {
  const auto found = std::ranges::find_if(findings, [&](const Finding& finding) {
    return finding.text.starts_with(part + ' ') || finding.text.starts_with(part + ':');
  });
  return found == findings.end() ? Condition::kOk : found->condition;
}

}  // namespace tailrace
