#include "engine/run/rollback.h"

#include <algorithm>

#include "common/base/crash_points.h"
#include "common/base/log.h"
#include "common/base/scratch_folder.h"
#include "engine/checkpoint/history.h"
#include "engine/checkpoint/local_state.h"
#include "engine/checkpoint/rollback_requests.h"
#include "engine/checkpoint/shuffle_state.h"
#include "engine/checkpoint/state_folders.h"
#include "engine/checkpoint/store_commit.h"
#include "engine/publish/plan_files.h"
#include "engine/publish/plan_runner.h"
#include "engine/run/recovery.h"
#include "engine/spec/memory_plan.h"

namespace tailrace {
namespace {

constexpr Micros kRollbackPoll = 200 * kMillisecond;
constexpr size_t kTrialSourceBytes = 32 * kMiB;

// A table that was left out would keep its later rows, and get them again once it is put back.
Status CheckHasPinnedSinks(const PipelineSpec& spec, const Topology& pinned) {
  for (const auto& entry : pinned.destinations) {
    if (IsShuffle(entry.first) || std::ranges::contains(spec.sinks, entry.first, &SinkSpec::name))
      continue;
    return Invalid(
        "the checkpoint {} had the sink {} at the pin, and the pipeline lacks it. Give the "
        "pipeline as it was then",
        spec.checkpoint, entry.first);
  }
  return {};
}

// Rows are removed only if their records are still there. A topic tells when it is started, but a
// folder does not miss a file that came after the pin.
Status CheckCanReadAgain(Source& source, const SourceProgress& pinned,
                         const SourceProgress& reached) {
  const auto readers =
      TRY(source.Start({pinned.partitions, 1, true, kTrialSourceBytes, [](size_t) {}}));
  if (!source.CountsBytes()) return {};
  std::map<std::string, int64_t> reachable;
  for (const Partition* file : source.Partitions())
    reachable[file->name] = file->phase == PartitionPhase::kBehind ? INT64_MAX : file->offset;
  for (const PartitionProgress& file : reached.partitions) {
    if (file.offset <= reachable[file.name]) continue;
    return Invalid(
        "the file {} was read since then, and is gone. Put it back. To give up its rows, put an "
        "empty "
        "file in its place, and set `file.on_replaced: reread`",
        file.name);
  }
  return {};
}

// Such a plan is finished before the rollback, so the table must be able to come back from it.
Result<bool> HasOpenPlanPast(const CheckpointLog& log, const std::string& sink,
                             const PinnedPoint& pin) {
  const std::optional<Plan> last = TRY(ReadLastPlan(log, sink));
  if (!last || TRY(IsPlanDone(log, sink, *last))) return false;
  return pin.IsBefore(last->delivery.marker) ||
         std::ranges::any_of(last->delivery.others, std::bind_front(&PinnedPoint::IsBefore, &pin));
}

// With a wrong path or a missing mount, the real table would keep its later rows, and get them
// again.
Status CheckIsWrittenTable(Destination& table, const CheckpointLog& log, const std::string& sink) {
  const std::vector<Marker> markers = TRY(table.Inspect());
  if (!markers.empty() && TRY(EndsWithIdleRollback(log, sink))) return {};
  std::vector<BatchId> marked(log.GetShard().count, kNoBatch);
  for (const Marker& marker : markers) {
    if (marker.checkpoint == log.Id() && marker.sink == sink && marker.shard < std::ssize(marked))
      marked.at(marker.shard) = std::max(marked.at(marker.shard), marker.batch);
  }
  for (int shard = 0; shard < log.GetShard().count; ++shard) {
    if (TRY(PublishedThrough(log.Sibling(shard), sink)) <= marked[shard]) continue;
    return Invalid(
        "{} lacks what the sink has last written. Give the path of the table that it wrote, or "
        "bring "
        "that table back",
        table.Location());
  }
  return {};
}

Result<std::vector<std::string>> CheckTables(const PipelineParts& parts, const CheckpointLog& log,
                                             PinnedPoint pin) {
  std::vector<std::string> notes;
  for (size_t i = 0; i < parts.sinks.size(); ++i) {
    if (!parts.Publishes(i) || !parts.DestinationOf(i)->CanRollBack()) continue;
    const std::string& sink = parts.graph.sinks[i].spec->name;
    TRY(At("sink " + sink, CheckIsWrittenTable(*parts.DestinationOf(i), log, sink)));
    pin.is_reached = TRY(HasOpenPlanPast(log, sink, pin));
    for (const std::string& note :
         TRY(At("sink " + sink,
                parts.DestinationOf(i)->CheckRollback(parts.graph.spec->name + "." + sink, pin))))
      notes.push_back(fmt::format("sink {}: {}", sink, note));
  }
  return notes;
}

// Returns the batch that has the pin's state, which an earlier attempt may have committed.
Result<Commit> RestorePin(const PipelineParts& parts, const CheckpointLog& log, const Commit& head,
                          const RollbackRequest& request, SharedWorkProgress& bytes) {
  if (std::ssize(head.undone) >= request.number) return log.Read(head.undone.back().restored_in);
  const PipelineSpec& spec = *parts.graph.spec;
  const Commit pinned = TRY(log.Read(request.batches.at(log.GetShard().index)));
  // A store that has stood at the pin's batch ever since would still have the keys that were erased
  // on another machine.
  TRY(RemoveLocalState(log, spec.state_dir));
  const LocalState local = TRY(LocalState::Restore(log, pinned, spec.state_dir + "/" + log.Id(),
                                                   MemoryPlan(spec.memory_bytes).store, bytes));
  CommitRecord record = log.Successor(head, parts.clock.Now());
  record.snapshot = pinned.snapshot;
  record.undone.push_back({pinned.batch, record.batch});

  Topology topology = TRY(log.ReadTopology(pinned));
  topology.next_space = TRY(log.ReadTopology(head)).next_space;
  for (auto& op : topology.operators) op.second.seeded_in = record.batch;
  TRY(WriteTopology(log, topology, record));

  Progress progress = TRY(log.ReadProgress(pinned));
  progress.rejected_through = TRY(log.ReadProgress(head)).rejected_through;
  RestartShuffles(progress);
  // An erasure may have taken keys from the pin since they were counted.
  progress.state_rows = TRY(CountStateRows(local.GetStore(), topology));
  Commit restored = TRY(CommitStore(log, std::move(record), progress, local.GetStore()));
  CrashPoint("rollback-committed");
  return restored;
}

Status RollBackTable(const PipelineParts& parts, size_t sink, const CheckpointLog& log,
                     const PinnedPoint& pin, std::span<const Commit> restored) {
  const PipelineSpec& spec = *parts.graph.spec;
  const SinkNode& node = parts.graph.sinks[sink];
  const std::string& name = node.spec->name;
  Destination& table = *parts.DestinationOf(sink);
  TRY(table.Inspect());
  TRY(table.Create());
  const std::optional<Commit> head = TRY(log.ReadHead());
  const ResumePoint resumed = TRY(log.ReadTopology(restored.front())).resumed[name];
  const ScratchFolder spills(fmt::format("{}/{}/rollback", spec.state_dir, log.Id()));
  PlanRunner runner(
      {{log, table, parts.graph, node, MemoryPlan(spec.memory_bytes).sinks, spills / ""},
       resumed,
       restored.front().batch});
  const BatchId published = std::max(TRY(PublishedThrough(log, name)), resumed.published_through);
  for (const Commit& commit : TRY(UnpublishedCommits(log, head, name, published)))
    runner.Queue().Enqueue(commit);
  runner.FollowOtherShards();
  TRY(runner.RollBack(pin, restored));
  CrashPoint("rollback-published");
  return {};
}

// `log` is shard 0's, and has just committed `head`.
Status CarryOut(const PipelineParts& parts, const CheckpointLog& log, const Commit& head,
                const RollbackRequest& request, SharedWorkProgress& bytes) {
  std::vector<Commit> restored;
  restored.push_back(TRY(RestorePin(parts, log, head, request, bytes)));
  for (int shard = 1; shard < log.GetShard().count; ++shard) {
    CheckpointLog sibling = log.Sibling(shard);
    const Commit fence = TRY(sibling.Acquire(true, parts.clock.Now()));
    // A frozen command must not go on to fence a shard's owner and then commit in its place.
    TRY(log.CheckOwner());
    restored.push_back(TRY(RestorePin(parts, sibling, fence, request, bytes)));
  }
  for (size_t sink = 0; sink < parts.sinks.size(); ++sink) {
    if (!parts.Publishes(sink) || !parts.DestinationOf(sink)->CanRollBack()) continue;
    TRY(At("sink " + parts.graph.sinks[sink].spec->name,
           RollBackTable(parts, sink, log, {log.Id(), request.batches, true}, restored)));
  }
  return MarkRollbackDone(log, request);
}

}  // namespace

Result<PinnedPoint> FindRollbackPoint(const CheckpointLog& log, const std::string& pin) {
  if (ParseInteger(pin)) {
    return Invalid(
        "--to takes a pin, and {} is a batch's number. Set a pin with `tailrace "
        "checkpoint --pin`",
        pin);
  }
  PinnedPoint point{log.Id()};
  for (int shard = 0; shard < log.GetShard().count; ++shard) {
    const CheckpointLog of_shard = log.Sibling(shard);
    const BatchId batch = TRY(FindBatch(of_shard, pin)).batch;
    if (TRY(of_shard.ReadHead()).value_or(Commit()).HasUndone(batch)) {
      return Invalid(
          "the pin '{}' of the checkpoint {} is on a batch that an earlier rollback has undone, "
          "and its rows are gone. Choose a pin from before that batch, or from after that rollback",
          pin, log.Path());
    }
    point.batches.push_back(batch);
  }
  TRY(CheckAtRest(log, pin));
  return point;
}

Result<std::vector<std::string>> CheckRollback(const PipelineParts& parts, const CheckpointLog& log,
                                               const PinnedPoint& pin) {
  const PipelineSpec& spec = *parts.graph.spec;
  Commit pinned = TRY(log.Read(pin.batches.at(log.GetShard().index)));
  const Topology topology = TRY(log.ReadTopology(pinned));
  TRY(CheckHasPinnedSinks(spec, topology));
  for (size_t i = 0; i < spec.sources.size(); ++i)
    TRY(At("source " + spec.sources[i].name, parts.sources[i]->Connect()));
  const Commit head = TRY(log.ReadHead()).value_or(pinned);
  // What waited for a sink at the pin may have been published, and have expired, since.
  pinned.unpublished_from = head.unpublished_from;
  const Recovery recovery = TRY(PlanRecovery(parts, {}, log, pinned));
  const Topology latest = TRY(log.ReadTopology(head));
  if (latest.resumed != topology.resumed || recovery.wanted.topology.resumed != topology.resumed) {
    return Invalid(
        "a sink has gone on from another checkpoint's marker since the pin, so the checkpoint {} "
        "does not know its rows. Choose a later pin",
        log.Path());
  }
  const Progress reached = TRY(log.ReadProgress(head));
  for (size_t i = 0; i < spec.sources.size(); ++i) {
    const std::string& name = spec.sources[i].name;
    const auto read = reached.sources.find(name);
    TRY(At(fmt::format("source {} cannot be read again from the pin", name),
           CheckCanReadAgain(*parts.sources[i], recovery.wanted.progress.sources.at(name),
                             read == reached.sources.end() ? SourceProgress() : read->second)));
  }
  return CheckTables(parts, log, pin);
}

Status RollBack(const PipelineParts& parts, CheckpointLog& log, const std::string& name,
                const PinnedPoint& pin, bool take_over) {
  const Commit head = TRY(log.Acquire(take_over || log.OwnEpoch() != kNoEpoch, parts.clock.Now()));
  if (TRY(UnfinishedRollback(log)))
    return Failed("another rollback of {} has just begun. Run this again", log.Path());
  const RollbackRequest request{std::ssize(head.undone) + 1, name, pin.batches};
  TRY(RequestRollback(log, request));
  SharedWorkProgress bytes;
  return CarryOut(parts, log, head, request, bytes);
}

Status SettleRollback(const PipelineParts& parts, CheckpointLog& log, bool take_over,
                      RunControl& control) {
  const std::optional<RollbackRequest> request = TRY(UnfinishedRollback(log));
  if (!request) return {};
  control.SetPhase(RunPhase::kRestoring);
  if (log.GetShard().index > 0) {
    log::Info("{}waiting for shard 0 to finish the rollback to '{}'", log.GetShard().Prefix(),
              request->pin);
    while (!control.stop_requested && TRY(UnfinishedRollback(log)))
      control.commit_thread.Wait(kRollbackPoll);
    return {};
  }
  TRY(CheckHasPinnedSinks(*parts.graph.spec,
                          TRY(log.ReadTopology(TRY(log.Read(request->batches.at(0)))))));
  const bool is_owner = log.OwnEpoch() != kNoEpoch;
  if (is_owner) TRY(log.CheckOwner());
  const Commit head = TRY(log.Acquire(take_over || is_owner, parts.clock.Now()));
  // The owner before may have finished it, and run on.
  const std::optional<RollbackRequest> left = TRY(UnfinishedRollback(log));
  if (!left) return {};
  log::Info("finishing the rollback to '{}'", left->pin);
  return CarryOut(parts, log, head, *left, control.restored_bytes);
}

}  // namespace tailrace
