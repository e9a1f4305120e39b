#include "engine/graph/shuffles.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "common/base/hash.h"
#include "engine/spec/shuffle_records.h"

namespace tailrace {
namespace {

size_t AppendStream(Graph& graph, Stream stream) {
  graph.streams.push_back(std::move(stream));
  return graph.streams.size() - 1;
}

void AddShuffle(InputRef reader, Graph& graph) {
  const OperatorNode& op = graph.operators[reader.op];
  const std::string name = ShuffleNameOf(op, reader.input);
  const Schema& columns = op.inputs.all[reader.input].schema;
  const size_t index = graph.shuffles.size();
  ShuffleNode shuffle{
      .reader = reader,
      .sink = graph.sinks.size(),
      .source = graph.sources.size(),
      .specs = std::make_shared<ShuffleNode::Ends>(SinkSpec{name, op.spec->location},
                                                   SourceSpec{name, op.spec->location, columns})};
  Stream received{.name = name, .schema = columns, .operators = {reader}};
  const auto is_reader = [&](InputRef other) {
    return other.op == reader.op && other.input == reader.input;
  };
  for (Stream& stream : graph.streams) {
    if (std::erase_if(stream.operators, is_reader) == 0) continue;
    stream.shuffles.push_back(index);
    received.fed_by.insert(stream.fed_by.begin(), stream.fed_by.end());
    for (const size_t source : stream.timed_by) {
      if (op.timed_by.contains(source)) shuffle.timed_by.insert(source);
    }
  }
  const size_t rows = AppendStream(graph, std::move(received));
  const size_t unread = AppendStream(graph, {});
  graph.sources.push_back({.spec = &shuffle.specs->source,
                           .rows = rows,
                           .rejected = unread,
                           .late = unread,
                           .shuffle = index});
  graph.sinks.push_back({.spec = &shuffle.specs->sink,
                         .schema = StagedShuffleColumns(),
                         .staged = StagedShuffleColumns(),
                         .rejected = unread});
  graph.shuffles.push_back(std::move(shuffle));
}

// The sources that an operator's rows come from within the shard, by whether they load first.
struct Feeders {
  std::set<size_t> first;
  std::set<size_t> others;
};

Feeders FeedersOf(size_t op, const Graph& graph, const std::vector<std::set<size_t>>& by_stream) {
  Feeders feeders;
  for (const auto [stream, sources] : std::views::zip(graph.streams, by_stream)) {
    for (const InputRef reader : stream.operators) {
      if (reader.op != op) continue;
      const bool loads_first = graph.operators[op].spec->inputs[reader.input].load_first;
      (loads_first ? feeders.first : feeders.others).insert(sources.begin(), sources.end());
    }
  }
  return feeders;
}

void MarkBypassingSinks(const std::vector<std::set<size_t>>& by_stream, Graph& graph) {
  const auto is_shuffle = [&](size_t source) { return graph.sources[source].shuffle.has_value(); };
  std::map<size_t, bool> bypasses;
  for (const auto [stream, sources] : std::views::zip(graph.streams, by_stream)) {
    // The sources of a sink's rejected rows are not known here.
    const bool is_direct = !sources.empty() && std::ranges::none_of(sources, is_shuffle);
    for (const size_t sink : stream.sinks)
      bypasses.try_emplace(sink, true).first->second &= is_direct;
  }
  for (const auto& [sink, value] : bypasses) graph.sinks[sink].bypasses_shuffles = value;
}

// An input has loaded only once its rows have come through their shuffles. Until then the other
// inputs' rows wait in theirs. Returns the sources that each stream's rows come from in the shard.
std::vector<std::set<size_t>> OrderLoading(Graph& graph) {
  std::vector<std::set<size_t>> by_stream(graph.streams.size());
  for (size_t source = 0; source < graph.sources.size(); ++source) {
    const SourceNode& node = graph.sources[source];
    for (const size_t stream : {node.rows, node.rejected, node.late}) by_stream[stream] = {source};
  }
  for (size_t op = 0; op < graph.operators.size(); ++op) {
    auto [first, all] = FeedersOf(op, graph, by_stream);
    for (const size_t source : all)
      graph.sources[source].waits_for.insert(first.begin(), first.end());
    all.merge(first);
    for (const size_t stream : graph.operators[op].outputs) by_stream[stream] = all;
    by_stream[graph.operators[op].failed] = all;
  }
  for (const auto [stream, sources] : std::views::zip(graph.streams, by_stream)) {
    for (const size_t shuffle : stream.shuffles)
      graph.shuffles[shuffle].follows.insert(sources.begin(), sources.end());
  }
  return by_stream;
}

}  // namespace

std::string ShuffleNameOf(const OperatorNode& node, size_t input) {
  const std::vector<InputSpec>& inputs = node.spec->inputs;
  const bool is_alone = std::ranges::count(inputs, false, &InputSpec::is_broadcast) == 1;
  return fmt::format("{}{}{}", node.spec->name, is_alone ? "" : "." + inputs[input].name,
                     kShuffleEnding);
}

void AddShuffles(std::span<const InputRef> readers, Graph& graph) {
  for (const InputRef reader : readers) AddShuffle(reader, graph);
  MarkBypassingSinks(OrderLoading(graph), graph);
}

ShuffledKeys::ShuffledKeys(const KeyCodec& key, const Partitioning& partitioning, int shards)
    : key_(key), columns_(partitioning.key_columns), shards_(shards) {
  if (std::ranges::equal(columns_, std::views::iota(size_t{0}, key.Columns().size()))) return;
  Schema part;
  for (const size_t column : columns_) part.push_back(key.Columns().at(column));
  part_ = KeyCodec::For(std::move(part)).value();
}

int ShuffledKeys::ShardOf(std::string_view key) const {
  if (!part_) return tailrace::ShardOf(Hash(key), shards_);
  thread_local TupleWriter columns;
  thread_local ByteBuffer encoded;
  encoded.Clear();
  part_->Encode(key_.Decode(key, columns), columns_, encoded);
  return tailrace::ShardOf(Hash(encoded.View()), shards_);
}

}  // namespace tailrace
