#include "engine/run/execution.h"

#include <ranges>

#include "common/base/log.h"
#include "common/base/periodic.h"
#include "common/ports/sync_target.h"
#include "engine/checkpoint/pinned_points.h"
#include "engine/checkpoint/rollback_requests.h"
#include "engine/checkpoint/shuffle_state.h"
#include "engine/checkpoint/state_folders.h"
#include "engine/checkpoint/topology.h"
#include "engine/erase/erasure.h"
#include "engine/erase/erasure_requests.h"
#include "engine/graph/sharding.h"
#include "engine/publish/plan_files.h"
#include "engine/run/backpressure_sampler.h"
#include "engine/run/rollback.h"
#include "engine/run/seed.h"
#include "engine/spec/memory_plan.h"

namespace tailrace {
namespace {

constexpr int kMostSeeds = 2;
// Out of step with round batch intervals.
constexpr Micros kSamplingInterval = 170 * kMillisecond;
constexpr Micros kPinWatchInterval = kSecond;

size_t SinkMemory(const PipelineParts& parts) {
  return MemoryPlan(parts.graph.spec->memory_bytes).sinks / std::max<size_t>(parts.sinks.size(), 1);
}

Status Connect(const PipelineParts& parts) {
  for (size_t i = 0; i < parts.sources.size(); ++i) {
    TRY(At("source " + parts.graph.sources[i].spec->name, parts.sources[i]->Connect()));
  }
  TRY(CheckPartitionedAlike(parts.graph, parts.sources));
  for (size_t i = 0; i < parts.sinks.size(); ++i) {
    if (const auto* direct = std::get_if<std::unique_ptr<DirectSink>>(&parts.sinks[i])) {
      TRY(At("sink " + parts.graph.sinks[i].spec->name, (*direct)->Connect(SinkMemory(parts))));
    }
  }
  return {};
}

Status FenceDestinations(const PipelineParts& parts, const CheckpointLog& log) {
  for (size_t i = 0; i < parts.sinks.size(); ++i) {
    if (!parts.Publishes(i)) continue;
    TRY(At("sink " + parts.graph.sinks[i].spec->name,
           parts.DestinationOf(i)->Fence([&log] { return log.CheckOwner(); })));
  }
  return {};
}

// A missing file is damage only if the head stood still. Otherwise a running owner may have expired
// it since we read the head.
Result<Recovery> PlanTrial(const PipelineParts& parts, const RunOptions& options,
                           const CheckpointLog& log) {
  constexpr int kAttempts = 5;
  std::optional<Commit> head = TRY(log.ReadHead());
  for (int attempt = 1;; ++attempt) {
    Result<Recovery> trial = PlanRecovery(parts, options, log, head);
    if (!FailedWith(trial, ErrorKind::kCorrupt) || attempt == kAttempts) return trial;
    const std::optional<Commit> before = std::exchange(head, TRY(log.ReadHead()));
    if (!before || !head || before->batch == head->batch) return trial;
  }
}

// Returns the batch to restore.
Result<Commit> TakeCheckpoint(const PipelineParts& parts, const RunOptions& options,
                              RunControl& control, CheckpointLog& log) {
  // After a restart it takes over from itself, unless another daemon has meanwhile.
  const bool is_owner = log.OwnEpoch() != kNoEpoch;
  if (is_owner) TRY(log.CheckOwner());
  Commit head =
      TRY(At("checkpoint", log.Acquire(options.take_over || is_owner, parts.clock.Now())));
  // A rollback that is requested after this look fences us.
  if (TRY(UnfinishedRollback(log)))
    return Failed("a rollback of the checkpoint {} has just begun. Start again", log.Path());
  TRY(FenceDestinations(parts, log));
  if (TRY(ErasureRequests(log).PendingIds()).empty()) return head;
  control.SetPhase(RunPhase::kRestoring);
  return At("an erasure is unfinished", EraseRequested(log, head, *parts.graph.spec,
                                                       parts.clock.Now(), control.restored_bytes));
}

void Announce(const PipelineParts& parts, const Recovery& recovery) {
  for (const std::string& warning : recovery.warnings) log::Warn("{}", warning);
  Metrics& metrics = parts.metrics;
  metrics.GetGauge("workers", "Worker threads, each with its own part of the state.")
      .Set(static_cast<double>(parts.graph.spec->workers));
  metrics.GetGauge("batch_interval_seconds", "The setting `batch_interval`.")
      .Set(Seconds(parts.graph.spec->batch_interval));
  metrics.GetGauge("key_groups", "The groups that keys are shuffled into.").Set(kKeyGroups);
  for (const OperatorNode& op : parts.graph.operators) {
    const auto dropped = recovery.wanted.dropped_variables.find(op.spec->name);
    metrics
        .GetGauge("operator_dropped_variables", "Stored variables that this run has dropped.",
                  {{"operator", op.spec->name}})
        .Set(dropped == recovery.wanted.dropped_variables.end()
                 ? 0
                 : static_cast<double>(dropped->second));
  }
}

}  // namespace

Result<std::unique_ptr<Execution>> Execution::Open(const PipelineParts& parts,
                                                   const RunOptions& options, RunControl& control,
                                                   CheckpointLog& log) {
  TRY(Connect(parts));
  TRY(SettleRollback(parts, log, options.take_over, control));
  if (control.stop_requested) return nullptr;
  // Checked before the fence as well, so that a wrong pipeline neither writes to the checkpoint nor
  // ends the daemon that it was to replace. A file may vanish under that daemon's clean-up.
  const Result<Recovery> trial = PlanTrial(parts, options, log);
  if (!trial && (!options.take_over || trial.error().kind != ErrorKind::kNotFound)) {
    return std::unexpected(trial.error());
  }
  if (control.stop_requested) return nullptr;

  Commit head = TRY(TakeCheckpoint(parts, options, control, log));
  Recovery recovery = TRY(PlanRecovery(parts, options, log, head));
  Announce(parts, recovery);
  // An earlier run may have ended between dropping a sink and deleting its rows.
  TRY(GiveUpDroppedSinks(log, recovery.stored.topology));
  control.SetPhase(RunPhase::kRestoring);
  // A keyed table's index is loaded again if the table has changed meanwhile.
  for (int seeds = 0; NeedsSeed(parts.graph, recovery); ++seeds) {
    if (seeds == kMostSeeds)
      return Invalid(
          "a keyed table changed while its index was loaded, so another pipeline is writing to "
          "it. Stop that one first. The table's property tailrace.marker.PIPELINE.SINK names it");
    const std::optional<Commit> seeded = TRY(Seed(parts, log, head, recovery, control));
    if (!seeded) return nullptr;
    head = *seeded;
    recovery = TRY(PlanRecovery(parts, options, log, head));
  }

  const PipelineSpec& spec = *parts.graph.spec;
  LocalState local =
      TRY(LocalState::Restore(log, head, spec.state_dir + "/" + log.Id(),
                              MemoryPlan(spec.memory_bytes).store, control.restored_bytes));
  if (control.stop_requested) return nullptr;
  RemoveOrphanedState(log, spec.state_dir);
  std::unique_ptr<Execution> run(new Execution(parts, options, control, std::move(local)));
  TRY(run->Wire(log, head, recovery));
  return run;
}

Execution::Execution(const PipelineParts& parts, RunOptions options, RunControl& control,
                     LocalState local)
    : parts_(parts), options_(std::move(options)), control_(control), local_(std::move(local)) {}

Status Execution::Wire(const CheckpointLog& log, const Commit& head, const Recovery& recovery) {
  log_ = &log;
  const Graph& graph = parts_.graph;
  for (const OperatorNode& op : graph.operators)
    layouts_.push_back(TRY(LayoutOf(op, recovery.wanted.topology)));
  std::map<std::string, Marker> resumed;
  for (const auto& [sink, point] : recovery.wanted.topology.resumed) resumed[sink] = point.marker;
  for (const ShuffleNode& shuffle : graph.shuffles) {
    TRY(At(shuffle.Name(), parts_.TopicOf(shuffle).Open(ShuffleTopicName(
                               log, head, shuffle.Name(), recovery.wanted.progress))));
  }
  flow_ = TRY(Dataflow::Create(
      {graph, parts_.sources, parts_.sinks, local_.GetStore(), parts_.metrics, parts_.clock,
       control_.commit_thread, log.Id(), log.OwnEpoch(), control_.stop_requested, local_.Folder()},
      {recovery.wanted.progress, layouts_, options_.mode != RunMode::kContinuous, resumed}));
  TRY(StartPublishers(log, head, recovery));
  OffsetsWriter offsets(log.GetStorage(), log.Root());
  if (head.offsets) TRY(offsets.ContinueFrom(*head.offsets));
  committer_ = std::make_unique<Committer>(
      Committer::Parts{graph, log, local_, publishers_, parts_.metrics, parts_.clock,
                       control_.keys},
      Committer::Start{head, recovery.stored, recovery.wanted, std::move(offsets)});
  lag_metrics_ = std::make_unique<LagMetrics>(parts_, *flow_, publishers_, sync_runners_);
  loop_ = std::make_unique<BatchLoop>(
      BatchLoop::Parts{graph, log, parts_.sources, *flow_, *committer_, publishers_, sync_runners_,
                       *lag_metrics_, local_.GetStore(), layouts_, control_, parts_.metrics,
                       parts_.clock},
      recovery.wanted.progress);
  control_.keys.Open({local_.GetStore(), log, recovery.wanted.topology}, head.batch);
  return {};
}

Status Execution::StartPublishers(const CheckpointLog& log, const Commit& head,
                                  const Recovery& recovery) {
  const auto on_fenced = [&control = flow_->Control()](Error error) {
    control.Fail(std::move(error));
  };
  for (size_t sink = 0; sink < parts_.sinks.size(); ++sink) {
    if (!parts_.Publishes(sink)) continue;
    TRY(At("sink " + parts_.graph.sinks[sink].spec->name, parts_.DestinationOf(sink)->Create()));
  }
  std::map<size_t, std::vector<SyncRunner*>> woken_by;
  std::map<std::string, std::shared_ptr<PlanGate>> gates;
  for (const auto& entry : recovery.unpublished)
    gates[parts_.graph.sinks[entry.first].spec->name] = std::make_shared<PlanGate>();
  for (const SyncedTable& table : parts_.synced_tables) {
    for (const std::unique_ptr<SyncTarget>& target : table.targets) {
      sync_runners_.push_back(std::make_unique<SyncRunner>(
          *target,
          SyncRunner::Parts{table.name, table.interval, parts_.metrics,
                            [&log] { return log.CheckOwner(); }, on_fenced, gates[table.name]}));
      for (const size_t sink : table.sinks) woken_by[sink].push_back(sync_runners_.back().get());
    }
  }
  for (const auto& [sink, unpublished] : recovery.unpublished) {
    const auto on_commit = [woken = woken_by[sink]](Micros oldest_row) {
      for (SyncRunner* runner : woken) runner->NoteCommit(oldest_row);
    };
    const SinkNode& node = parts_.graph.sinks[sink];
    const PlanRunner::Parts plans{
        {log, *parts_.DestinationOf(sink), parts_.graph, node, SinkMemory(parts_), local_.Folder()},
        recovery.ResumePointOf(node.spec->name),
        head.batch};
    const bool is_new = !recovery.stored.topology.destinations.contains(node.spec->name);
    publishers_[sink] = std::make_unique<Publisher>(
        Publisher::Parts{plans, parts_.metrics, on_fenced, on_commit,
                         flow_->UncommittedRowsOf(sink), is_new, gates.at(node.spec->name)},
        unpublished);
  }
  return {};
}

Status Execution::RunToEnd() {
  const PipelineSpec& spec = *parts_.graph.spec;
  log::Info("{}running {} from batch {} on {} workers", spec.shard.Prefix(), spec.name,
            committer_->Head().batch, spec.workers);
  const Micros started = SteadyNow();
  BackpressureSampler backpressure(parts_, *flow_, publishers_);
  const Periodic sampler(kSamplingInterval, [&] {
    backpressure.Sample();
    flow_->ReportActivity();
    flow_->HoldBackloggedSources();
    lag_metrics_->Report();
  });
  std::optional<Periodic> pin_watch;
  if (!parts_.graph.shuffles.empty()) {
    pin_watch.emplace(kPinWatchInterval,
                      [this] { loop_->RestForPin(IsPinning(*log_).value_or(false)); });
  }
  const Status ran = loop_->Run(options_);
  pin_watch.reset();
  const bool is_restarting = ran && loop_->IsRestarting();
  if (!is_restarting) control_.SetPhase(RunPhase::kPublishing);
  flow_->Control().Stop();
  if (is_restarting) {
    // A key that widens needs a new index, which only a table without waiting rows can give.
    for (const auto& [sink, publisher] : publishers_) {
      const Status published = parts_.graph.sinks[sink].index ? publisher->Finish() : Status();
      if (!published) log::Warn("{}", published.error().message);
    }
    return committer_->FinishSnapshot();
  }
  loop_->ReportLateRows();
  if (ran && control_.before_last_publishing) control_.before_last_publishing();
  // What was committed before a failure is still published, unless it is no longer ours.
  const Status published =
      FailedWith(ran, ErrorKind::kFenced) ? Status() : FinishPublishers(ran.has_value());
  TRY(ran);
  TRY(committer_->FinishSnapshot());
  TRY(published);
  if (control_.after_last_publishing) control_.after_last_publishing();
  LogSummary(SteadyNow() - started);
  return {};
}

Status Execution::EndBatch() {
  TRY(loop_->EndBatch());
  return committer_->FinishSnapshot();
}

// One sink's failure does not keep the others from finishing.
Status Execution::FinishPublishers(bool may_commit) {
  // A sink finishes before those that read what it rejects.
  auto sinks = std::views::keys(publishers_) | std::ranges::to<std::vector>();
  std::ranges::stable_sort(sinks, {}, [&](size_t sink) { return parts_.graph.sinks[sink].depth; });
  Status outcome;
  for (const size_t sink : sinks) {
    Status finished = publishers_.at(sink)->Finish();
    if (outcome) outcome = std::move(finished);
    Status committed = may_commit ? loop_->CommitRejectedRows() : Status();
    may_commit &= committed.has_value();
    if (outcome) outcome = std::move(committed);
  }
  for (const std::unique_ptr<SyncRunner>& runner : sync_runners_) {
    Status synced = runner->Finish();
    if (!synced && !outcome) log::Warn("{}", synced.error().message);
    if (outcome) outcome = std::move(synced);
  }
  return outcome;
}

void Execution::LogSummary(Micros took) const {
  uint64_t records = 0;
  uint64_t rejected = 0;
  uint64_t late = 0;
  for (size_t source = 0; source < parts_.graph.spec->sources.size(); ++source) {
    records += flow_->CountersOf(source).records.Value();
    rejected += flow_->CountersOf(source).rejected.Value();
    late += flow_->CountersOf(source).late.Value();
  }
  uint64_t emitted = 0;
  for (const SinkNode& sink : parts_.graph.sinks) {
    if (IsShuffle(sink.spec->name)) continue;
    emitted += SinkRows(parts_.metrics, sink).Value();
    rejected += SinkRejectedRows(parts_.metrics, sink).Value();
  }
  log::Info(
      "{}done: read {} records ({} rejected, {} late), emitted {} rows and committed {} batches in "
      "{:.3f} s",
      parts_.graph.spec->shard.Prefix(), records, rejected, late, emitted,
      committer_->BatchesCommitted(), Seconds(took));
}

}  // namespace tailrace
