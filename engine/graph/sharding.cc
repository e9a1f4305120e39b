#include "engine/graph/sharding.h"

#include <algorithm>
#include <array>
#include <ranges>

namespace tailrace {
namespace {

/// The indexes of the columns that a stream is partitioned by. Empty if that is unknown, so that a
/// row may be in any shard.
using Partitioning = std::vector<size_t>;

constexpr const char* kRekeying =
    "let a first pipeline write these rows to a topic with that `key` and `delivery: "
    "exactly-once`, and read that topic";

class PartitioningTrace {
 public:
  explicit PartitioningTrace(Graph& graph)
      : graph_(graph), partitioning_(graph.streams.size()), is_relied_on_(graph.streams.size()) {}

  Status Run() {
    for (const SourceNode& source : graph_.sources) {
      for (const std::string& column : source.spec->partitioned_by)
        partitioning_[source.rows].push_back(TRY(FindColumn(source.spec->schema, column)));
      partitioning_[source.late] = partitioning_[source.rows];
      for (const size_t stream : {source.rows, source.late, source.rejected})
        graph_.streams[stream].is_replicated = source.spec->is_read_whole;
    }
    for (size_t op = 0; op < graph_.operators.size(); ++op) {
      const OperatorSpec& spec = *graph_.operators[op].spec;
      if (TRY(At(spec.location, TraceReplication(op)))) continue;
      if (spec.IsKeyless()) TraceKeyless(op);
      if (!spec.IsKeyless()) TRY(At(spec.location, TraceKeyed(op)));
    }
    for (size_t op = graph_.operators.size(); op-- > 0;) PrunePreservedColumns(op);
    return {};
  }

 private:
  // Returns (stream, input) for each stream that the operator reads, broadcast ones aside.
  std::vector<std::pair<size_t, size_t>> StreamsInto(size_t op) const {
    std::vector<std::pair<size_t, size_t>> found;
    for (size_t stream = 0; stream < graph_.streams.size(); ++stream) {
      for (const InputRef reader : graph_.streams[stream].operators) {
        if (reader.op == op && !graph_.operators[op].inputs.all[reader.input].is_broadcast)
          found.emplace_back(stream, reader.input);
      }
    }
    return found;
  }

  // Returns whether the operator has all of its rows in every shard. Its output then is too.
  Result<bool> TraceReplication(size_t op) {
    std::array<const Stream*, 2> by_replication{};
    for (const auto& input : StreamsInto(op)) {
      const Stream& stream = graph_.streams[input.first];
      by_replication[stream.is_replicated ? 1 : 0] = &stream;
    }
    const auto [shared, replicated] = by_replication;
    if (replicated == nullptr) return false;
    if (shared != nullptr) {
      return Invalid(
          "each shard has all rows of '{}', whose source reaches a broadcast input, but only its "
          "share of '{}'. Declare that source a second time, under another name, and read that "
          "here",
          replicated->name, shared->name);
    }
    const OperatorNode& node = graph_.operators[op];
    for (const size_t stream : node.outputs) graph_.streams[stream].is_replicated = true;
    graph_.streams[node.failed].is_replicated = true;
    return true;
  }

  std::vector<size_t> SharedSourcesOf(size_t stream) const {
    const auto is_shared = [&](size_t source) {
      return !graph_.sources[source].spec->is_read_whole;
    };
    return graph_.streams[stream].fed_by | std::views::filter(is_shared) |
           std::ranges::to<std::vector>();
  }

  // A keyless operator's output keeps the input's partitioning if it has columns of the same names
  // and types. KeyedOperator checks at run time that the handler leaves their values unchanged.
  void TraceKeyless(size_t op) {
    OperatorNode& node = graph_.operators[op];
    const auto inputs = StreamsInto(op);
    const Partitioning& given = partitioning_[inputs[0].first];
    if (!std::ranges::all_of(
            inputs, [&](const auto& input) { return partitioning_[input.first] == given; }))
      return;
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const Schema& columns = graph_.streams[node.outputs[output]].schema;
      Partitioning kept;
      for (const size_t from : given) {
        const Field& column = node.inputs.all[0].schema[from];
        const Result<size_t> to = FindColumn(columns, column.name);
        if (to && columns[*to].type == column.type) kept.push_back(*to);
      }
      if (kept.size() < given.size()) continue;
      for (const auto [from, to] : std::views::zip(given, kept))
        node.preserved_columns.push_back({output, from, to});
      partitioning_[node.outputs[output]] = std::move(kept);
    }
  }

