#include "engine/checkpoint/reconcile.h"

#include <algorithm>
#include <limits>

#include "engine/checkpoint/schema_evolution.h"
#include "engine/checkpoint/topology.h"

namespace tailrace {
namespace {

std::string Describe(const StoredVariable& variable) {
  return fmt::format("a {} of {}{}", variable.kind,
                     variable.key.empty() ? "" : variable.key + " to ", variable.value);
}

// Does nothing once the new name is stored, so the pipeline file may go on saying it.
template <class Map>
bool MoveEntry(Map& map, const std::string& from, const std::string& to) {
  if (map.contains(to) || !map.contains(from)) return false;
  auto entry = map.extract(from);
  if constexpr (requires { entry.key(); }) {
    entry.key() = to;
  } else {
    entry.value() = to;
  }
  map.insert(std::move(entry));
  return true;
}

bool HasSameShape(const StoredOperator& a, const StoredOperator& b) {
  return a.key == b.key &&
         std::ranges::equal(a.variables, b.variables, [](const auto& one, const auto& other) {
           return one.first == other.first && one.second.value == other.second.value;
         });
}

class Reconciler {
 public:
  Reconciler(BatchMetadata stored, Topology wanted, const PipelineSpec& spec)
      : spec_(spec), stored_(std::move(stored)) {
    ApplyRenames(spec, stored_);
    result_.topology = std::move(wanted);
    result_.topology.next_space = stored_.topology.next_space;
    result_.topology.origin = stored_.topology.origin;
    result_.progress.drained = stored_.progress.drained;
    result_.progress.rejected_through = stored_.progress.rejected_through;
  }

  Result<Reconciled> Run(const std::set<std::string>& unpublished,
                         const CountStillRead& count_still_read) {
    TRY(AdoptSources(count_still_read));
    AdoptShuffles();
    TRY(DropOutdatedIndexes(unpublished));
    TRY(AdoptOperators());
    TRY(AllocateNewState());
    TRY(CheckDestinations(unpublished));
    for (const auto& [sink, point] : stored_.topology.resumed) {
      if (result_.topology.destinations.contains(sink)) result_.topology.resumed[sink] = point;
    }
    result_.drops = drops_.View();
    return std::move(result_);
  }

 private:
  Status CheckDropped(std::string_view what, const std::string& name) const {
    if (spec_.dropped.contains(name)) return {};
    const size_t last = name.rfind('.') + 1;
    return Invalid(
        "it has {0} {1}, which the pipeline lacks. Put it back, add `dropped: [{1}]` to give that "
        "up, or add `renamed_from: {{{2}NEW_NAME: {3}}}`",
        what, name, name.substr(0, last), name.substr(last));
  }

  void Drop(SpaceId space) {
    AppendChange(ChangeKind::kDropSpace, {.space = space}, {}, {}, drops_);
  }

  void Drop(const StoredOperator& op) {
    for (SpaceId i = 0; i < StateLayout::kOwnSpaces; ++i) Drop(op.base + i);
    for (const auto& entry : op.variables) Drop(entry.second.space);
  }

  // A keyed table's index then counts as new, and is loaded from the table.
  Status DropOutdatedIndexes(const std::set<std::string>& unpublished) {
    auto& operators = stored_.topology.operators;
    for (const OperatorSpec& op : spec_.operators) {
      const auto stored = operators.find(op.name);
      if (op.indexed_sink.empty() || stored == operators.end() ||
          HasSameShape(stored->second, result_.topology.operators.at(op.name)))
        continue;
      if (unpublished.contains(op.indexed_sink)) {
        return Invalid(
            "it has unpublished rows of sink {}, whose `primary_key` or `order_by` has changed. "
            "Run the earlier pipeline once more with --available-now to publish them",
            op.indexed_sink);
      }
      Drop(stored->second);
      operators.erase(stored);
    }
    return {};
  }

