#include "engine/publish/publisher.h"

#include <algorithm>

namespace tailrace {
namespace {

// This much makes files of a good size, so it does not wait for the interval.
constexpr uint64_t kPlentyBytes = kGiB;
// Files expire in silence too.
constexpr Micros kUpkeepInterval = kMinute;

}  // namespace

Publisher::Publisher(const Parts& parts, std::span<const Commit> unpublished)
    : runner_(parts.log, parts.destination, parts.pipeline.name, parts.sink.name,
              parts.memory_bytes, parts.resumed),
      interval_(parts.destination.Interval()),
      max_backlog_bytes_(parts.sink.max_backlog_bytes),
      backlog_bytes_(parts.metrics.GetGauge(
          "sink_backlog_bytes", "Committed output that the destination does not have yet.",
          {{"sink", parts.sink.name}})),
      lag_(parts.metrics.GetGauge("sink_lag_seconds",
                                  "The age of the oldest batch that the destination lacks.",
                                  {{"sink", parts.sink.name}})),
      delay_(parts.metrics.GetHistogram(
          "sink_publish_delay", "For each commit to a destination, the age of its oldest batch.",
          {{"sink", parts.sink.name}})),
      deliveries_(parts.metrics.GetCounter("sink_commits", "Commits to a table, folder or topic.",
                                           {{"sink", parts.sink.name}})),
      compactions_(parts.metrics.GetCounter("sink_compactions", "Commits that merged small files.",
                                            {{"sink", parts.sink.name}})),
      busy_seconds_(parts.metrics.GetCounter(
          "sink_busy_seconds", "Time spent on commits and upkeep.", {{"sink", parts.sink.name}})),
      on_commit_(parts.on_commit) {
  for (const Commit& commit : unpublished) runner_.Enqueue(commit);

  task_ = std::make_unique<RetryingTask>(
      "sink " + parts.sink.name, [this](bool finishing) { return Step(finishing); },
      RetryingTask::Failures{
          parts.metrics.GetCounter("sink_failures", "Failed attempts to publish.",
                                   {{"sink", parts.sink.name}}),
          parts.metrics.GetGauge("sink_failing", "1 if the last attempt to publish failed.",
                                 {{"sink", parts.sink.name}})},
      parts.on_fenced);
}

void Publisher::Enqueue(const Commit& commit) {
  runner_.Enqueue(commit);
  ReportBacklog();
  task_->Wake();
}

void Publisher::ReportBacklog() const {
  const PlanRunner::Backlog backlog = runner_.GetBacklog();
  backlog_bytes_.Set(static_cast<double>(backlog.bytes));
  const Micros now = SystemNow();
  lag_.Set(Seconds(now - std::min(backlog.since, now)));
}

void Publisher::Hurry() {
  is_hurried_ = true;
  task_->Wake();
}

Result<Micros> Publisher::Step(bool finishing) {
  if (is_hurried_.exchange(false) && runner_.GetBacklog().oldest_batch) next_due_ = kNoTime;
  const PlanRunner::Backlog before = runner_.GetBacklog();
  const Micros now = SteadyNow();
  if (now >= next_upkeep_) {
    runner_.AskForUpkeep();
    next_upkeep_ = now + kUpkeepInterval;
  }
  if (!runner_.HasUnfinishedWork()) {
    if (!before.oldest_batch) return finishing ? kNever : next_upkeep_ - now;
    const bool is_pressing =
        finishing || before.bytes >= std::min(kPlentyBytes, max_backlog_bytes_ / 2);
    if (!is_pressing && now < next_due_) return next_due_ - now;
  }
  const uint64_t compactions = runner_.Compactions();
  const Status stepped = runner_.Step();
  busy_seconds_.AddTime(SteadyNow() - now);
  const PlanRunner::Backlog after = runner_.GetBacklog();
  ReportBacklog();
  if (before.oldest_batch && after.oldest_batch != before.oldest_batch) {
    next_due_ = now + interval_;
    delay_.Add(SystemNow() - before.since);
    deliveries_.Add();
    on_commit_();
  } else if (runner_.Compactions() != compactions) {
    compactions_.Add();
    on_commit_();
  }
  TRY(stepped);
  return 0;
}

}  // namespace tailrace
