#include "engine/publish/publisher.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/base/recent_problems.h"
#include "engine/publish/plan_files.h"

namespace tailrace {
namespace {

// This much makes files of a good size, so it does not wait for the interval.
constexpr uint64_t kPlentyBytes = kGiB;
// Maintenance also runs without deliveries, since files expire while no rows come.
constexpr Micros kMaintenanceInterval = kMinute;
constexpr Micros kLongestLeadOverPlans = 5 * kSecond;
// Between two looks at other shards' files.
constexpr Micros kShortestPollInterval = 100 * kMillisecond;
// The time that shard 0 gets to publish on request, before another shard looks whether it has.
constexpr Micros kPollAfterRequest = 2 * kSecond;

TaskPerformer::RowCounter RowCounterOf(Metrics& metrics, const std::string& sink) {
  const Counter encoded = metrics.GetCounter(
      "sink_encoded_rows", "New rows that this shard has written to a table's files.",
      {{"sink", sink}});
  const Counter rewritten = metrics.GetCounter(
      "sink_rewritten_rows", "Rows that this shard has written again, to compact a table.",
      {{"sink", sink}});
  return [=](bool is_rewrite, uint64_t rows) { (is_rewrite ? rewritten : encoded).Add(rows); };
}

}  // namespace

Publisher::Publisher(const Parts& parts, std::span<const Commit> unpublished)
    : sink_(parts.sink.spec->name),
      runner_(parts),
      interval_(parts.destination.Interval()),
      max_backlog_bytes_(parts.sink.spec->max_backlog_bytes),
      backlog_bytes_(parts.metrics.GetGauge(
          "sink_backlog_bytes", "Committed output that the destination does not have yet.",
          {{"sink", sink_}})),
      lag_(parts.metrics.GetGauge("sink_lag_seconds",
                                  "The age of the oldest batch that the destination lacks.",
                                  {{"sink", sink_}})),
      delay_(parts.metrics.GetHistogram(
          "sink_publish_delay", "For each commit to a destination, the age of its oldest batch.",
          {{"sink", sink_}})),
      deliveries_(parts.metrics.GetCounter("sink_commits", "Commits to a table, folder or topic.",
                                           {{"sink", sink_}})),
      compactions_(parts.metrics.GetCounter("sink_compactions", "Commits that merged small files.",
                                            {{"sink", sink_}})),
      busy_seconds_(parts.metrics.GetCounter(
          "sink_busy_seconds", "Time spent on commits and upkeep.", {{"sink", sink_}})),
      on_commit_(parts.on_commit),
      uncommitted_(parts.uncommitted),
      gate_(parts.gate),
      has_begun_(!parts.is_new) {
  for (const Commit& commit : unpublished) runner_.Queue().Enqueue(commit);
  const bool is_shared = parts.destination.IsShared();
  const bool is_left_to_shard_zero = is_shared && parts.graph.spec->shard.index > 0;
  const auto waker = std::make_shared<Waker>();
  if (is_left_to_shard_zero) {
    taker_ =
        std::make_unique<TaskTaker>(parts, RowCounterOf(parts.metrics, sink_), runner_.Queue());
  } else if (is_shared) {
    runner_.FollowOtherShards();
    runner_.DealOutTasks(RowCounterOf(parts.metrics, sink_), [waker] { waker->Wake(); });
  }

  task_ = std::make_unique<RetryingTask>(
      "sink " + sink_,
      std::bind_front(is_left_to_shard_zero ? &Publisher::AwaitShardZero : &Publisher::Step, this),
      RetryingTask::Failures{
          parts.metrics.GetCounter("sink_failures", "Failed attempts to publish.",
                                   {{"sink", sink_}}),
          parts.metrics.GetGauge("sink_failing", "1 if the last attempt to publish failed.",
                                 {{"sink", sink_}})},
      parts.on_fenced, waker);
}

void Publisher::Begin() {
  has_begun_ = true;
  task_->Wake();
}

void Publisher::Enqueue(const Commit& commit) {
  runner_.Queue().Enqueue(commit, uncommitted_.OldestArrival());
  ReportBacklog();
  task_->Wake();
  if (taker_) taker_->Wake();
}

void Publisher::ReportBacklog() const {
  const std::scoped_lock lock(report_mutex_);
  const Backlog backlog = runner_.Queue().GetBacklog();
  backlog_bytes_.Set(static_cast<double>(backlog.bytes));
  const Micros now = SystemNow();
  lag_.Set(Seconds(now - std::min(backlog.since, now)));
}

Micros Publisher::OldestPendingRow() const {
  const Micros queued = runner_.WholeBacklog().oldest_row;
  return std::min(queued, publishing_since_.load());
}

void Publisher::PublishNow() {
  publish_requested_at_ = SystemNow();
  is_publish_requested_ = true;
  task_->RetryNow();
}

// What is left at the end stays in the checkpoint, where shard 0's owner finds it.
Result<Micros> Publisher::AwaitShardZero(bool finishing) {
  OutputQueue& queue = runner_.Queue();
  const Micros now = SteadyNow();
  if (finishing || (!queue.GetBacklog().oldest_batch && next_poll_ != kNoTime)) return kNever;
  if (is_publish_requested_.exchange(false))
    next_poll_ = std::min(next_poll_, now + kPollAfterRequest);
  if (now < next_poll_) return next_poll_ - now;
  queue.NotePublished(TRY(PublishedThrough(queue.Log(), sink_)));
  ReportBacklog();
  TRY(queue.DeleteLeftovers());
  next_poll_ = now + std::max(interval_ / 2, kShortestPollInterval);
  return 0;
}

// Returns zero if a plan is due now.
Result<Micros> Publisher::TimeToNextPlan(bool finishing, Micros now) {
  // Other shards may go on committing for ever, so a run that is ending polls them only once more.
  if (runner_.FollowsOthers() && (finishing ? !has_polled_last_ : now >= next_poll_)) {
    last_poll_ = runner_.PollOtherShards();
    has_polled_last_ = finishing;
    next_poll_ = now + std::max(interval_, kShortestPollInterval);
    next_due_ = runner_.WholeBacklog().oldest_batch ? kNoTime : next_poll_;
  }
  const Backlog backlog = runner_.WholeBacklog();
  if (!backlog.oldest_batch) {
    has_polled_last_ &= last_poll_.has_value();
    TRY(last_poll_);
    if (finishing) return kNever;
    return (runner_.FollowsOthers() ? std::min(next_poll_, next_maintenance_) : next_maintenance_) -
           now;
  }
  if (finishing || backlog.bytes >= std::min(kPlentyBytes, max_backlog_bytes_ / 2)) return 0;
  // This shard's rows wait for the next poll of the others, so that all go into one table commit.
  if (runner_.FollowsOthers() && next_due_ != kNoTime) return next_poll_ - now;
  return now < next_due_ ? next_due_ - now : 0;
}

Result<Micros> Publisher::Step(bool finishing) {
  if (!has_begun_) return kNever;
  if (is_publish_requested_.exchange(false)) next_poll_ = kNoTime;
  // A request may take several plans, as when a failed one must be finished first.
  if (runner_.WholeBacklog().since <= publish_requested_at_) next_due_ = kNoTime;
  const Micros now = SteadyNow();
  if (now >= next_maintenance_) {
    runner_.RequestMaintenance();
    next_maintenance_ = now + kMaintenanceInterval;
  }
  if (runner_.IsAheadOfPlans())
    next_maintenance_ = std::min(next_maintenance_, now + kLongestLeadOverPlans);
  if (runner_.IsAheadOfPlans() && finishing) runner_.RequestMaintenance();
  // Rows that are due go before rewrites that are ready.
  if (!runner_.HasUnfinishedWork()) {
    const Micros wait = TRY(TimeToNextPlan(finishing, now));
    if (wait > 0 && !runner_.HasRewritesReady())
      return std::min(wait, runner_.RewritePollInterval());
    if (wait > 0) runner_.RequestMaintenance();
  }

  const Backlog backlog = runner_.WholeBacklog();
  publishing_since_ = backlog.oldest_row;
  const uint64_t deliveries = runner_.Deliveries();
  const uint64_t compactions = runner_.Compactions();
  Status stepped;
  gate_->RunStep([&] {
    stepped = runner_.Step();
    return runner_.IsBetweenPlans();
  });
  busy_seconds_.AddTime(SteadyNow() - now);
  ReportBacklog();
  if (runner_.Deliveries() != deliveries) {
    next_due_ = now + interval_;
    delay_.Add(SystemNow() - backlog.since);
    if (!last_poll_)
      log::WarnOfRetry("sink " + sink_ + ", other shards",
                       fmt::format("sink {}: {}", sink_, last_poll_.error().message));
    on_commit_(std::min(backlog.oldest_row, SystemNow()));
    deliveries_.Add();
  } else if (runner_.Compactions() != compactions) {
    compactions_.Add();
    on_commit_(kNever);
  }
  publishing_since_ = kNever;
  TRY(stepped);
  return 0;
}

}  // namespace tailrace
