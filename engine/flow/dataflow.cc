#include "engine/flow/dataflow.h"

#include <algorithm>
#include <ranges>

#include <pthread.h>

#include "common/base/crash_report.h"
#include "engine/spec/memory_plan.h"

namespace tailrace {
namespace {

constexpr size_t kMaxBlockBytes = 64 * kKiB;

size_t QueueBytes(const Graph& graph) {
  const PipelineSpec& spec = *graph.spec;
  size_t queues = 1;
  for (const Stream& stream : graph.streams)
    queues += stream.operators.size() * spec.workers * spec.workers;
  return spec.queue_bytes.value_or(std::min(MemoryPlan(spec.memory_bytes).queues / queues, kMiB));
}

// For one worker. An operator without a key has no state.
size_t StateBytes(const Graph& graph, const OperatorNode& op, bool has_destinations) {
  constexpr size_t kForNoState = 64 * kKiB;
  if (op.spec->IsKeyless()) return kForNoState;
  const auto has_key = [](const OperatorNode& other) { return !other.spec->IsKeyless(); };
  return MemoryPlan(graph.spec->memory_bytes).KeyedState(has_destinations) /
         (std::ranges::count_if(graph.operators, has_key) * graph.spec->workers);
}

bool IsDestination(const Sink& sink) {
  return std::holds_alternative<std::unique_ptr<Destination>>(sink);
}

size_t StagingBytes(const Graph& graph, std::span<const Sink> sinks) {
  size_t buffers = 0;
  for (size_t sink = 0; sink < sinks.size(); ++sink) {
    if (IsDestination(sinks[sink])) {
      buffers += graph.sinks[sink].spec->inputs.size() * graph.spec->workers;
    }
  }
  for (const Stream& stream : graph.streams)
    buffers += stream.shuffles.size() * graph.spec->workers;
  return MemoryPlan(graph.spec->memory_bytes).open_output / std::max<size_t>(buffers, 1);
}

}  // namespace

Counter SinkRows(Metrics& metrics, const SinkNode& sink) {
  return metrics.GetCounter("sink_rows", "Rows handed to a sink.", {{"sink", sink.spec->name}});
}

Counter SinkRejectedRows(Metrics& metrics, const SinkNode& sink) {
  return metrics.GetCounter("sink_rejected_rows", "Rows that a sink can never take.",
                            {{"sink", sink.spec->name}});
}

Dataflow::Dataflow(const Parts& parts, const DataflowStart& start)
    : parts_(parts),
      resumed_(start.resumed),
      started_at_(parts.clock.Now()),
      source_times_(parts.graph, start.progress, started_at_),
      source_gates_(parts.graph),
      control_(std::make_shared<BatchControl>(
          parts.graph.spec->workers, parts.graph.sources.size() + parts.graph.operators.size(),
          parts.commit_thread, [this](Boundary& boundary) { Resolve(boundary); })),
      source_holds_(parts.graph.sources.size()),
      context_{parts.graph,         parts.sources, *control_,         parts.metrics, parts.clock,
               parts.checkpoint_id, parts.epoch,   parts.is_stopping, source_holds_},
      shuffle_ends_(context_, start.progress.shuffles),
      queue_bytes_(QueueBytes(parts.graph)),
      staging_bytes_(StagingBytes(parts.graph, parts.sinks)),
      uncommitted_rows_(parts.sinks.size()),
      inputs_(parts.graph.operators.size(),
              std::vector<std::vector<Channel*>>(parts.graph.spec->workers)) {
  for (size_t worker = 0; worker < parts.graph.spec->workers; ++worker)
    workers_.emplace_back(worker, *control_);
}

Result<std::unique_ptr<Dataflow>> Dataflow::Create(const Parts& parts, const DataflowStart& start) {
  std::unique_ptr<Dataflow> flow(new Dataflow(parts, start));
  for (const Sink& sink : parts.sinks) {
    if (const auto* direct = std::get_if<std::unique_ptr<DirectSink>>(&sink)) {
      (*direct)->WakeWith([control = flow->control_] { control->WakeWorkers(); });
    }
  }
  for (size_t source = 0; source < parts.graph.sources.size(); ++source) {
    TRY(At("source " + parts.graph.sources[source].spec->name,
           flow->AddSourceStages(source, start)));
  }
  for (size_t op = 0; op < parts.graph.operators.size(); ++op) flow->AddOperatorStages(op, start);
  return flow;
}

Dataflow::~Dataflow() { control_->Stop(); }

void Dataflow::Start() {
  for (size_t worker = 0; worker < workers_.size(); ++worker) {
    threads_.emplace_back([this, worker] {
      pthread_setname_np(pthread_self(), "worker");
      const CrashContext on_crash(std::bind_front(&Dataflow::DescribeCrash, this, worker));
      if (Status ran = workers_[worker].Run(); !ran) control_->Fail(std::move(ran).error());
    });
  }
}

std::string Dataflow::DescribeCrash(size_t worker, const char* signal) const {
  for (const OperatorNode& op : parts_.graph.operators) {
    const CallTrace::Call call = op.handlers[worker]->Trace().Sample();
    if (call.number % 2 == 0) continue;
    const std::string cause =
        call.partition == nullptr
            ? ""
            : " for " + context_.DescribeRecord(call.source, *call.partition, call.position);
    return fmt::format("operator {} crashed ({}): its handler '{}' was in {}{}. Fix the handler",
                       op.spec->name, signal, op.spec->handler, call.callback, cause);
  }
  return "";
}

Status Dataflow::RunUntilIdle() {
  for (bool progress = true; progress && !control_->IsStopped();) {
    progress = false;
    for (Worker& worker : workers_) {
      const Result<bool> stepped = worker.Step();
      if (!stepped) control_->Fail(stepped.error());
      progress |= TRY(stepped);
    }
  }
  return control_->Outcome();
}

Result<FrozenBatch> Dataflow::Cut(BarrierOrder order) {
  control_->RequestCut(std::move(order));
  if (threads_.empty()) TRY(RunUntilIdle());
  FrozenBatch batch = TRY(control_->AwaitCut());
  if (!batch.boundary.order.defers_commit) TRY(shuffle_ends_.Seal(batch));
  return batch;
}

bool Dataflow::HasFullQueue(size_t op) const {
  return std::ranges::any_of(inputs_[op] | std::views::join, &Channel::IsFull);
}

void Dataflow::HoldOwnSources(bool holds) {
  for (size_t source = 0; source < parts_.graph.spec->sources.size(); ++source)
    source_holds_[source] += holds ? 1 : -1;
  control_->WakeWorkers();
}

void Dataflow::ReportActivity() {
  for (OperatorActivity& activity : activities_) activity.Report();
}

uint64_t Dataflow::CountRead(size_t sources) const {
  uint64_t records = 0;
  for (size_t source = 0; source < sources; ++source)
    records += source_counters_[source].records.Value();
  return records;
}

void Dataflow::Resolve(Boundary& boundary) {
  boundary.records = RecordsRead();
  std::vector<std::vector<Partition*>> partitions;
  partitions.reserve(parts_.sources.size());
  for (const auto& source : parts_.sources) {
    partitions.push_back(source->Partitions());
    boundary.bytes_read.push_back(source->CountsBytes() ? source->ReadSoFar().done : 0);
  }
  boundary.time = parts_.clock.Now();
  shuffle_ends_.NoteReceived(boundary);
  source_times_.Resolve(partitions, std::min(boundary.time, control_->ClockStop()), boundary);
  source_gates_.Resolve(partitions, boundary);
}

Status Dataflow::AddSourceStages(size_t source, const DataflowStart& start) {
  const SourceNode& node = parts_.graph.sources[source];
  const SourceProgress& progress = start.progress.sources.at(node.spec->name);
  auto readers = TRY(parts_.sources[source]->Start({
      .partitions = progress.partitions,
      .readers = workers_.size(),
      .bounded = start.bounded,
      .memory_bytes = MemoryPlan(parts_.graph.spec->memory_bytes).sources / parts_.sources.size(),
      .wake = [control = control_](size_t reader) { control->WakerOf(reader).Wake(); },
      .had_no_partitions = progress.had_no_partitions,
  }));
  SourceCounters& counters = node.shuffle
                                 ? source_counters_.emplace_back(parts_.metrics.GetCounter(
                                       "shuffle_received_rows", "Rows taken from a shuffle.",
                                       {{"shuffle", node.spec->name}}))
                                 : source_counters_.emplace_back(parts_.metrics, node.spec->name);
  ShuffleInbox* inbox = node.shuffle ? &shuffle_ends_.InboxOf(*node.shuffle) : nullptr;
  for (size_t worker = 0; worker < workers_.size(); ++worker) {
    workers_[worker].Add(std::make_unique<SourceStage>(
        context_, source,
        SourceStage::Start{std::move(readers[worker]), progress.time, start.progress.drained, inbox,
                           progress.earlier_shards},
        MakeOutlets({node.rows, node.rejected, node.late}, worker), counters));
  }
  return {};
}

void Dataflow::AddOperatorStages(size_t op, const DataflowStart& start) {
  const OperatorNode& node = parts_.graph.operators[op];
  std::vector<size_t> streams = node.outputs;
  streams.push_back(node.failed);
  const bool has_destinations = std::ranges::any_of(parts_.sinks, IsDestination);
  const size_t memory_bytes = StateBytes(parts_.graph, node, has_destinations);
  const auto broadcast = node.spec->inputs.back().is_broadcast
                             ? std::make_shared<BroadcastFeed>(workers_.size())
                             : nullptr;
  const auto pool =
      node.async_handlers.empty() ? nullptr : std::make_shared<CallPool>(context_, node);
  for (size_t worker = 0; worker < workers_.size(); ++worker) {
    const OperatorStage::Start stage_start{.state = {start.layouts[op], worker, workers_.size(),
                                                     memory_bytes, parts_.graph.spec->Slack()},
                                           .time = start.progress.operators.at(node.spec->name),
                                           .inputs = inputs_[op][worker],
                                           .started_at = started_at_,
                                           .broadcast = broadcast,
                                           .pool = pool};
    workers_[worker].Add(std::make_unique<OperatorStage>(context_, op, parts_.store, stage_start,
                                                         MakeOutlets(streams, worker)),
                         activities_.emplace_back(parts_.metrics, node, worker));
  }
}

// With `filters`, it leaves out the rows that the sink refuses or already has.
Outlet::SinkEdge Dataflow::MakeBareEdge(size_t sink, size_t worker, bool filters) {
  const SinkNode& node = parts_.graph.sinks[sink];
  Outlet::SinkEdge edge{
      sink, nullptr, SinkRows(parts_.metrics, node), SinkRejectedRows(parts_.metrics, node),
      parts_.metrics.GetHistogram("sink_latency",
                                  "From reading a record to handing its rows to the sink.",
                                  {{"sink", node.spec->name}})};
  if (!filters) return edge;
  edge.limits =
      std::visit([](const auto& made) -> SinkLimits* { return made.get(); }, parts_.sinks[sink]);
  if (parts_.graph.streams[node.rejected].IsRead())
    edge.rejected = std::make_unique<Outlet>(MakeOutlet(node.rejected, worker));
  if (const auto marker = resumed_.find(node.spec->name); marker != resumed_.end())
    edge.delivered.emplace(parts_.graph, marker->second);
  return edge;
}

Outlet::SinkEdge Dataflow::MakeSinkEdge(size_t sink, size_t worker) {
  Outlet::SinkEdge edge = MakeBareEdge(sink, worker, !parts_.graph.sinks[sink].index);
  if (const auto* direct = std::get_if<std::unique_ptr<DirectSink>>(&parts_.sinks[sink])) {
    edge.writer = (*direct)->NewWriter();
    return edge;
  }
  // Shard 0's owner reads these rows, and during an upgrade it may still run release 0.1.0.
  const bool is_for_shard_zero =
      parts_.graph.spec->shard.index > 0 &&
      std::get<std::unique_ptr<Destination>>(parts_.sinks[sink])->IsShared();
  const int version = is_for_shard_zero ? 1 : kStagedRowsVersion;
  edge.staged =
      std::make_unique<Outlet::Staged>(staging_bytes_, MakeStagedOutput(version),
                                       MemoryPressure(*control_), uncommitted_rows_[sink]);
  return edge;
}

StagedOutput Dataflow::MakeStagedOutput(int version) const {
  // The slack takes the rows of the step that fills the buffer, so that those are not spilled.
  const size_t slack = (staging_bytes_ / 2) + kMiB;
  return {version, staging_bytes_ + slack, parts_.spill_folder};
}

Outlet Dataflow::MakeOutlet(size_t stream, size_t worker) {
  const size_t block_bytes = std::min(queue_bytes_ / 4, kMaxBlockBytes);
  Outlet outlet(context_, worker, block_bytes);
  if (parts_.graph.streams[stream].is_replicated && parts_.graph.spec->shard.index > 0)
    outlet.MuteSinks();
  for (const auto [op, input] : parts_.graph.streams[stream].operators) {
    std::vector<Channel*> channels;
    for (size_t receiver = 0; receiver < workers_.size(); ++receiver) {
      channels.push_back(&channels_.emplace_back(input, queue_bytes_, control_->WakerOf(worker),
                                                 control_->WakerOf(receiver)));
      inputs_[op][receiver].push_back(channels.back());
    }
    const OperatorNode& node = parts_.graph.operators[op];
    const Counter late_rows = OperatorMetrics::LateRows(parts_.metrics, node);
    if (!node.indexed_sink) {
      outlet.AddOperator(node, input, channels, late_rows);
      continue;
    }
    Outlet::SinkEdge edge = MakeBareEdge(*node.indexed_sink, worker, true);
    edge.to_index = std::make_unique<Outlet>(context_, worker, block_bytes);
    edge.to_index->AddOperator(node, input, channels, late_rows);
    outlet.AddSink(std::move(edge));
  }
  for (const size_t sink : parts_.graph.streams[stream].sinks)
    outlet.AddSink(MakeSinkEdge(sink, worker));
  for (const size_t shuffle : parts_.graph.streams[stream].shuffles) {
    outlet.AddShuffle(std::make_unique<ShuffleOutbox>(context_, shuffle, staging_bytes_,
                                                      MakeStagedOutput(kStagedRowsVersion)));
  }
  return outlet;
}

Outlets Dataflow::MakeOutlets(const std::vector<size_t>& streams, size_t worker) {
  std::vector<Outlet> outlets;
  outlets.reserve(streams.size());
  for (const size_t stream : streams) outlets.push_back(MakeOutlet(stream, worker));
  return Outlets(std::move(outlets));
}

}  // namespace tailrace
