#include "engine/run/recovery.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/base/redaction.h"
#include "engine/checkpoint/history.h"
#include "engine/checkpoint/shuffle_state.h"
#include "engine/checkpoint/topology.h"
#include "engine/erase/erasure_requests.h"
#include "engine/publish/marker_check.h"
#include "engine/publish/output_queue.h"
#include "engine/publish/plan_files.h"
#include "engine/publish/resumption.h"

namespace tailrace {
namespace {

Micros NewestTime(const SourceProgress& source) {
  Micros newest = kNoTime;
  for (const PartitionProgress& partition : source.partitions)
    newest = std::max(newest, partition.newest_time);
  return newest;
}

void ResumeAfterDrain(const Graph& graph, Progress& progress) {
  Micros newest = kNoTime;
  for (const auto& entry : progress.sources) newest = std::max(newest, NewestTime(entry.second));
  // All shards must agree on it, and forget the marks of the drain.
  for (auto& [name, shuffle] : progress.shuffles) {
    for (Received& sender : shuffle.received) {
      for (const auto& share : sender.mark.sources)
        newest = std::max(newest, share.second.newest_time);
      sender.mark.time = {};
    }
    if (progress.sources.contains(name)) progress.sources.at(name).time = {};
  }
  const TimeBounds resumed{newest, newest};
  for (const SourceNode& source : graph.sources) {
    if (source.spec->event_time) progress.sources[source.spec->name].time = resumed;
  }
  // Output bounds start afresh, and hold later operators where they are until they catch up.
  for (const OperatorNode& op : graph.operators) {
    if (op.UsesEventTime()) progress.operators[op.spec->name] = {.input = resumed};
  }
  progress.drained = false;
  progress.drained_operators.clear();
}

// A new source starts at the watermark of the operators that it feeds. Otherwise its rows could
// arrive for times whose timers have already fired.
void StartNewSources(const Graph& graph, Reconciled& wanted) {
  for (const OperatorNode& op : graph.operators) {
    const TimeBounds reached = wanted.progress.operators.at(op.spec->name).input;
    for (const size_t source : op.timed_by) {
      const std::string& name = graph.sources[source].spec->name;
      if (!wanted.new_sources.contains(name)) continue;
      TimeBounds& time = wanted.progress.sources.at(name).time;
      time = Greatest(time, reached);
    }
  }
}

Status CheckLostShuffles(const CheckpointLog& log, const std::set<std::string>& lost) {
  if (lost.empty()) return {};
  const std::vector<ShufflesProgress> shards = TRY(ReadShuffles(log));
  for (const std::string& shuffle : lost) {
    const int64_t rows = RowsOnTheirWay(shards, shuffle);
    if (rows == 0) continue;
    return Invalid(
        "the checkpoint {0} has {1} rows on their way through {2}, which the pipeline lacks. Stop "
        "all daemons, and run the earlier pipeline once more with --available-now. Or add "
        "`dropped: [{2}]` to give them up",
        log.Path(), rows, shuffle);
  }
  return {};
}

Result<BatchMetadata> ReadMetadata(const CheckpointLog& log, const std::optional<Commit>& commit) {
  if (!commit) return {};
  Progress progress = TRY(log.ReadProgress(*commit));
  Topology topology = TRY(log.ReadTopology(*commit));
  return BatchMetadata{std::move(progress), std::move(topology)};
}

Result<std::set<std::string>> SinksWithRowsWaiting(const CheckpointLog& log,
                                                   const std::optional<Commit>& commit,
                                                   const Topology& topology) {
  std::set<std::string> sinks;
  for (const auto& entry : topology.destinations) {
    const BatchId planned = TRY(PublishedThrough(log, entry.first));
    if (commit && planned >= commit->batch) continue;
    if (!TRY(UnpublishedCommits(log, commit, entry.first, planned)).empty())
      sinks.insert(entry.first);
  }
  return sinks;
}

// Returns what the run starts from. A service may be restarted with the same flag, which then has
// nothing left to do.
Result<BatchMetadata> FollowOrigin(const RunOptions& options, const CheckpointLog& log, bool is_new,
                                   Recovery& recovery) {
  if (options.from_checkpoint.empty()) return recovery.stored;
  const std::string given = RedactStoredName(
      options.from_checkpoint + (options.from_batch.empty() ? "" : "@") + options.from_batch);
  if (!is_new) {
    if (recovery.stored.topology.origin == given) return recovery.stored;
    return Invalid(
        "the checkpoint {} has state of its own already. Set `checkpoint` to a new folder, or "
        "leave the flag out",
        log.Path());
  }
  const Shard shard = log.GetShard();
  CheckpointLog other = TRY(CheckpointLog::OpenExisting(log.GetStorage(), options.from_checkpoint))
                            .Sibling(shard.index);
  if (other.GetShard().count != shard.count) {
    return Invalid("{} has `shards: {}`. Start with as many, and then run `tailrace rescale`",
                   other.Path(), other.GetShard().count);
  }
  TRY(CheckNamesAllShards(other, options.from_batch));
  if (!TRY(ErasureRequests(other).PendingIds()).empty()) {
    return Invalid("{} is in the middle of an erasure. Finish that first, with `tailrace erase`",
                   other.Path());
  }
  Commit commit = TRY(FindBatch(other, options.from_batch));
  TRY(CheckAtRest(other, options.from_batch));
  BatchMetadata metadata = TRY(ReadMetadata(other, commit));
  for (const std::string& sink : TRY(SinksWithRowsWaiting(other, commit, metadata.topology))) {
    if (IsShuffle(sink)) continue;
    recovery.warnings.push_back(fmt::format(
        "{} has rows for its sink {} that it has not published, and they are not carried over. Run "
        "its own pipeline to publish them",
        other.Path(), sink));
  }
  metadata.topology.origin = given;
  metadata.topology.resumed.clear();
  metadata.progress.rejected_through.clear();
  RestartShuffles(metadata.progress);
  recovery.origin = {std::move(other), std::move(commit)};
  return metadata;
}

// A keyed table's index must know exactly the rows of the table, and those that wait for it. So it
// is loaded afresh from a table that has gone on without it.
Status FitIndex(const std::string& op, const SinkSpec& sink, const DestinationState& state,
                BatchId planned, bool can_reload, Recovery& recovery) {
  if (recovery.wanted.new_operators.contains(op)) return {};
  const bool has_gone_back = state.marked != kNoBatch && state.marked < planned;
  const bool has_gone_on =
      state.to_resume && state.to_resume->marker != recovery.ResumePointOf(sink.name).marker;
  if (!has_gone_back && !has_gone_on) return {};
  if (has_gone_on && can_reload) {
    recovery.wanted.Reset(op);
    return {};
  }
  return Invalid(
      "sink {0}: its table {1}, so the index of its keys no longer fits. Bring the table back as "
      "this checkpoint left it. Or give the sink a new name and `on_other_checkpoint: append`, and "
      "add `dropped: [{0}]`, which gives up the changes that the table lacks",
      sink.name,
      has_gone_on ? "has been written from elsewhere" : "has gone back to an earlier commit");
}

Status CheckDestinations(const PipelineParts& parts, const CheckpointLog& log,
                         const std::optional<Commit>& head, const std::set<std::string>& waiting,
                         Recovery& recovery) {
  const Graph& graph = parts.graph;
  std::map<size_t, BatchId> published;
  std::map<size_t, ResumePoint> to_resume;
  for (size_t i = 0; i < parts.sinks.size(); ++i) {
    Destination* destination = parts.DestinationOf(i);
    if (destination == nullptr) continue;
    const SinkSpec& sink = *graph.sinks[i].spec;
    const BatchId planned = TRY(PublishedThrough(log, sink.name));
    published[i] = planned;
    // Each shard must know where to resume, also one that leaves the table to shard 0.
    const bool is_new = !recovery.stored.topology.destinations.contains(sink.name);
    const bool may_resume = is_new && sink.on_other_checkpoint == OnOtherCheckpoint::kResume;
    if (!parts.Publishes(i) && !may_resume) continue;
    const DestinationState state =
        TRY(At("sink " + sink.name, CheckDestination(*destination, log, graph, sink, is_new)));
    published[i] = std::max(planned, state.marked);
    if (const std::optional<size_t> index = graph.sinks[i].index) {
      const bool is_backup = state.to_resume && state.to_resume->published_through != kNoBatch;
      const bool can_reload =
          !log.GetShard().IsOneOfSeveral() && (is_backup || !waiting.contains(sink.name));
      TRY(FitIndex(graph.operators[*index].spec->name, sink, state, planned, can_reload, recovery));
    }
    if (state.to_resume) {
      to_resume[i] = *state.to_resume;
    } else if (state.marked < planned && destination->KeepsItsRows() &&
               recovery.stored.topology.destinations.contains(sink.name) &&
               !TRY(EndsWithIdleRollback(log, sink.name))) {
      recovery.warnings.push_back(fmt::format(
          "sink {}: {} no longer shows that it got the batches up to {}. They are not sent again",
          sink.name, destination->Location(), planned));
    }
  }
  std::ranges::move(TRY(ResumeSinks(graph, to_resume, recovery.wanted)),
                    std::back_inserter(recovery.warnings));
  for (const auto& [i, through] : published) {
    const std::string& sink = graph.sinks[i].spec->name;
    recovery.unpublished[i] = TRY(UnpublishedCommits(
        log, head, sink, std::max(through, recovery.ResumePointOf(sink).published_through)));
  }
  return {};
}

// A shard that had no partitions cannot tell which topics are gone, so it goes by shard 0's.
Result<StillRead> CountStillReadBy(const PipelineParts& parts, const CheckpointLog& log,
                                   const std::string& name, SourceProgress stored) {
  if (stored.had_no_partitions) {
    const CheckpointLog first = log.Sibling(0);
    stored = TRY(ReadMetadata(first, TRY(first.ReadHead()))).progress.sources[name];
  }
  const std::vector<SourceSpec>& sources = parts.graph.spec->sources;
  const auto index = std::ranges::find(sources, name, &SourceSpec::name) - sources.begin();
  return StillRead{parts.sources[index]->CountStillRead(stored.partitions),
                   stored.partitions.size()};
}

}  // namespace

Result<Recovery> PlanRecovery(const PipelineParts& parts, const RunOptions& options,
                              const CheckpointLog& log, const std::optional<Commit>& head) {
  const Graph& graph = parts.graph;
  const std::span<const Sink> sinks = parts.sinks;
  Recovery recovery{TRY(ReadMetadata(log, head))};
  BatchMetadata start =
      TRY(At("--from", FollowOrigin(options, log, !head || !head->operators, recovery)));
  const std::set<std::string> waiting =
      TRY(SinksWithRowsWaiting(log, head, recovery.stored.topology));
  const auto count_still_read = [&](const std::string& name, const SourceProgress& stored) {
    return CountStillReadBy(parts, log, name, stored);
  };
  recovery.wanted =
      TRY(At(fmt::format("the checkpoint {} does not fit",
                         (recovery.origin ? recovery.origin->log : log).Path()),
             Reconcile(std::move(start), DescribeTopology(graph, parts.sources, sinks), *graph.spec,
                       waiting, count_still_read)));
  if (!recovery.origin) TRY(CheckLostShuffles(log, recovery.wanted.lost_shuffles));
  if (options.after_drain && recovery.wanted.progress.drained)
    ResumeAfterDrain(graph, recovery.wanted.progress);
  StartNewSources(graph, recovery.wanted);
  TRY(CheckDestinations(parts, log, head, waiting, recovery));
  return recovery;
}

}  // namespace tailrace
