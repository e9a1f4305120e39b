#include "engine/rescale/merged_metadata.h"

#include <algorithm>
#include <ranges>

namespace tailrace {
namespace {

// A shard without partitions has no event time of its own, and says nothing about the others'.
bool HasPartitions(const BatchMetadata& shard, const std::string& source) {
  return !shard.progress.sources.at(source).partitions.empty();
}

// The slowest shard's, so that no row becomes late.
TimeBounds TimeOfSource(std::span<const BatchMetadata> old, const std::string& source) {
  TimeBounds least = kUnbounded;
  for (const BatchMetadata& shard : old) {
    if (HasPartitions(shard, source)) least = Least(least, shard.progress.sources.at(source).time);
  }
  return least == kUnbounded ? TimeBounds() : least;
}

OperatorTime TimeOfOperator(std::span<const BatchMetadata> old, const OperatorNode& op,
                            const Graph& graph) {
  std::optional<OperatorTime> least;
  for (const BatchMetadata& shard : old) {
    const auto is_read = [&](size_t source) {
      return HasPartitions(shard, graph.sources[source].spec->name);
    };
    if (std::ranges::none_of(op.timed_by, is_read)) continue;
    const OperatorTime& time = shard.progress.operators.at(op.spec->name);
    least = OperatorTime{Least(least.value_or(time).input, time.input),
                         Least(least.value_or(time).output, time.output)};
  }
  return least.value_or(old[0].progress.operators.at(op.spec->name));
}

std::vector<EarlierShards> EarlierShardsOf(std::span<const BatchMetadata> old,
                                           const std::string& source, const SourceMove& move,
                                           TimeBounds time) {
  std::vector<EarlierShards> all;
  EarlierShards these{.hashing = move.hashing_before};
  for (const BatchMetadata& shard : old) {
    const SourceProgress& progress = shard.progress.sources.at(source);
    these.late_before.push_back(HasPartitions(shard, source) ? progress.time.late_before : kNoTime);
    for (const EarlierShards& earlier : progress.earlier_shards) {
      if (!std::ranges::contains(all, earlier)) all.push_back(earlier);
    }
  }
  if (these.Latest() > time.late_before) all.push_back(std::move(these));
  return all;
}

void DealSource(std::span<const BatchMetadata> old, const SourceSpec& source,
                const SourceMove& move, const std::set<int>& shard_counts,
                std::vector<BatchMetadata>& shards) {
  if (move.was_read_whole) old = old.first(1);
  std::vector<PartitionProgress> partitions = GatherPartitions(old, source.name, false);
  const TimeBounds time = TimeOfSource(old, source.name);
  const std::vector<EarlierShards> earlier = EarlierShardsOf(old, source.name, move, time);
  const auto known =
      partitions | std::views::transform(&PartitionProgress::log) | std::ranges::to<std::set>();
  for (const PartitionProgress& partition : move.partitions) {
    if (!known.contains(partition.log)) partitions.push_back(partition);
  }
  for (BatchMetadata& shard : shards) {
    SourceProgress& progress =
        shard.progress.sources[source.name] = {.time = time, .earlier_shards = earlier};
    if (!move.number_of) progress.partitions = partitions;
  }
  if (!move.number_of) return;
  for (PartitionProgress& partition : partitions) {
    partition.resume = move.resume.value_or(partition.resume);
    const auto number = static_cast<size_t>(move.number_of(partition));
    const size_t owner = number % shards.size();
    shards[owner].progress.sources[source.name].partitions.push_back(partition);
    for (const int count : shard_counts) {
      const size_t once = number % count;
      if (once != owner && once < shards.size())
        shards[once].progress.inherited_offsets[source.name][partition.log] = partition.offset;
    }
  }
  for (BatchMetadata& shard : shards)
    shard.progress.sources[source.name].had_no_partitions = !HasPartitions(shard, source.name);
}

// A stored value names its schema by its place among the earlier ones.
Status MergeVariables(const std::string& name, const StoredOperator& other,
                      StoredOperator& merged) {
  for (auto& [variable_name, variable] : merged.variables) {
    const StoredVariable& theirs = other.variables.at(variable_name);
    variable.may_expire |= theirs.may_expire;
    if (theirs.earlier == variable.earlier) continue;
    return Invalid(
        "the shards have gone through different versions of the state variable {0}.{1}, so its "
        "values cannot be mixed. Keep the shards as they are, or give the variable a new name and "
        "add `dropped: [{0}.{1}]`",
        name, variable_name);
  }
  return {};
}

void MergeResumePoints(const Topology& other, Topology& merged) {
  for (const auto& [sink, point] : other.resumed) {
    ResumePoint& kept = merged.resumed.try_emplace(sink, point).first->second;
    kept.published_through = kNoBatch;
    for (const auto& [source, offsets] : point.marker.offsets) {
      for (const auto& [log, offset] : offsets) {
        int64_t& reached = kept.marker.offsets[source][log];
        reached = std::max(reached, offset);
      }
    }
  }
}

}  // namespace

std::vector<PartitionProgress> GatherPartitions(std::span<const BatchMetadata> old,
                                                const std::string& source, bool was_read_whole) {
  std::vector<PartitionProgress> partitions;
  for (const BatchMetadata& shard : was_read_whole ? old.first(1) : old) {
    if (const auto found = shard.progress.sources.find(source);
        found != shard.progress.sources.end())
      std::ranges::copy(found->second.partitions, std::back_inserter(partitions));
  }
  return partitions;
}

Result<std::vector<BatchMetadata>> MergeMetadata(
    std::span<const BatchMetadata> old, const Graph& graph,
    const std::map<std::string, SourceMove>& sources,
    const std::map<std::string, Partitioning>& partitionings, const std::set<int>& shard_counts) {
  BatchMetadata merged{.topology = old[0].topology};
  Topology& topology = merged.topology;
  const auto is_shuffle = [](const auto& entry) { return IsShuffle(entry.first); };
  std::erase_if(topology.sources, is_shuffle);
  std::erase_if(topology.destinations, is_shuffle);
  std::erase_if(topology.operators,
                [&](const auto& entry) { return !partitionings.contains(entry.first); });
  for (const BatchMetadata& shard : old) {
    for (auto& [name, op] : topology.operators)
      TRY(MergeVariables(name, shard.topology.operators.at(name), op));
    MergeResumePoints(shard.topology, topology);
    merged.progress.drained |= shard.progress.drained;
  }
  for (const OperatorNode& op : graph.operators) {
    const std::string& name = op.spec->name;
    if (!partitionings.contains(name)) continue;
    topology.operators.at(name).partitioning = partitionings.at(name);
    merged.progress.operators[name] = TimeOfOperator(old, op, graph);
    const auto is_drained = [&](const BatchMetadata& shard) {
      return shard.progress.drained_operators.contains(name);
    };
    if (std::ranges::all_of(old, is_drained)) merged.progress.drained_operators.insert(name);
  }
  std::vector<BatchMetadata> shards(graph.spec->shard.count, merged);
  for (const SourceSpec& source : graph.spec->sources)
    DealSource(old, source, sources.at(source.name), shard_counts, shards);
  return shards;
}

}  // namespace tailrace
