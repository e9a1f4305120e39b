#include "engine/rescale/rescale.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "common/base/crash_points.h"
#include "common/base/scratch_folder.h"
#include "engine/checkpoint/history.h"
#include "engine/checkpoint/local_state.h"
#include "engine/checkpoint/rollback_requests.h"
#include "engine/checkpoint/shuffle_state.h"
#include "engine/checkpoint/store_commit.h"
#include "engine/erase/erasure_requests.h"
#include "engine/publish/output_queue.h"
#include "engine/publish/plan_files.h"
#include "engine/spec/memory_plan.h"

namespace tailrace {
namespace {

// Each thread leaves a sorted run in each new store.
constexpr size_t kMostMovingThreads = 8;

Result<BatchMetadata> ReadMetadataAt(const CheckpointLog& log, const CommitRecord& commit) {
  Progress progress = TRY(log.ReadProgress(commit));
  auto topology = TRY(log.ReadTopology(commit));
  return BatchMetadata{std::move(progress), std::move(topology)};
}

// Calls `work` for each index, on a few threads.
Status ForEachShard(size_t shards, size_t threads, const std::function<Status(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<Future<Status>> running(std::min(shards, threads));
  for (Future<Status>& some : running) {
    some = Future<Status>([&]() -> Status {
      for (size_t shard = next++; shard < shards; shard = next++) TRY(work(shard));
      return {};
    });
  }
  for (Future<Status>& some : running) TRY(some.Get());
  return {};
}

Result<bool> HasPublishedAll(const CheckpointLog& log, const Commit& head,
                             const Topology& topology) {
  for (const std::string& sink : std::views::keys(topology.destinations)) {
    if (IsShuffle(sink)) continue;
    BatchId published = TRY(PublishedThrough(log, sink));
    if (topology.resumed.contains(sink))
      published = std::max(published, topology.resumed.at(sink).published_through);
    const std::optional<Plan> last = TRY(ReadLastPlan(log, sink));
    if (!TRY(UnpublishedCommits(log, head, sink, published)).empty() ||
        (last && !TRY(IsPlanDone(log, sink, *last))))
      return false;
  }
  return true;
}

bool HasOperatorsOf(const Graph& graph, const Topology& topology) {
  return topology.operators.size() == graph.operators.size() &&
         std::ranges::all_of(graph.operators, [&](const OperatorNode& op) {
           const auto stored = topology.operators.find(op.spec->name);
           return stored != topology.operators.end() &&
                  stored->second.variables.size() == op.Declared().variables.size() &&
                  std::ranges::all_of(op.Declared().variables, [&](const auto& variable) {
                    return stored->second.variables.contains(variable.name);
                  });
         });
}

class Rescaler {
 public:
  Rescaler(const CheckpointLog& log, const RescalePlan& plan, Micros now)
      : log_(log),
        plan_(plan),
        spec_(*plan.graph.spec),
        now_(now),
        threads_(std::min(plan.threads, kMostMovingThreads)) {}

  Result<int64_t> Run() {
    layout_.rescale = TRY(BeginRescale(log_.GetStorage(), log_.Path()));
    layout_.shards = spec_.shard.count;
    layout_.unplaced_sources = spec_.unplaced_sources;
    TRY(FenceOldShards());
    std::map<std::string, Partitioning> partitionings;
    for (const auto& [name, move] : plan_.operators) partitionings[name] = move.partitioning;
    const std::set<int> counts = TRY(log_.ReadShardCounts());
    new_metadata_ =
        TRY(MergeMetadata(old_metadata_, plan_.graph, plan_.sources, partitionings, counts));

    // With a lock beside it, a folder that a kill leaves is removed as a shard's would be.
    const std::string folder =
        fmt::format("{}/{}/rescaled{}", spec_.state_dir, log_.Id(), layout_.rescale);
    const std::unique_ptr<StorageLock> lock = TRY(log_.GetStorage().TryLock(folder + ".lock"));
    const ScratchFolder scratch(folder);
    const std::vector<std::unique_ptr<Store>> stores = TRY(FillNewStores(scratch));
    TRY(ForEachShard(stores.size(), threads_,
                     [&](size_t shard) { return CommitNewShard(shard, *stores[shard]); }));
    const Status decided = DecideRescale(log_.GetStorage(), log_.Path(), layout_);
    if (FailedWith(decided, ErrorKind::kAlreadyExists)) return Disturbed();
    TRY(decided);
    return state_rows_;
  }

 private:
  std::unexpected<Error> Disturbed() const {
    return Failed(
        "a daemon or a command has used the checkpoint {} meanwhile, so it keeps its shards. Stop "
        "all daemons, and run this again",
        log_.Path());
  }

  Status FenceOldShards() {
    // Another rescale may have ended since the log was opened.
    const auto current = TRY(ReadLayout(log_.GetStorage(), log_.Path())).value_or(ShardLayout());
    if (current.rescale != log_.GetLayout().rescale) return Disturbed();
    std::vector<ShufflesProgress> shuffles;
    for (int shard = 0; shard < log_.GetShard().count; ++shard) {
      CheckpointLog& old = old_logs_.emplace_back(log_.Sibling(shard));
      const Commit& head = old_heads_.emplace_back(TRY(old.Fence(true, now_)));
      const BatchMetadata& metadata = old_metadata_.emplace_back(TRY(ReadMetadataAt(old, head)));
      shuffles.push_back(metadata.progress.shuffles);
      layout_.first_batch = std::max(layout_.first_batch, head.batch.Next());
    }
    for (const auto [log, head, metadata] : std::views::zip(old_logs_, old_heads_, old_metadata_)) {
      if (!HasOperatorsOf(plan_.graph, metadata.topology) ||
          !TRY(HasPublishedAll(log, head, metadata.topology)))
        return Disturbed();
    }
    if (FindBusyShuffle(shuffles)) return Disturbed();
    return CheckMayRescale(log_);
  }

  // The new shards number their spaces as old shard 0 does.
  std::vector<MovedSpace> ListSpaces() const {
    using Kind = MovedSpace::Kind;
    std::vector<MovedSpace> spaces;
    for (const OperatorNode& op : plan_.graph.operators) {
      const std::string& name = op.spec->name;
      if (!plan_.operators.contains(name)) continue;
      const auto add = [&](Kind kind, const auto& space_of) -> MovedSpace& {
        std::vector<SpaceId> from;
        from.reserve(old_metadata_.size());
        for (const BatchMetadata& old : old_metadata_)
          from.push_back(space_of(old.topology.operators.at(name)));
        return spaces.emplace_back(kind, from[0], from, plan_.operators.at(name).route);
      };
      add(Kind::kTimers, [](const auto& stored) { return StateLayout{stored.base}.TimerSpace(); });
      for (const TimerClock clock : {TimerClock::kProcessing, TimerClock::kEvent}) {
        add(Kind::kTimerIndex,
            [&](const auto& stored) { return StateLayout{stored.base}.TimerIndexSpace(clock); });
      }
      add(Kind::kExpiryIndex,
          [](const auto& stored) { return StateLayout{stored.base}.ExpiryIndexSpace(); });
      for (const VariableDeclaration& variable : op.Declared().variables) {
        MovedSpace& space =
            add(variable.kind == VariableKind::kMap ? Kind::kMap : Kind::kValueOrList,
                [&](const auto& stored) { return stored.variables.at(variable.name).space; });
        if (!variable.is_broadcast) continue;
        space.route.to = [](int from, std::string_view) {
          return from == 0 ? KeyRoute::kToAll : KeyRoute::kToNone;
        };
      }
    }
    return spaces;
  }

  Result<std::vector<std::unique_ptr<Store>>> FillNewStores(const ScratchFolder& scratch) {
    std::vector<LocalState> restored(old_logs_.size());
    std::vector<const Store*> from(restored.size());
    SharedWorkProgress bytes;
    TRY(ForEachShard(restored.size(), threads_, [&](size_t shard) -> Status {
      restored[shard] = TRY(LocalState::Restore(
          old_logs_[shard], old_heads_[shard], spec_.state_dir + "/" + log_.Id(),
          MemoryPlan(plan_.memory_bytes).store / restored.size(), bytes));
      from[shard] = &restored[shard].GetStore();
      return restored[shard].GetStore().SetReplaying(true);
    }));
    std::vector<std::unique_ptr<Store>> stores;
    std::vector<Store*> to;
    while (std::ssize(stores) < layout_.shards) {
      // With the memory that the shard will have, since that decides the form of its filters.
      stores.push_back(TRY(Store::Open(scratch / std::to_string(stores.size()),
                                       MemoryPlan(spec_.memory_bytes).store)));
      TRY(to.emplace_back(stores.back().get())->SetReplaying(true));
    }
    const std::vector<StateRows> rows = TRY(MoveState(from, to, ListSpaces(), threads_));
    for (auto&& [metadata, of_shard] : std::views::zip(new_metadata_, rows)) {
      metadata.progress.state_rows = of_shard;
      for (const int64_t count : std::views::values(of_shard)) state_rows_ += count;
    }
    return stores;
  }

  Status CommitNewShard(size_t shard, Store& store) {
    CheckpointLog log = log_.InLayout(layout_, static_cast<int>(shard));
    CommitRecord record = log.Successor(TRY(log.Fence(true, now_)), now_);
    auto& [progress, topology] = new_metadata_[shard];
    for (auto& op : topology.operators) op.second.seeded_in = record.batch;
    TRY(WriteTopology(log, topology, record));
    const Commit commit =
        TRY(CommitStore(log, std::move(record), progress, store, /*is_last_use=*/true));
    TRY(AnnounceKeptFrom(log, commit.batch));
    CrashPoint("shard-rescaled");
    return {};
  }

  const CheckpointLog& log_;
  const RescalePlan& plan_;
  const PipelineSpec& spec_;
  Micros now_;
  size_t threads_;
  ShardLayout layout_;
  std::deque<CheckpointLog> old_logs_;
  std::vector<Commit> old_heads_;
  std::vector<BatchMetadata> old_metadata_;
  std::vector<BatchMetadata> new_metadata_;
  int64_t state_rows_ = 0;
};

}  // namespace

Result<std::vector<BatchMetadata>> ReadShardsMetadata(const CheckpointLog& log) {
  std::vector<BatchMetadata> shards;
  for (int shard = 0; shard < log.GetShard().count; ++shard) {
    const CheckpointLog sibling = log.Sibling(shard);
    shards.push_back(TRY(ReadMetadataAt(sibling, TRY(sibling.ReadHead()).value_or(Commit()))));
  }
  return shards;
}

Status CheckMayRescale(const CheckpointLog& log) {
  if (const std::optional<RollbackRequest> rollback = TRY(UnfinishedRollback(log))) {
    return Invalid(
        "the checkpoint {} is in the middle of a rollback to '{}'. Finish that first, with "
        "`tailrace rollback` and the earlier pipeline",
        log.Path(), rollback->pin);
  }
  for (int shard = 0; shard < log.GetShard().count; ++shard) {
    const CheckpointLog sibling = log.Sibling(shard);
    if (!TRY(ErasureRequests(sibling).PendingIds()).empty()) {
      return Invalid(
          "the checkpoint {} is in the middle of an erasure. Finish that first, with `tailrace "
          "erase` and the earlier pipeline",
          log.Path());
    }
    const std::map<std::string, BatchId> pins = TRY(ListPins(sibling));
    if (pins.empty()) continue;
    return Invalid(
        "the checkpoint {0} has the pin '{1}', and a rescale keeps no earlier batch. Copy the "
        "checkpoint if you need that one, and then run `tailrace checkpoint {0} --unpin {1}`",
        log.Path(), pins.begin()->first);
  }
  return {};
}

Result<int64_t> Rescale(const CheckpointLog& log, const RescalePlan& plan, Micros now) {
  Result<int64_t> done = Rescaler(log, plan, now).Run();
  // Its files count as old only once it has an outcome.
  if (!done) std::ignore = CallOffRescale(log.GetStorage(), log.Path());
  return done;
}

}  // namespace tailrace
