#include <algorithm>
#include <array>

#include "config/parts.h"

namespace tailrace {
namespace {

constexpr int kMaxShards = 10'000;
constexpr size_t kMinShardMemoryBytes = 16 * kMiB;

void MarkSourcesOfBroadcasts(PipelineSpec& spec) {
  std::set<std::string> nodes;
  // No way through the graph is longer than this.
  for (size_t round = 0; round < spec.operators.size(); ++round) {
    for (const OperatorSpec& op : spec.operators) {
      for (const InputSpec& input : op.inputs) {
        if (!input.is_broadcast && !nodes.contains(op.name)) continue;
        for (const std::string& stream : input.streams)
          nodes.insert(stream.substr(0, stream.find('.')));
      }
    }
  }
  for (SourceSpec& source : spec.sources) source.is_read_whole = nodes.contains(source.name);
}

Status CheckCanBeSharded(const PipelineConfig& config) {
  const PipelineSpec& spec = config.spec;
  for (size_t i = 0; i < spec.sources.size(); ++i) {
    if (spec.sources[i].is_read_whole) continue;
    const auto* kafka = std::get_if<KafkaSourceOptions>(&config.sources[i].connector);
    if (config.sources[i].backfill) {
      return Invalid(
          "{}: shards cannot share a backfill. Run it to its end without `shards`. Then remove "
          "`backfill`, and run `tailrace rescale`",
          spec.sources[i].location);
    }
    if (kafka == nullptr) {
      return Invalid(
          "{}: shards share Kafka's partitions, and files have none, nor do tables. Load them into "
          "a topic",
          spec.sources[i].location);
    }
    if (spec.sources[i].partitioned_by.size() > 1 &&
        kafka->partitioner != Partitioner::kUnchecked) {
      return Invalid(
          "{}: rows can be checked against a key of one column only. Name one in `partitioned_by`, "
          "or set `kafka.partitioner: unchecked`",
          spec.sources[i].location);
    }
  }
  for (const OperatorSpec& op : spec.operators) {
    if (op.async && std::cmp_less(op.async->concurrency, spec.shard.count)) {
      return Invalid("{}: the shards share `async.concurrency`, and each needs 1. Raise it to {}",
                     op.location, spec.shard.count);
    }
  }
  return {};
}

Status ParseGroup(const Node& node, PipelineConfig& config) {
  const Section section =
      TRY(node.AsSection({"id", "topic", "timeout", "min_daemons", "max_backlog", "properties"}));
  ShardGroupOptions& group = config.group;
  TRY(section.Optional("id", &Node::Text, group.id));
  TRY(section.Optional("topic", &Node::Text, group.topic));
  TRY(section.Optional("timeout", &Node::Duration, group.timeout));
  if (group.timeout < kSecond || group.timeout > 5 * kMinute)
    return node.Wrong("`timeout` must be from 1s to 5m");
  TRY(section.Optional("max_backlog", &Node::Size, group.max_backlog_bytes));
  if (const Node* daemons = section.Find("min_daemons");
      daemons != nullptr && !config.stored_shards) {
    const auto least = static_cast<int>(TRY(daemons->Integer(1, group.shards)));
    config.shards_at_once = (group.shards + least - 1) / least;
  }
  if (const Node* properties = section.Find("properties")) {
    for (const auto& [name, value] : TRY(properties->TextMap())) group.properties[name] = value;
  }
  return {};
}

}  // namespace

Status ParseShards(const Section& root, PipelineConfig& config) {
  const Node* shards = root.Find("shards");
  ShardGroupOptions& group = config.group;
  if (shards != nullptr) group.shards = static_cast<int>(TRY(shards->Integer(1, kMaxShards)));
  group.shards = config.stored_shards.value_or(group.shards);
  const Node& blamed = shards == nullptr ? *config.document : *shards;
  config.spec.shard.count = config.shards_at_once = group.shards;
  if (group.shards > 1) {
    if (config.sources.empty()) return blamed.Wrong("there is no source to share. Remove this");
    MarkSourcesOfBroadcasts(config.spec);
    const auto& sources = config.spec.sources;
    const auto shared = std::ranges::find(sources, false, &SourceSpec::is_read_whole);
    if (shared == sources.end()) {
      return blamed.Wrong(
          "every source reaches a broadcast input, so each shard would read them all. Declare the "
          "source of the keyed rows a second time, under another name");
    }
    TRY(CheckCanBeSharded(config));
    static_cast<KafkaCluster&>(group) =
        std::get<KafkaSourceOptions>(config.sources[shared - sources.begin()].connector);
    // The source's properties are for reaching the brokers. Those about a group are for its own.
    std::erase_if(group.properties, [](const auto& property) {
      return property.first.starts_with("group.") ||
             std::ranges::contains(
                 std::array<std::string_view, 4>{"session.timeout.ms", "heartbeat.interval.ms",
                                                 "max.poll.interval.ms",
                                                 "partition.assignment.strategy"},
                 property.first);
    });
  }
  group.id = "tailrace." + config.spec.name;
  group.topic = DefaultGroupTopic(config.spec.name);
  if (const Node* settings = root.Find("group")) TRY(ParseGroup(*settings, config));
  if (config.stored_shards) {
    config.spec.memory_bytes =
        std::max(config.spec.memory_bytes, group.shards * kMinShardMemoryBytes);
  }
  if (group.shards == 1 || config.spec.memory_bytes / config.shards_at_once >= kMinShardMemoryBytes)
    return {};
  return blamed.Wrong(
      "one daemon may have to run {} shards, and each needs {}MiB. Raise `memory`, or "
      "`group.min_daemons`",
      config.shards_at_once, kMinShardMemoryBytes / kMiB);
}

std::string DefaultGroupTopic(const std::string& pipeline) {
  return fmt::format("_tailrace.{}.shards", pipeline);
}

void PipelineConfig::FitTo(const ShardLayout& layout) {
  spec.unplaced_sources = layout.unplaced_sources;
  // A topic cannot lose partitions, so each number of shards has its own.
  if (layout.rescale != kNoRescale && group.topic == DefaultGroupTopic(spec.name))
    group.topic += fmt::format("-{}", layout.shards);
}

PipelineConfig PipelineConfig::ForShard(int index) const {
  PipelineConfig config = *this;
  const Shard shard{index, spec.shard.count};
  config.spec.shard = shard;
  config.spec.workers = (spec.workers + shards_at_once - 1) / shards_at_once;
  config.spec.memory_bytes /= shards_at_once;
  for (size_t i = 0; i < sources.size(); ++i) {
    auto* kafka = std::get_if<KafkaSourceOptions>(&config.sources[i].connector);
    if (kafka == nullptr) continue;
    if (spec.sources[i].is_read_whole) {
      kafka->commits_to_group &= index == 0;
    } else {
      kafka->shard = shard;
    }
  }
  for (OperatorSpec& op : config.spec.operators) {
    // The shares add up to the whole.
    if (op.async) op.async->concurrency = (op.async->concurrency + index) / shard.count;
  }
  for (SinkConfig& sink : config.sinks) {
    if (auto* kafka = std::get_if<KafkaSinkOptions>(&sink.connector)) kafka->shard = shard;
    if (auto* file = std::get_if<FileSinkOptions>(&sink.connector)) file->shard = index;
  }
  if (index > 0) config.syncs.clear();
  return config;
}

}  // namespace tailrace
