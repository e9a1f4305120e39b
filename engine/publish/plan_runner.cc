#include "engine/publish/plan_runner.h"

#include <algorithm>
#include <ranges>

#include "common/base/crash_points.h"
#include "common/base/invariant.h"
#include "common/base/log.h"
#include "common/base/recent_problems.h"
#include "common/base/waker.h"
#include "common/ports/read_ahead.h"
#include "engine/checkpoint/pinned_points.h"
#include "engine/publish/plan_files.h"
#include "engine/publish/task_files.h"

namespace tailrace {
namespace {

Delivery MarkersOf(const Delivery& delivery) {
  return {.marker = delivery.marker, .others = delivery.others};
}

bool NeedsNewDraft(const Status& applied) {
  return FailedWith(applied, ErrorKind::kRowRefused) || FailedWith(applied, ErrorKind::kTooLarge);
}

}  // namespace

PlanRunner::PlanRunner(const Parts& parts)
    : log_(parts.log),
      destination_(parts.destination),
      shared_(dynamic_cast<SharedDestination*>(&destination_)),
      graph_(parts.graph),
      sink_(parts.sink.spec->name),
      bypasses_shuffles_(parts.sink.bypasses_shuffles),
      columns_(ToString(parts.sink.staged)),
      performer_(parts),
      dealer_(log_, sink_, destination_.Interval(), performer_),
      rewrites_(dealer_, performer_),
      staging_(performer_.GetStaging()),
      resumed_(parts.resumed),
      queue_(log_, sink_),
      queues_{&queue_} {
  staging_.pins = {.writer = graph_.spec->name + "." + sink_,
                   .check_owner = [&log = log_] { return log.CheckOwner(); }};
  queue_.NoteSeen(parts.head);
}

void PlanRunner::FollowOtherShards() {
  for (int shard = 1; shard < log_.GetShard().count; ++shard) {
    feeds_.emplace_back(log_.Sibling(shard), sink_, columns_, graph_.spec->learns_columns);
    queues_.push_back(&feeds_.back().Queue());
  }
}

void PlanRunner::DealOutTasks(TaskPerformer::RowCounter count_rows,
                              std::function<void()> on_rewritten) {
  performer_.CountRowsWith(std::move(count_rows));
  rewrites_.Notify(std::move(on_rewritten));
  dealer_.Begin();
}

Status PlanRunner::PollOtherShards() {
  ReadAhead<void> caught_up(log_.Traits(), feeds_.size(),
                            [this](size_t feed) { return feeds_[feed].CatchUp(); });
  Status outcome;
  for (size_t feed = 0; feed < feeds_.size(); ++feed) {
    Status next = caught_up.Next();
    if (outcome) outcome = std::move(next);
  }
  return outcome;
}

Backlog PlanRunner::WholeBacklog() const {
  Backlog whole;
  for (const OutputQueue* queue : queues_) {
    const Backlog part = queue->GetBacklog();
    if (part.oldest_batch) whole.oldest_batch = part.oldest_batch;
    whole.bytes += part.bytes;
    whole.since = std::min(whole.since, part.since);
    whole.oldest_row = std::min(whole.oldest_row, part.oldest_row);
  }
  return whole;
}

std::vector<PlanRunner::QueuedOutput> PlanRunner::NextOutputs(const PinnedPoint* limit) const {
  std::vector<QueuedOutput> outputs;
  for (const OutputQueue* queue : queues_) {
    const int shard = queue->Log().GetShard().index;
    uint64_t bytes = 0;
    for (size_t index = 0; bytes < destination_.LargestDeliveryBytes(); ++index) {
      const std::optional<BatchOutput> output = queue->OutputAt(index);
      if (!output || (limit != nullptr && output->batch > limit->batches.at(shard))) break;
      bytes += output->bytes;
      outputs.push_back({queue, *output});
    }
  }
  return outputs;
}

// A delivery ends at the first pin that the destination has not reached, so that it can go back to
// exactly there. The batches are chosen before the pins are read: see pinned_points.h.
Result<std::vector<PlanRunner::QueuedOutput>> PlanRunner::NextOutputsWithinPins() {
  constexpr Micros kTimeToEnqueue = 10 * kMillisecond;
  has_stopped_at_pin_ = false;
  std::vector<QueuedOutput> outputs = NextOutputs();
  if (outputs.empty() || !destination_.CanRollBack()) return outputs;
  std::vector<PinnedPoint>& pins = staging_.pins.points = TRY(ReadPinnedPoints(log_));
  const auto holds_for_all = [&](const PinnedPoint& pin, auto test) {
    return std::ranges::all_of(queues_, [&](const OutputQueue* queue) {
      return (queue->*test)(pin.batches.at(queue->Log().GetShard().index));
    });
  };
  Status polled;
  for (PinnedPoint& pin : pins) {
    if (!holds_for_all(pin, &OutputQueue::HasSeen)) polled = PollOtherShards();
    pin.is_reached = holds_for_all(pin, &OutputQueue::IsPast);
  }
  const auto next = std::ranges::find(pins, false, &PinnedPoint::is_reached);
  if (next == pins.end()) return outputs;
  has_stopped_at_pin_ = true;
  outputs = NextOutputs(&*next);
  if (!outputs.empty()) return outputs;
  TRY(polled);
  // The commit thread may be between a record and its queueing.
  Sleep(kTimeToEnqueue);
  if (holds_for_all(*next, &OutputQueue::HasSeen)) return outputs;
  return Failed(
      "its rows wait for those of the batches up to a pin of {}. If this goes on, remove the pin",
      log_.Path());
}

Status PlanRunner::RollBack(const PinnedPoint& pin, std::span<const Commit> restored) {
  // An open plan is finished and then undone. Its owner may be frozen half way through it.
  TRY(TakeOver());
  const auto is_undone = [&](const Marker& marker) {
    return pin.IsBefore(marker) && marker.batch < restored[marker.shard].batch;
  };
  if (is_undone(reached_.marker) || std::ranges::any_of(reached_.others, is_undone)) {
    std::vector<QueuedOutput> batches;
    for (const auto& [queue, commit] : std::views::zip(queues_, restored))
      batches.push_back({queue, {commit.batch, commit.checksum, {}, commit.offsets}});
    const Delivery markers = TRY(MarkersAfter(batches));
    TRY(BeginDraft());
    staging_.pins.points = {pin};
    Plan plan{last_number_.Next(), log_.OwnEpoch()};
    plan.delivery = TRY(destination_.PrepareRollback(pin, staging_));
    plan.delivery.marker = markers.marker;
    plan.delivery.others = markers.others;
    CrashPoint("delivery-prepared");
    TRY(Execute(plan));
  }
  TRY(PollOtherShards());
  while (WholeBacklog().oldest_batch) {
    needs_maintenance_ = false;
    TRY(Step());
  }
  return DeleteLeftovers();
}

Status PlanRunner::Step() {
  TRY(log_.CheckOwner());
  if (!has_fenced_) return TakeOver();
  if (!plan_ && destination_.TakesRepeats()) {
    plan_ = TRY(DeliverAhead());
    if (!plan_) return {};
  }
  if (!plan_ && std::exchange(needs_maintenance_, false)) {
    Result<std::optional<Plan>> maintenance = DraftMaintenance();
    if (!maintenance) {
      TRY(log_.CheckOwner());
      log::WarnOfRetry("sink " + sink_ + ", upkeep",
                       fmt::format("sink {}: its upkeep failed, and will be tried again: {}", sink_,
                                   maintenance.error().message));
    }
    plan_ = std::move(maintenance).value_or(std::nullopt);
    if (!plan_) return {};
    CrashPoint("compaction-prepared");
  }
  if (!plan_) {
    const std::vector<QueuedOutput> outputs = TRY(NextOutputsWithinPins());
    if (outputs.empty()) return {};
    plan_ = TRY(Draft(outputs));
    CrashPoint("delivery-prepared");
  }
  const bool is_compaction = plan_->delivery.IsCompaction();
  Status executed = Execute(*plan_);
  // TakeOver closes a plan that cannot be applied, and its rows are then drafted again.
  if (NeedsNewDraft(executed)) {
    plan_.reset();
    has_fenced_ = false;
    if (FailedWith(executed, ErrorKind::kTooLarge)) return {};
    if (!std::exchange(was_refused_, true)) return {};
  }
  TRY(std::move(executed));
  was_refused_ = false;
  has_just_compacted_ = is_compaction;
  plan_.reset();
  needs_maintenance_ = true;
  return DeleteLeftovers();
}

// A plan for each batch would take several times the requests. The rows' files stay until one has
// passed them, since a restart goes by the plans.
Result<std::optional<Plan>> PlanRunner::DeliverAhead() {
  if (std::exchange(needs_maintenance_, false) && IsAheadOfPlans()) {
    return Plan{
        last_number_.Next(), log_.OwnEpoch(), {.marker = {.batch = queue_.PublishedThrough()}}};
  }
  std::vector<TaskInput> inputs;
  for (const QueuedOutput& queued : NextOutputs()) {
    const BatchOutput& output = queued.output;
    inputs.push_back({log_.GetShard().index, output.batch, output.rows, output.operators});
  }
  if (inputs.empty()) return std::nullopt;
  TRY(performer_.Encode(inputs, {}, staging_));
  queue_.NotePublished(inputs.back().batch);
  ++deliveries_;
  return std::nullopt;
}

Status PlanRunner::Execute(const Plan& plan) {
  Invariant(has_fenced_ && plan.epoch == log_.OwnEpoch(), "an owner fences before its first plan");
  Invariant(plan.number == last_number_.Next(), "a sink's plans are numbered without gaps");
  Invariant(plan.delivery.marker.batch >= reached_.marker.batch, "a sink's marker never goes back");
  const Status written = WritePlan(log_, sink_, plan);
  // Only a newer owner can have taken the number, and that is the better explanation.
  if (!written) TRY(log_.CheckOwner());
  TRY(written);
  CrashPoint("plan-written");
  TRY(Finish(plan));
  last_number_ = plan.number;
  reached_ = MarkersOf(plan.delivery);
  return {};
}

// Finishes the last plan, and then writes an empty one under the next number. An earlier owner that
// wakes up finds that number taken, so it can publish nothing new.
Status PlanRunner::TakeOver() {
  // An earlier owner's task could otherwise place a file of a plan that we give up.
  if (log_.GetShard().IsOneOfSeveral() && shared_ != nullptr) TRY(DeleteTasks(log_, sink_));
  while (!has_fenced_) {
    const std::optional<Plan> last = TRY(ReadLastPlan(log_, sink_));
    TRY(log_.CheckOwner());
    Plan fence{.number = kNoPlan.Next(),
               .epoch = log_.OwnEpoch(),
               .delivery = {.marker = {.batch = kNoBatch}}};
    if (last) {
      Status finished = Finish(*last);
      const bool is_refused = NeedsNewDraft(finished);
      if (!is_refused) TRY(std::move(finished));
      fence.number = last->number.Next();
      // A refused plan's rows are still queued, and the destination's marker says what it has.
      fence.delivery = is_refused ? reached_ : MarkersOf(last->delivery);
    }
    const Status written = WritePlan(log_, sink_, fence);
    if (FailedWith(written, ErrorKind::kAlreadyExists)) continue;
    TRY(written);
    CrashPoint("plans-fenced");
    last_number_ = fence.number;
    reached_ = fence.delivery;
    has_fenced_ = true;
  }
  return DeleteLeftovers();
}

Result<Delivery> PlanRunner::MarkersAfter(const std::vector<QueuedOutput>& outputs) const {
  std::map<int, const QueuedOutput*> last_of;
  for (const QueuedOutput& queued : outputs)
    last_of[queued.queue->Log().GetShard().index] = &queued;
  const auto lasts = std::views::values(last_of) | std::ranges::to<std::vector>();
  ReadAhead<Marker> markers(log_.Traits(), lasts.size(), [&](size_t i) {
    return MarkerAt(lasts[i]->queue->Log(), lasts[i]->output);
  });
  Delivery after = reached_;
  std::erase_if(after.others, [&](const Marker& marker) { return last_of.contains(marker.shard); });
  for (const QueuedOutput* last : lasts)
    (last->queue == &queue_ ? after.marker : after.others.emplace_back()) = TRY(markers.Next());
  return after;
}

// A shuffle in a marker shows that rows before the other offsets may still be on their way. Of a
// source that all shards read, only shard 0 delivers rows.
bool PlanRunner::CountsInMarker(const std::string& source, Shard shard) const {
  if (IsShuffle(source)) return !bypasses_shuffles_;
  const auto spec = std::ranges::find(graph_.spec->sources, source, &SourceSpec::name);
  return shard.index == 0 || spec == graph_.spec->sources.end() || !spec->is_read_whole;
}

Result<Marker> PlanRunner::MarkerAt(const CheckpointLog& log, const BatchOutput& output) const {
  Marker marker{graph_.spec->name,    sink_,        log.Id(),
                log.GetShard().index, output.batch, output.commit};
  if (!output.offsets) return marker;
  const auto entry = TRY(ReadRecord<OffsetsEntry>(log.GetStorage(), log.Root(), *output.offsets));
  marker.offsets = entry.inherited_offsets;
  for (const auto& [source, progress] : entry.sources) {
    if (!CountsInMarker(source, log.GetShard())) continue;
    auto& offsets = marker.offsets[source];
    // Until a backfill has ended, the rows before its topics' offsets are not all there.
    if (std::ranges::contains(progress.partitions, kTablePartition, &PartitionProgress::name))
      continue;
    const auto earlier = resumed_.marker.offsets.find(source);
    for (const PartitionProgress& partition : progress.partitions) {
      if (partition.log.empty()) continue;
      int64_t& offset = offsets[partition.log] = partition.offset;
      if (earlier != resumed_.marker.offsets.end() && earlier->second.contains(partition.log))
        offset = std::max(offset, earlier->second.at(partition.log));
    }
  }
  return marker;
}

std::string PlanRunner::NextAttempt() {
  return fmt::format("{}-{}", PlanAttempt{last_number_.Next(), log_.OwnEpoch()}.Name(),
                     ++attempts_);
}

Status PlanRunner::BeginDraft() {
  // What a failed draft left would otherwise pile up while the destination is down.
  TRY(DeleteLeftovers());
  draft_ = NextAttempt();
  staging_.prefix = fmt::format("staged/{}/{}-", sink_, draft_);
  return {};
}

Status PlanRunner::BeginMaintenance() {
  // Savepoints go when their pins have. Those of an earlier run are known only from the pins.
  if (destination_.CanRollBack() && (!staging_.pins.points.empty() || draft_.empty()))
    staging_.pins.points = TRY(ReadPinnedPoints(log_));
  return BeginDraft();
}

// Drafts a compaction, which repeats the last marker. If none is ready, it deletes what has
// expired.
Result<std::optional<Plan>> PlanRunner::DraftMaintenance() {
  const Status begun = BeginMaintenance();
  // Rewrites that stayed ready would have it called again without a pause.
  if (!begun) rewrites_.TakeEnded();
  TRY(begun);
  Result<std::optional<Delivery>> compaction = AdvanceRewrites();
  if (std::optional<Delivery> due = compaction.value_or(std::nullopt)) {
    due->marker = reached_.marker;
    due->others = reached_.others;
    return Plan{last_number_.Next(), log_.OwnEpoch(), *std::move(due)};
  }

  TRY(destination_.CleanUp([this] { return log_.CheckOwner(); }));
  TRY(std::move(compaction));
  return std::nullopt;
}

// Takes the rewrites that have ended, or else starts those that are due.
Result<std::optional<Delivery>> PlanRunner::AdvanceRewrites() {
  if (shared_ == nullptr) return std::nullopt;
  // One compaction does not follow another at once, since new rows may be due.
  if (!std::exchange(has_just_compacted_, false)) {
    // If they give nothing, none starts either: the same would be chosen and fail without a pause.
    std::vector<Result<Delivery>> ended = rewrites_.TakeEnded();
    if (!ended.empty()) return GatherRewrites(std::move(ended));
  }
  rewrites_.Start(TRY(shared_->ChooseRewrites(rewrites_.BusyFiles(), rewrites_.Room(), staging_)),
                  {shared_->Identity(), staging_.prefix}, draft_);
  if (rewrites_.Empty() || !shared_->MustAwaitRewrites()) return std::nullopt;
  rewrites_.AwaitAll();
  return GatherRewrites(rewrites_.TakeEnded());
}

Result<std::optional<Delivery>> PlanRunner::GatherRewrites(std::vector<Result<Delivery>> ended) {
  std::vector<Delivery> parts;
  Status failure;
  for (Result<Delivery>& part : ended) {
    // Its shard has stopped, or one of its files has left the destination.
    if (FailedWith(part, ErrorKind::kNotFound)) continue;
    if (part) {
      parts.push_back(*std::move(part));
    } else {
      failure = std::unexpected(part.error());
    }
  }
  if (!parts.empty()) return shared_->GatherRewrites(std::move(parts));
  TRY(failure);
  return std::nullopt;
}

Status PlanRunner::DraftByTasks(const std::map<int, std::vector<TaskInput>>& inputs, Plan& plan) {
  constexpr int kAttempts = 3;
  for (int attempt = 1; attempt <= kAttempts; ++attempt) {
    TRY(BeginDraft());
    staging_.instructions = TRY(shared_->Instruct(staging_));
    std::map<int, Task> tasks;
    for (const auto& [shard, batches] : inputs)
      tasks[shard] = {shared_->Identity(), staging_.prefix + "rows-", staging_.instructions,
                      batches};
    std::vector<Delivery> parts;
    plan.rejected.clear();
    for (TaskReply& reply : TRY(dealer_.Run(tasks, draft_))) {
      parts.push_back(std::move(reply.made));
      std::ranges::move(reply.rejected, std::back_inserter(plan.rejected));
    }
    if (std::optional<Delivery> whole = TRY(shared_->Gather(std::move(parts), staging_))) {
      plan.delivery = *std::move(whole);
      return {};
    }
  }
  return Failed("the columns of {} changed during each of {} attempts to write its files",
                destination_.Location(), kAttempts);
}

Result<Plan> PlanRunner::Draft(const std::vector<QueuedOutput>& outputs) {
  std::map<int, std::vector<TaskInput>> inputs;
  for (const auto& [queue, output] : outputs) {
    const int shard = queue->Log().GetShard().index;
    inputs[shard].push_back({shard, output.batch, output.rows, output.operators});
  }
  Delivery markers = TRY(MarkersAfter(outputs));
  Plan plan{last_number_.Next(), log_.OwnEpoch()};
  if (shared_ != nullptr) {
    TRY(DraftByTasks(inputs, plan));
    plan.delivery.marker = std::move(markers.marker);
  } else {
    TRY(BeginDraft());
    TaskReply reply = TRY(performer_.Encode(inputs.begin()->second, markers.marker, staging_));
    plan.delivery = std::move(reply.made);
    plan.rejected = std::move(reply.rejected);
  }
  plan.delivery.others = std::move(markers.others);
  return plan;
}

// Placing a file reads it for its checksum, and in an object store copies it. So the shard that has
// written a file does that too.
Status PlanRunner::PlaceByTasks(const Delivery& delivery) {
  const auto is_of_other = [](const DeliveryFile& file) { return file.shard > 0; };
  if (shared_ == nullptr || std::ranges::none_of(delivery.files, is_of_other)) return {};
  std::map<int, Task> tasks;
  for (DeliveryFile& file : TRY(shared_->FilesToPlace(delivery, staging_))) {
    if (!is_of_other(file)) continue;
    Task& task = tasks.try_emplace(file.shard, Task{shared_->Identity()}).first->second;
    task.files.push_back(std::move(file));
  }
  TRY(dealer_.Run(tasks, NextAttempt()));
  return log_.CheckOwner();
}

Status PlanRunner::Finish(const Plan& plan) {
  // Having written the plan does not prove that we still own the checkpoint. A newer owner may have
  // used this number long ago, and deleted its plan since.
  TRY(log_.CheckOwner());
  if (!TRY(IsPlanDone(log_, sink_, plan))) {
    // After a backup was restored, the destination may have batches that its plans call unfinished.
    const bool is_there = !plan.delivery.IsCompaction() && plan.delivery.others.empty() &&
                          plan.delivery.marker.batch <= resumed_.published_through;
    if (!is_there) TRY(PlaceByTasks(plan.delivery));
    if (!is_there && !plan.delivery.IsEmpty()) TRY(destination_.Apply(plan.delivery, staging_));
    if (plan.delivery.IsCompaction()) ++compactions_;
    CrashPoint("plan-applied");
    TRY(HandOverRejected(log_, sink_, plan));
    if (!plan.rejected.empty()) has_rejected_files_ = true;
    TRY(MarkPlanDone(log_, sink_, plan));
    CrashPoint("plan-done");
  }
  bool has_delivered = queue_.NotePublished(plan.delivery.marker.batch);
  for (const Marker& marker : plan.delivery.others) {
    if (std::cmp_less(marker.shard, queues_.size()))
      has_delivered |= queues_.at(marker.shard)->NotePublished(marker.batch);
  }
  deliveries_ += has_delivered ? 1 : 0;
  return {};
}

// Between plans.
Status PlanRunner::DeleteLeftovers() {
  TRY(queue_.DeleteLeftovers());
  TRY(DeleteSinkFiles(log_, "staged", sink_, [&](const std::string& name) {
    return IsOfNoLaterOwner(log_, name) &&
           !rewrites_.Owns(fmt::format("staged/{}/{}", sink_, name));
  }));
  return DeleteSinkFiles(log_, "plans", sink_,
                         [&](const std::string& name) { return name < NumberName(last_number_); });
}

}  // namespace tailrace
