#pragma once

#include <atomic>
#include <memory>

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

  /// Thread-safe.
  void NoteCommit();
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
  RetryingTask task_;
};

}  // namespace tailrace
