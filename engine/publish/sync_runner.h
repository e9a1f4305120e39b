#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "common/ports/sync_target.h"
#include "engine/publish/plan_gate.h"
#include "engine/publish/retrying_task.h"

namespace tailrace {

/// Keeps one target format up to date on a thread of its own: when told of a commit, and on an
/// interval.
class SyncRunner {
 public:
  struct Parts {
    /// A sink's name, or a key of `sync`.
    std::string table;
    Micros interval;
    Metrics& metrics;
    OwnerCheck check_owner;
    std::function<void(Error)> on_fenced;
    /// Of the sink that writes the table, if any.
    std::shared_ptr<PlanGate> gate;
  };

  /// The target must outlive it.
  SyncRunner(SyncTarget& target, const Parts& parts);

  // These three are thread-safe.

  /// `oldest_row` is when the commit's oldest row reached its sink, or kNever if it adds none.
  void NoteCommit(Micros oldest_row);
  /// The same time, of all that the target is known to lack.
  Micros OldestPendingRow() const;
  /// Ends the wait for the interval, or the pause after a failure.
  void SyncNow() { task_.RetryNow(); }

  /// Syncs one last time.
  Status Finish() { return task_.Finish(); }

 private:
  Result<Micros> Step(bool finishing);
  Result<Micros> StepAtPace(Micros pace, bool finishing);
  Status CatchUp();

  SyncTarget& target_;
  Micros interval_;
  OwnerCheck check_owner_;
  std::shared_ptr<PlanGate> gate_;
  Micros next_due_ = kNoTime;
  Gauge lag_;
  Gauge synced_at_;
  Counter busy_seconds_;
  std::atomic<uint64_t> commits_ = 0;
  std::atomic<uint64_t> synced_commits_ = 0;
  Micros last_synced_at_ = kNever;
  mutable std::mutex mutex_;
  /// The oldest row of the commits that came before the last attempt began, and of those since.
  Micros attempted_since_ = kNever;
  Micros noted_since_ = kNever;
  RetryingTask task_;
};

}  // namespace tailrace
