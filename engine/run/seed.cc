#include "engine/run/seed.h"

#include <algorithm>

#include "common/base/crash_points.h"
#include "common/base/log.h"
#include "engine/checkpoint/local_state.h"
#include "engine/checkpoint/store_commit.h"
#include "engine/checkpoint/topology.h"
#include "engine/flow/dataflow.h"
#include "engine/spec/memory_plan.h"

namespace tailrace {
namespace {

// A stamp that matches no commit record, so that a store that is left half loaded is never reused.
Stamp Uncommitted() { return {kNoBatch, "uncommitted"}; }

bool NeedsInitialState(const OperatorNode& node, const Recovery& recovery) {
  return node.spec->initial_state && recovery.wanted.new_operators.contains(node.spec->name);
}

// Each time that the changes fill their share of memory, they go straight into the store.
Status LoadIntoStore(Dataflow& flow, Store& store, RunControl& run, StateRows& rows) {
  BatchControl& control = flow.Control();
  for (bool is_last = false; !is_last && !run.stop_requested;) {
    is_last = control.IsInputExhausted();
    if (!is_last && !control.IsUnderPressure() && !control.IsStopped()) {
      run.commit_thread.Wait(kNever);
      continue;
    }
    const FrozenBatch batch = TRY(flow.Cut({.last = is_last, .writes_back = true}));
    for (const StageReport& stage : batch.stages) {
      if (!stage.op) continue;
      for (const auto& [space, gained] : stage.op->rows_gained) rows[space] += gained;
    }
    TRY(store.Apply(batch.WrittenBack(), Uncommitted()));
    CrashPoint("initial-state-applied");
    control.Release();
  }
  return {};
}

Status LoadInitialState(const PipelineParts& parts, size_t op, const CheckpointLog& log,
                        Store& store, RunControl& run, BatchMetadata& metadata) {
  const Graph graph = parts.graph.ForInitialState(op);
  const std::string& name = graph.operators[0].spec->name;
  const std::string& source_name = graph.sources[0].spec->name;
  const std::unique_ptr<Source>& source = parts.initial_states.at(name);
  const Micros started = SteadyNow();
  TRY(At("source " + source_name, source->Connect()));

  const StateLayout layout = TRY(LayoutOf(graph.operators[0], metadata.topology));
  const DataflowStart start{.progress = {.sources = {{source_name, {}}}, .operators = {{name, {}}}},
                            .layouts = {layout},
                            .bounded = true};
  const std::unique_ptr<Dataflow> flow = TRY(Dataflow::Create({graph,
                                                               {&source, 1},
                                                               {},
                                                               store,
                                                               parts.metrics,
                                                               parts.clock,
                                                               run.commit_thread,
                                                               log.Id(),
                                                               log.OwnEpoch(),
                                                               run.stop_requested},
                                                              start));
  log::Info("operator {}: loading the initial state", name);
  run.SetPhase(RunPhase::kLoading);
  flow->Start();
  TRY(LoadIntoStore(*flow, store, run, metadata.progress.state_rows));
  parts.metrics
      .GetGauge("operator_initial_state_seconds", "How long the initial state took to load.",
                {{"operator", name}})
      .Set(Seconds(SteadyNow() - started));
  if (!run.stop_requested) {
    log::Info("operator {}: loaded {} rows of initial state", name,
              flow->CountersOf(0).records.Value());
  }
  return {};
}

}  // namespace

bool NeedsSeed(const Graph& graph, const Recovery& recovery) {
  return recovery.origin || std::ranges::any_of(graph.operators, [&](const OperatorNode& node) {
           return NeedsInitialState(node, recovery);
         });
}

Result<std::optional<Commit>> Seed(const PipelineParts& parts, const CheckpointLog& log,
                                   const Commit& head, const Recovery& recovery,
                                   RunControl& control) {
  const PipelineSpec& spec = *parts.graph.spec;
  const std::optional<Origin>& origin = recovery.origin;
  const LocalState local = TRY(LocalState::Restore(
      origin ? origin->log : log, origin ? origin->commit : head, spec.state_dir + "/" + log.Id(),
      MemoryPlan(spec.memory_bytes).store, control.restored_bytes));
  Store& store = local.GetStore();
  TRY(store.Apply(std::array<std::string_view, 1>{recovery.wanted.drops}, Uncommitted()));

  CommitRecord record = log.Successor(head, parts.clock.Now());
  BatchMetadata metadata = static_cast<const BatchMetadata&>(recovery.wanted);
  for (size_t op = 0; op < parts.graph.operators.size() && !control.stop_requested; ++op) {
    const OperatorNode& node = parts.graph.operators[op];
    const bool has_initial_state = NeedsInitialState(node, recovery);
    if (has_initial_state) TRY(LoadInitialState(parts, op, log, store, control, metadata));
    if (has_initial_state || origin)
      metadata.topology.operators.at(node.spec->name).seeded_in = record.batch;
  }
  if (control.stop_requested) return std::nullopt;
  TRY(WriteTopology(log, metadata.topology, record));
  Commit commit = TRY(CommitStore(log, std::move(record), metadata.progress, store));
  CrashPoint("seed-committed");
  return commit;
}

}  // namespace tailrace