  Status AdoptSources(const CountStillRead& count_still_read) {
    for (const auto& [name, source] : stored_.topology.sources) {
      const auto found = result_.topology.sources.find(name);
      if (found == result_.topology.sources.end()) {
        if (!IsShuffle(name)) TRY(CheckDropped("the offsets of the source", name));
        continue;
      }
      const SourceProgress& progress = stored_.progress.sources[name];
      const bool is_same = found->second.identity == source.identity;
      const auto [kept, stored] = is_same ? StillRead() : TRY(count_still_read(name, progress));
      const bool loses_offsets = !is_same && (kept == 0 || kept < stored);
      if (loses_offsets && !spec_.dropped.contains(name)) {
        return Invalid(
            "it has the offsets of source {0} in {1}, but the pipeline now reads {2}. Put that "
            "back, or add `dropped: [{0}]` to give up the offsets of what it no longer reads",
            name, source.shown, found->second.shown);
      }
      if (!is_same && kept == 0) continue;
      result_.progress.sources[name] = progress;
      result_.progress.inherited_offsets.insert(stored_.progress.inherited_offsets.extract(name));
    }
    for (const auto& entry : result_.topology.sources) {
      if (result_.progress.sources.try_emplace(entry.first).second)
        result_.new_sources.insert(entry.first);
    }
    return {};
  }

  // A shuffle that is dropped by name gives up its rows. If it comes back, it has a new topic.
  void AdoptShuffles() {
    result_.progress.shuffles = stored_.progress.shuffles;
    for (auto& [name, shuffle] : result_.progress.shuffles) {
      if (!stored_.topology.sources.contains(name) || result_.topology.sources.contains(name))
        continue;
      if (spec_.dropped.contains(name)) {
        shuffle = {.restarts = shuffle.restarts + 1};
      } else {
        result_.lost_shuffles.insert(name);
      }
    }
  }

  Status AdoptOperators() {
    for (const auto& [name, op] : stored_.topology.operators) {
      // Without a key and state it had nothing to lose, so it may go or change freely.
      const auto now = result_.topology.operators.find(name);
      if (op.key == ToString(Schema()) && op.variables.empty() &&
          (now == result_.topology.operators.end() || now->second.key != op.key))
        continue;
      if (now != result_.topology.operators.end()) {
        TRY(AdoptOperator(name, op, now->second));
        continue;
      }
      TRY(CheckDropped("the state of the operator", name));
      Drop(op);
    }
    return {};
  }

  Status AdoptOperator(const std::string& name, const StoredOperator& stored,
                       StoredOperator& wanted) {
    if (wanted.key != stored.key || wanted.time != stored.time) {
      return Invalid(
          "it has the state of operator {0} by the key {1} with `time: {2}`, not {3} with `time: "
          "{4}`. "
          "Put that back, or give the operator a new name and add `dropped: [{0}]`",
          name, stored.key, stored.time, wanted.key, wanted.time);
    }
    if (wanted.partitioning != stored.partitioning) {
      return Invalid(
          "its shards have the state of operator {0} by {1}, not by {2}, so keys would look for it "
          "in the wrong shard. To move it, stop all daemons and run `tailrace rescale`. Or give "
          "the operator a new name and add `dropped: [{0}]`",
          name, Describe(stored.partitioning), Describe(wanted.partitioning));
    }
    wanted.base = stored.base;
    wanted.seeded_in = stored.seeded_in;
    result_.progress.operators[name] = stored_.progress.operators[name];
    if (stored_.progress.drained_operators.contains(name))
      result_.progress.drained_operators.insert(name);
    for (const auto& [variable_name, variable] : stored.variables) {
      const std::string full_name = fmt::format("{}.{}", name, variable_name);
      if (const auto found = wanted.variables.find(variable_name);
          found != wanted.variables.end()) {
        TRY(AdoptVariable(full_name, variable, found->second));
        continue;
      }
      TRY(CheckDropped("the state variable", full_name));
      Drop(variable.space);
      ++result_.dropped_variables[name];
    }
    return {};
  }

  Status AdoptVariable(const std::string& name, const StoredVariable& stored,
                       StoredVariable& wanted) const {
    if (wanted.kind != stored.kind || wanted.key != stored.key) {
      return Invalid(
          "it has the state variable {0} as {1}, but the handler now declares {2}. Put that back, "
          "or "
          "give the variable a new name and add `dropped: [{0}]`",
          name, Describe(stored), Describe(wanted));
    }
    wanted.space = stored.space;
    wanted.may_expire |= stored.may_expire;
    std::vector<Schema> versions;
    versions.reserve(stored.earlier.size() + 1);
    for (const std::string& earlier : stored.earlier)
      versions.push_back(TRY(StoredSchema(earlier)));
    versions.push_back(TRY(StoredSchema(stored.value)));
    TRY(EvolveSchema(name, versions, TRY(StoredSchema(wanted.value)), spec_));
    versions.pop_back();
    for (const Schema& earlier : versions) wanted.earlier.push_back(ToString(earlier));
    return {};
  }

