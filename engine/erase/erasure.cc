#include "engine/erase/erasure.h"

#include <algorithm>
#include <ranges>

#include "common/base/log.h"
#include "common/base/scratch_folder.h"
#include "engine/checkpoint/state_folders.h"
#include "engine/erase/erasure_requests.h"
#include "engine/erase/history_rewrite.h"
#include "engine/erase/staged_files.h"
#include "engine/inspect/state_reader.h"
#include "engine/inspect/state_rows.h"
#include "engine/spec/memory_plan.h"

namespace tailrace {
namespace {

// The operator metadata of all retained batches. The last batch's comes last.
Result<std::vector<Topology>> ReadTopologies(const CheckpointLog& log) {
  std::vector<Topology> topologies;
  const std::string folder = log.Root() + "/operators/";
  for (const std::string& name : TRY(log.GetStorage().List(folder))) {
    if (name.starts_with('.')) continue;
    Result<Topology> read = ReadRecord<Topology>(log.GetStorage(), folder + name);
    if (!FailedWith(read, ErrorKind::kNotFound)) topologies.push_back(TRY(std::move(read)));
  }
  topologies.push_back(TRY(log.ReadTopology(TRY(log.ReadHead()).value_or(Commit()))));
  return topologies;
}

Result<std::string> EncodeErasedKey(const Topology& topology, const std::string& op,
                                    const ErasureRequest& request) {
  return TRY(StateRowDecoder::For(topology, op, "", false)).EncodeKey(request.key);
}

// An operator keeps its first space when it is renamed. So this follows it to its earlier names,
// and leaves alone another that once had its name.
std::set<SpaceId> FirstSpacesOf(const std::string& op, const std::vector<Topology>& topologies) {
  std::set<SpaceId> bases;
  for (const Topology& topology : topologies) {
    if (topology.operators.contains(op)) bases.insert(topology.operators.at(op).base);
  }
  for (const auto& [name, stored] : topologies.back().operators) {
    if (name != op) bases.erase(stored.base);
  }
  return bases;
}

// Returns the key's encodings, which differ if the operator was dropped and came back with another
// key. The variables that it has dropped count too.
std::set<std::string> AddErasedKey(const ErasureRequest& request,
                                   const std::vector<Topology>& topologies, ErasedKeys& keys) {
  const std::set<SpaceId> bases = FirstSpacesOf(request.op, topologies);
  std::set<std::string> encodings;
  for (const Topology& topology : topologies) {
    for (const auto& [name, stored] : topology.operators) {
      if (!bases.contains(stored.base)) continue;
      const Result<std::string> key = EncodeErasedKey(topology, name, request);
      if (!key) continue;
      StateLayout layout{stored.base};
      for (const auto& variable : stored.variables)
        layout.variables.push_back({variable.second.space});
      keys.Add(layout, *key);
      encodings.insert(*key);
    }
  }
  return encodings;
}

struct BegunErasure {
  std::string id;
  std::set<std::string> encodings;
  /// An earlier owner may have removed all traces.
  bool is_resumed;
};

Result<std::vector<BegunErasure>> BeginErasures(const CheckpointLog& log,
                                                const std::vector<std::string>& ids,
                                                ErasedKeys& keys) {
  const ErasureRequests requests(log);
  const std::vector<Topology> topologies = TRY(ReadTopologies(log));
  std::vector<BegunErasure> begun;
  for (const std::string& id : ids) {
    const ErasureRequest request = TRY(requests.Read(id));
    const bool is_resumed = TRY(requests.HasBegun(id));
    const bool has_row = !is_resumed && request.is_index && TRY(IndexHasRow(log, request));
    TRY(log.CheckOwner());
    TRY(has_row ? requests.Finish(id, ErasureOutcome::kHasRow) : requests.MarkBegun(id));
    if (has_row) continue;
    log::Info("{}erasing a key of the operator {}", log.GetShard().Prefix(), request.op);
    begun.push_back({id, AddErasedKey(request, topologies, keys), is_resumed});
  }
  return begun;
}

}  // namespace

Status CheckErasure(const CheckpointLog& log, const ErasureRequest& request) {
  const std::vector<Topology> topologies = TRY(ReadTopologies(log));
  const std::set<SpaceId> bases = FirstSpacesOf(request.op, topologies);
  const Topology* latest = &topologies.back();
  for (const Topology& topology : topologies) {
    const auto op = topology.operators.find(request.op);
    if (op == topology.operators.end() || !bases.contains(op->second.base)) continue;
    // The key may be one of an earlier operator of that name, which had other key columns.
    if (EncodeErasedKey(topology, request.op, request)) return {};
    latest = &topology;
  }
  TRY(At("the checkpoint " + log.Path(), EncodeErasedKey(*latest, request.op, request)));
  return {};
}

Result<bool> IndexHasRow(const CheckpointLog& log, const ErasureRequest& request) {
  const Topology topology = TRY(log.ReadTopology(TRY(log.ReadHead()).value_or(Commit())));
  if (!topology.operators.contains(request.op)) return false;
  const std::unique_ptr<RowCursor> rows =
      TRY(ReadState(log.GetStorage(), {.checkpoint = log.Path(),
                                       .op = request.op,
                                       .variable = "rows",
                                       .key = request.key,
                                       .shard = log.GetShard().index}));
  return TRY(rows->Next()).has_value();
}

Result<Commit> EraseRequested(const CheckpointLog& log, const Commit& head,
                              const PipelineSpec& spec, Micros now, SharedWorkProgress& bytes) {
  const ErasureRequests requests(log);
  const std::vector<std::string> ids = TRY(requests.PendingIds());
  if (ids.empty()) return head;
  ErasedKeys keys;
  const std::vector<BegunErasure> begun = TRY(BeginErasures(log, ids, keys));
  Commit last = head;
  if (!keys.Empty()) {
    TRY(RemoveLocalState(log, spec.state_dir));
    // The key's shard may have run here, and have moved to another machine.
    TRY(RemoveUnusedLocalState(log, spec.state_dir));
    const ScratchFolder scratch(fmt::format("{}/{}/shard-{}.erasing-{}", spec.state_dir, log.Id(),
                                            log.GetShard().index, log.OwnEpoch()));
    last = TRY(RewriteHistory(
        {log, keys, scratch / "stores", MemoryPlan(spec.memory_bytes).store, bytes}, head, now));
    TRY(DeleteDeliveredFiles(log, last));
  }
  for (const BegunErasure& erasure : begun) {
    const bool was_there =
        erasure.is_resumed ||
        std::ranges::any_of(erasure.encodings, std::bind_front(&ErasedKeys::WasMet, &keys));
    TRY(log.CheckOwner());
    TRY(requests.Finish(erasure.id,
                        was_there ? ErasureOutcome::kErased : ErasureOutcome::kNotFound));
  }
  return last;
}

}  // namespace tailrace
