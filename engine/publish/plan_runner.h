#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/publish/rewrites.h"
#include "engine/publish/shard_feed.h"

namespace tailrace {

/// Takes one sink's committed rows to its destination, exactly once, by one numbered plan at a
/// time. Only rewrites run beside the calling thread. After any error, call Step again: it goes on
/// where it stopped.
class PlanRunner {
 public:
  struct Parts : TaskPerformer::Parts {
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
  /// Before the first step: those of them that are running write their own files, and rewrite the
  /// destination's. Without this, the calling thread writes them all. `on_rewritten` may be called
  /// from another thread when HasRewritesReady has changed.
  void DealOutTasks(TaskPerformer::RowCounter count_rows, std::function<void()> on_rewritten);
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
  /// How soon to ask HasRewritesReady. It is kNever while none is under way.
  Micros RewritePollInterval() const { return rewrites_.Empty() ? kNever : dealer_.PollInterval(); }
  /// Whether maintenance would find all of them ended.
  bool HasRewritesReady() { return rewrites_.AreAllReady(); }
  /// Whether a destination that takes repeats has rows that maintenance has yet to note in a plan.
  bool IsAheadOfPlans() const {
    return destination_.TakesRepeats() && queue_.PublishedThrough() > reached_.marker.batch;
  }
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
  Result<std::optional<Plan>> DeliverAhead();
  Result<Plan> Draft(const std::vector<QueuedOutput>& outputs);
  Status DraftByTasks(const std::map<int, std::vector<TaskInput>>& inputs, Plan& plan);
  Status BeginMaintenance();
  Result<std::optional<Plan>> DraftMaintenance();
  Result<std::optional<Delivery>> AdvanceRewrites();
  Result<std::optional<Delivery>> GatherRewrites(std::vector<Result<Delivery>> ended);
  Status BeginDraft();
  std::string NextAttempt();
  Status PlaceByTasks(const Delivery& delivery);
  bool CountsInMarker(const std::string& source, Shard shard) const;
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
  /// The same, or null if it is not shared.
  SharedDestination* shared_;
  const Graph& graph_;
  std::string sink_;
  bool bypasses_shuffles_;
  std::string columns_;
  TaskPerformer performer_;
  TaskDealer dealer_;
  Rewrites rewrites_;
  Staging staging_;
  ResumePoint resumed_;

  OutputQueue queue_;
  std::deque<ShardFeed> feeds_;
  /// This shard's, and then the feeds'.
  std::vector<OutputQueue*> queues_;

  bool has_fenced_ = false;
  bool needs_maintenance_ = false;
  bool has_just_compacted_ = false;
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
  int64_t attempts_ = 0;
  /// Names the last draft, and its tasks.
  std::string draft_;
  /// Drafted, perhaps written, and not yet finished.
  std::optional<Plan> plan_;
};

}  // namespace tailrace