  Status AllocateNewState() {
    for (auto& [name, op] : result_.topology.operators) {
      if (op.base == 0) {
        op.base = TRY(Allocate(StateLayout::kOwnSpaces));
        result_.new_operators.insert(name);
        result_.progress.operators[name] = {};
      }
      for (auto& entry : op.variables) {
        SpaceId& space = entry.second.space;
        if (space == 0) space = TRY(Allocate(1));
        result_.progress.state_rows[space] = stored_.progress.state_rows[space];
      }
    }
    return {};
  }

  Result<SpaceId> Allocate(SpaceId count) {
    SpaceId& next = result_.topology.next_space;
    if (next > std::numeric_limits<SpaceId>::max() - count) {
      return Invalid("it has had too many state variables in its life. Start a new checkpoint");
    }
    return std::exchange(next, next + count);
  }

  Status CheckDestinations(const std::set<std::string>& unpublished) const {
    for (const auto& [name, columns] : stored_.topology.destinations) {
      if (!unpublished.contains(name) || IsShuffle(name)) continue;
      const auto found = result_.topology.destinations.find(name);
      if (found == result_.topology.destinations.end() && !spec_.dropped.contains(name)) {
        return Invalid(
            "it has unpublished rows of the sink {0}, which the pipeline lacks. Put it back, or "
            "add "
            "`dropped: [{0}]` to give them up",
            name);
      }
      if (found != result_.topology.destinations.end() && found->second != columns &&
          !UpgradeOfStaged(columns, found->second)) {
        return Invalid(
            "it has unpublished rows of sink {} with the columns {}, which have changed. Run the "
            "earlier pipeline once more with --available-now to publish them",
            name, columns);
      }
    }
    return {};
  }

  const PipelineSpec& spec_;
  BatchMetadata stored_;
  Reconciled result_;
  ByteBuffer drops_;
};

}  // namespace

// The names are sorted, so an operator is renamed before its variables are.
void ApplyRenames(const PipelineSpec& spec, BatchMetadata& stored) {
  auto& [progress, topology] = stored;
  for (const auto& [name, old] : spec.renamed_from) {
    const size_t dot = name.find('.');
    if (dot == std::string::npos) {
      if (MoveEntry(topology.sources, old, name)) {
        MoveEntry(progress.sources, old, name);
        MoveEntry(progress.inherited_offsets, old, name);
      }
      if (!MoveEntry(topology.operators, old, name)) continue;
      MoveEntry(progress.operators, old, name);
      MoveEntry(progress.drained_operators, old, name);
    } else if (const auto op = topology.operators.find(name.substr(0, dot));
               op != topology.operators.end() && dot == name.rfind('.')) {
      MoveEntry(op->second.variables, old, name.substr(dot + 1));
    }
  }
}

void Reconciled::Reset(const std::string& op) {
  const StoredOperator& stored = topology.operators.at(op);
  ByteBuffer changes;
  for (SpaceId i = 0; i < StateLayout::kOwnSpaces; ++i) {
    const auto space = static_cast<SpaceId>(stored.base + i);
    AppendChange(ChangeKind::kDropSpace, {.space = space}, {}, {}, changes);
  }
  for (const auto& entry : stored.variables) {
    AppendChange(ChangeKind::kDropSpace, {.space = entry.second.space}, {}, {}, changes);
    progress.state_rows[entry.second.space] = 0;
  }
  drops += changes.View();
  new_operators.insert(op);
}

Result<Reconciled> Reconcile(BatchMetadata stored, Topology wanted, const PipelineSpec& spec,
                             const std::set<std::string>& unpublished,
                             const CountStillRead& count_still_read) {
  return Reconciler(std::move(stored), std::move(wanted), spec).Run(unpublished, count_still_read);
}

}  // namespace tailrace