  // Returns the indexes, within the operator's key, of the stream's partitioning columns.
  Result<Partitioning> PartitioningInKey(size_t index, const KeyedInput& input) const {
    const Stream& stream = graph_.streams[index];
    if (partitioning_[index].empty()) {
      return Invalid(
          "with shards, a key must follow the topic's partitioning, and that of '{}' is not known. "
          "Give its source `partitioned_by`, and pass those columns on unchanged; or {}",
          stream.name, kRekeying);
    }
    Partitioning key_indexes;
    for (const size_t field : partitioning_[index]) {
      const auto found = std::ranges::find(input.key_fields, field);
      if (found == input.key_fields.end()) {
        return Invalid(
            "'{}' is partitioned by {}, which its key lacks, so one key's rows would be in several "
            "shards. Add that column to `key`; or {}",
            stream.name, stream.schema[field].name, kRekeying);
      }
      key_indexes.push_back(found - input.key_fields.begin());
    }
    return key_indexes;
  }

  Status TraceKeyed(size_t op) {
    OperatorNode& node = graph_.operators[op];
    const auto inputs = StreamsInto(op);
    node.partitioned_like = SharedSourcesOf(inputs[0].first).at(0);
    for (const auto& [stream, input] : inputs) {
      const Partitioning key_indexes = TRY(PartitioningInKey(stream, node.inputs.all[input]));
      if (!node.partition_key.empty() && key_indexes != node.partition_key) {
        return Invalid(
            "its inputs '{}' and '{}' are partitioned by different parts of its key. For one of "
            "them, {}",
            graph_.streams[inputs[0].first].name, graph_.streams[stream].name, kRekeying);
      }
      node.partition_key = key_indexes;
      is_relied_on_[stream] = true;
      for (const size_t source : SharedSourcesOf(stream))
        Copartition(node.partitioned_like, source);
    }
    for (const auto [stream, output] : std::views::zip(node.outputs, node.Declared().outputs)) {
      // A key column that the handler fills itself may hold anything.
      if (!output.like_input && output.key_columns.size() < node.inputs.key.Columns().size())
        continue;
      for (const size_t key_index : node.partition_key) {
        partitioning_[stream].push_back(
            output.like_input ? node.inputs.all[*output.like_input].key_fields[key_index]
                              : key_index);
      }
    }
    return {};
  }

  // Merges the sets of sources that are co-partitioned with `a` and with `b`.
  void Copartition(size_t a, size_t b) {
    const size_t of_a = graph_.sources[a].copartitioned_with.value_or(a);
    const size_t of_b = graph_.sources[b].copartitioned_with.value_or(b);
    for (size_t source = 0; source < graph_.sources.size(); ++source) {
      std::optional<size_t>& first = graph_.sources[source].copartitioned_with;
      if (first.value_or(source) == of_a || first.value_or(source) == of_b)
        first = std::min(of_a, of_b);
    }
  }

  // Drops the run-time check of the columns that no keyed operator downstream relies on. Call it in
  // reverse topological order.
  void PrunePreservedColumns(size_t op) {
    OperatorNode& node = graph_.operators[op];
    std::erase_if(node.preserved_columns, [&](const PreservedColumn& kept) {
      return !is_relied_on_[node.outputs[kept.output]];
    });
    if (node.preserved_columns.empty()) return;
    for (const auto& input : StreamsInto(op)) is_relied_on_[input.first] = true;
  }

  Graph& graph_;
  /// By stream.
  std::vector<Partitioning> partitioning_;
  std::vector<bool> is_relied_on_;
};

}  // namespace

Status FollowPartitioning(Graph& graph) { return PartitioningTrace(graph).Run(); }

Status CheckPartitionedAlike(const Graph& graph, std::span<const std::unique_ptr<Source>> sources) {
  for (size_t source = 0; source < sources.size(); ++source) {
    const size_t first = graph.sources[source].copartitioned_with.value_or(source);
    if (sources[source]->PartitionsInAll() == sources[first]->PartitionsInAll()) continue;
    return Invalid(
        "the sources {} and {} meet in an operator, but have {} and {} partitions, so one key's "
        "rows would be in several shards. For one of them, {}",
        graph.sources[first].spec->name, graph.sources[source].spec->name,
        sources[first]->PartitionsInAll(), sources[source]->PartitionsInAll(), kRekeying);
  }
  return {};
}

}  // namespace tailrace
