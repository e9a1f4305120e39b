#include "engine/publish/sync_runner.h"

#include <algorithm>

namespace tailrace {
namespace {

Metrics::Labels LabelsOf(const SyncTarget& target, const SyncRunner::Parts& parts) {
  return {{"table", parts.table}, {"target", target.Name()}};
}

}  // namespace

SyncRunner::SyncRunner(SyncTarget& target, const Parts& parts)
    : target_(target),
      interval_(parts.interval),
      check_owner_(parts.check_owner),
      gate_(parts.gate),
      lag_(parts.metrics.GetGauge("sync_lag_commits",
                                  "Commits that a target format is known to lack.",
                                  LabelsOf(target, parts))),
      synced_at_(parts.metrics.GetGauge("sync_timestamp_seconds",
                                        "When a target format was last known to be up to date.",
                                        LabelsOf(target, parts))),
      busy_seconds_(parts.metrics.GetCounter(
          "sync_busy_seconds", "Time spent on syncing a target format.", LabelsOf(target, parts))),
      task_(
          fmt::format("table {}, sync to {}", parts.table, target.Name()),
          [this](bool finishing) { return Step(finishing); },
          {parts.metrics.GetCounter("sync_failures", "Failed attempts to sync a target format.",
                                    LabelsOf(target, parts)),
           parts.metrics.GetGauge("sync_failing", "1 if the last attempt to sync failed.",
                                  LabelsOf(target, parts))},
          parts.on_fenced) {}

void SyncRunner::NoteCommit(Micros oldest_row) {
  const std::scoped_lock lock(mutex_);
  noted_since_ = std::min(noted_since_, oldest_row);
  lag_.Set(static_cast<double>(++commits_ - synced_commits_));
  task_.Wake();
}

Micros SyncRunner::OldestPendingRow() const {
  const std::scoped_lock lock(mutex_);
  return std::min(attempted_since_, noted_since_);
}

Result<Micros> SyncRunner::Step(bool finishing) {
  if (const std::optional<Micros> pace = target_.Pace(); pace && gate_)
    return StepAtPace(*pace, finishing);
  TRY(CatchUp());
  return finishing ? kNever : interval_;
}

Result<Micros> SyncRunner::StepAtPace(Micros pace, bool finishing) {
  constexpr Micros kWaitForPlan = 250 * kMillisecond;
  const Micros now = SteadyNow();
  if (!finishing && now < next_due_) return next_due_ - now;
  const bool has_changes = commits_ > synced_commits_;
  Status caught_up;
  // At the end of a run, an open plan means that the sink has failed, which it reports itself.
  if (!gate_->RunBetweenPlans([&] { caught_up = CatchUp(); }))
    return finishing ? kNever : kWaitForPlan;
  TRY(caught_up);
  if (has_changes) next_due_ = now + pace;
  return finishing ? kNever : interval_;
}

Status SyncRunner::CatchUp() {
  std::unique_lock lock(mutex_);
  const uint64_t commits = commits_;
  attempted_since_ = std::min(attempted_since_, std::exchange(noted_since_, kNever));
  lock.unlock();
  const Micros started = SystemNow();
  const Micros steady_start = SteadyNow();
  Status caught_up = target_.CatchUp(check_owner_);
  busy_seconds_.AddTime(SteadyNow() - steady_start);
  lock.lock();
  if (caught_up) {
    synced_commits_ = commits;
    synced_at_.Set(Seconds(started));
    last_synced_at_ = started;
    attempted_since_ = kNever;
  } else if (attempted_since_ == kNever) {
    // Another engine may have added rows at any time since the last success.
    attempted_since_ = std::min(last_synced_at_, started);
  }
  lag_.Set(static_cast<double>(std::max(commits_ - synced_commits_, target_.Lag())));
  return caught_up;
}

}  // namespace tailrace
