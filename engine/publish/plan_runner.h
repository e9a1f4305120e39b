#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/row/row_converter.h"
#include "engine/publish/rejected_files.h"
#include "engine/publish/shard_feed.h"

namespace tailrace {

/// Takes one sink's committed rows to its destination, exactly once, by one numbered plan at a
/// time. It has no thread of its own. After any error, call Step again: it goes on where it
/// stopped.
class PlanRunner {
 public:
  struct Parts {
    const CheckpointLog& log;
    Destination& destination;
    const Graph& graph;
    const SinkNode& sink;
    size_t memory_bytes;
    std::string spill_folder;
    ResumePoint resumed;
    /// The caller queues what is unpublished up to this batch, before the first step.
    BatchId head = kNoBatch;
  };

  explicit PlanRunner(const Parts& parts);

  /// Of this shard's rows.
  OutputQueue& Queue() { return queue_; }
  const OutputQueue& Queue() const { return queue_; }

  /// Before the first step: its plans take the other shards' rows too.
  void FollowOtherShards();
  bool FollowsOthers() const { return !feeds_.empty(); }
  /// Queues what those have committed. One that fails does not hold up the rest.
  Status PollOtherShards();
  /// Of all queues. The oldest batch is that of any.
  Backlog WholeBacklog() const;

  /// Whether Step has work that should not wait for the destination's interval.
  bool HasUnfinishedWork() const {
    return !has_fenced_ || plan_.has_value() || needs_maintenance_ || has_stopped_at_pin_;
  }
  /// Whether no plan, of this owner or an earlier one, can still change the destination.
  bool IsBetweenPlans() const { return has_fenced_ && !plan_; }
  CompactionPhase Compaction() const { return destination_.Compaction(); }
  void RequestMaintenance() { needs_maintenance_ = true; }
  /// Whether files of rejected rows may have come since the last call. Thread-safe.
  bool TakeHasRejectedFiles() { return has_rejected_files_.exchange(false); }
  uint64_t Deliveries() const { return deliveries_; }
  uint64_t Compactions() const { return compactions_; }

  /// Publishes one plan, of rows or of a compaction that is due after them. At first it finishes an
  /// earlier owner's plan instead, and shuts that owner out. Errors: kFenced, and those of storage
  /// and destination.
  Status Step();
  /// In place of Step, for a destination that can roll back: leaves it with exactly the rows up to
  /// `pin`. `restored` has each shard's batch that brought the pin's state back.
  Status RollBack(const PinnedPoint& pin, std::span<const Commit> restored);

 private:
  struct QueuedOutput {
    const OutputQueue* queue;
    BatchOutput output;
  };

  Status TakeOver();
  Status ScanOutputs(const std::vector<QueuedOutput>& outputs, RejectedFiles& rejected,
                     const Destination::RowVisitor& visit);
  Result<const RowConverter*> UpgradeOf(const QueuedOutput& queued);
  Result<Plan> Draft(const std::vector<QueuedOutput>& outputs);
  Result<std::optional<Plan>> DraftMaintenance();
  Status BeginDraft();
  Result<Marker> MarkerAt(const CheckpointLog& log, const BatchOutput& output) const;
  Result<Delivery> MarkersAfter(const std::vector<QueuedOutput>& outputs) const;
  Status Execute(const Plan& plan);
  Status Finish(const Plan& plan);
  Status DeleteLeftovers();
  /// Up to `limit`, unless that is null.
  std::vector<QueuedOutput> NextOutputs(const PinnedPoint* limit = nullptr) const;
  Result<std::vector<QueuedOutput>> NextOutputsWithinPins();

  const CheckpointLog& log_;
  Destination& destination_;
  const Graph& graph_;
  const SinkNode& node_;
  std::string sink_;
  std::string columns_;
  /// For rows that were staged with earlier columns, by the checksum of their operator metadata.
  std::map<std::string, std::optional<RowConverter>> upgrades_;
  Staging staging_;
  ResumePoint resumed_;

  OutputQueue queue_;
  std::deque<ShardFeed> feeds_;
  /// This shard's, and then the feeds'.
  std::vector<OutputQueue*> queues_;

  bool has_fenced_ = false;
  bool needs_maintenance_ = false;
  /// The last delivery has ended at a pin, and the rows after it are just as due.
  bool has_stopped_at_pin_ = false;
  /// The last plan was refused for a row. A first refusal is no failure, since a new draft may
  /// pass.
  bool was_refused_ = false;
  std::atomic<bool> has_rejected_files_ = true;
  uint64_t deliveries_ = 0;
  uint64_t compactions_ = 0;
  /// Only the markers of the last plan.
  Delivery reached_{.marker = {.batch = kNoBatch}};
  PlanId last_number_ = kNoPlan;
  int64_t drafts_ = 0;
  /// Drafted, perhaps written, and not yet finished.
  std::optional<Plan> plan_;
};

}  // namespace tailrace
