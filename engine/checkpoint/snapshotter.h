#pragma once

#include <optional>

#include "common/base/thread.h"
#include "engine/checkpoint/local_state.h"
#include "engine/spec/pipeline_spec.h"

namespace tailrace {

struct TakenSnapshot {
  SnapshotRef ref;
  /// Of all its files, and of those that the snapshot before it lacks.
  uint64_t bytes = 0;
  uint64_t new_bytes = 0;
};

/// Uploads a store's files as the state of `batch`, sharing what it can with the snapshot `before`.
Result<TakenSnapshot> WriteSnapshot(const CheckpointLog& log, const Store& store,
                                    const HeldFiles& held, BatchId batch,
                                    const std::optional<SnapshotRef>& before);

/// Keeps recovery short: now and then it uploads a snapshot, off the commit thread. A failure is
/// logged and tried again later. Only the commit thread calls it.
class Snapshotter {
 public:
  Snapshotter(const CheckpointLog& log, const LocalState& local, const PipelineSpec& spec);

  /// Whether a snapshot must follow a commit at `now`. It needs a write-back with that commit.
  bool IsDue(Micros now) const { return IsOld(now) || IsChangelogTooLong(); }
  /// Whether it is due by size.
  bool IsChangelogTooLong() const;
  /// `may_begin` says that the store holds `head`, and that a snapshot is worth taking.
  void AfterCommit(const Commit& head, bool may_begin);
  /// A finished snapshot for the next record to name. It waits for one under way with `wait`, or
  /// when the next is due by size, since the changelog could else grow without bound.
  std::optional<TakenSnapshot> TakeFinished(bool wait);
  /// Whether an attempt has ended since the last call, with or without a snapshot.
  bool TakeAttemptEnded() { return std::exchange(has_attempt_ended_, false); }

 private:
  bool IsOld(Micros now) const;
  /// Whether a snapshot should follow a write-back that happens anyway.
  bool IsChangelogLong() const;
  Status Begin(const Commit& head);

  const CheckpointLog& log_;
  const LocalState& local_;
  const PipelineSpec& spec_;
  Micros last_taken_;
  Micros last_taken_steady_ = SteadyNow();
  uint64_t changelog_bytes_;
  uint64_t snapshot_bytes_ = 0;
  bool has_attempt_ended_ = false;
  Future<Result<TakenSnapshot>> in_flight_;
};

}  // namespace tailrace
