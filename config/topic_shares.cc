// A source that fills a table for each topic stands for one source a topic, each with its own
// columns and offsets. So does the sink.

#include <algorithm>
#include <ranges>

#include "common/base/faults.h"
#include "common/base/hash.h"
#include "common/base/names.h"
#include "config/parts.h"
#include "connectors/kafka/subscription.h"

namespace tailrace {
namespace {

// Each has Kafka clients, threads and a share of the memory.
constexpr size_t kMostTopicShares = 200;

// Checkpoints and markers store these names.
std::string ShareNameOf(const std::string& part, std::string topic) {
  std::ranges::replace(topic, '.', '_');
  const std::string name = part + "-" + topic;
  return CheckName(name) ? name : name.substr(0, 60) + "-" + Checksum::Of(name).substr(0, 16);
}

class TopicSplitter {
 public:
  TopicSplitter(const LearnedInputs& learned, PipelineConfig& config)
      : learned_(learned), config_(config), spec_(config.spec) {}

  Status SplitSource(const std::string& name) {
    const auto index =
        std::ranges::find(spec_.sources, name, &SourceSpec::name) - spec_.sources.begin();
    const SourceSpec spec = spec_.sources[index];
    const SourceConfig source = config_.sources[index];
    const auto& kafka = config_.split_sources[name] =
        std::get<KafkaSourceOptions>(source.connector);
    spec_.sources.erase(spec_.sources.begin() + index);
    config_.sources.erase(config_.sources.begin() + index);
    if (source.learning) has_own_columns_.insert(name);
    for (const auto& [topic, is_late] : TRY(At(spec.location, TopicsOf(name, kafka)))) {
      if (std::ranges::contains(shares_[name], ShareNameOf(name, topic))) {
        return Invalid(
            "{}: the topic '{}' differs from another only in '.' and '_'. Leave one of them to "
            "another source",
            spec.location, topic);
      }
      topics_[name].push_back(topic);
      spec_.sources.push_back(spec);
      spec_.sources.back().name = shares_[name].emplace_back(ShareNameOf(name, topic));
      auto& own = std::get<KafkaSourceOptions>(config_.sources.emplace_back(source).connector);
      own.topics = {topic};
      own.topic_pattern.clear();
      std::erase_if(own.start.offsets,
                    [&](const auto& entry) { return entry.first.topic != own.topics[0]; });
      if (is_late) own.start = {};
    }
    return {};
  }

  Status AddSplitSink(const std::string& name, const Node& node, const std::string& source) {
    for (const auto& [topic, input] : std::views::zip(topics_[source], shares_[source])) {
      const TopicShare share{topic, input};
      TRY(AddSink(shares_[name].emplace_back(ShareNameOf(name, topic)), node, config_, &share));
      for (SinkSpec& sink : spec_.sinks) {
        if (sink.name == shares_[name].back()) sink.location += " for the topic " + topic;
      }
    }
    if (!learned_.topics.contains(source)) return {};
    for (const std::string& topic : std::views::keys(learned_.topics.at(source))) {
      if (spec_.dropped.contains(ShareNameOf(source, topic)))
        spec_.dropped.insert(ShareNameOf(name, topic));
    }
    DropIndexesWithSinks(spec_);
    return {};
  }

  // Any other part that names a split one reads all of its shares.
  Status JoinShares(const std::string& location, std::vector<std::string>& streams) const {
    for (const std::string& stream : std::exchange(streams, {})) {
      const std::string part = stream.substr(0, stream.find('.'));
      if (!shares_.contains(part)) {
        streams.push_back(stream);
        continue;
      }
      if (has_own_columns_.contains(part) && !stream.ends_with(".rejected")) {
        return Invalid(
            "{}: each topic of '{}' has its own columns, so only sinks with {{topic}} can read it. "
            "Declare the source a second time under another name",
            location, part);
      }
      for (const std::string& share : shares_.at(part))
        streams.push_back(share + stream.substr(part.size()));
    }
    return {};
  }

 private:
  // While none is known, a made-up one lets the rest of the pipeline be checked.
  Result<std::map<std::string, bool>> TopicsOf(const std::string& source,
                                               const KafkaSourceOptions& kafka) {
    const Subscription subscription = TRY(Subscription::For(kafka));
    std::map<std::string, bool> topics;
    if (learned_.topics.contains(source)) topics = learned_.topics.at(source);
    std::erase_if(topics, [&](const auto& entry) {
      return !subscription.Matches(entry.first) ||
             spec_.dropped.contains(ShareNameOf(source, entry.first));
    });
    if (topics.size() > kMostTopicShares) {
      return Invalid(
          "it has {} topics, and can fill {} tables at most. Share them among several pipelines",
          topics.size(), kMostTopicShares);
    }
    config_.is_held |= topics.empty();
    if (topics.empty()) topics["TOPIC"] = false;
    return topics;
  }

  const LearnedInputs& learned_;
  PipelineConfig& config_;
  PipelineSpec& spec_;
  /// By split source.
  std::map<std::string, std::vector<std::string>> topics_;
  /// By split source or sink: the names that it stands for.
  std::map<std::string, std::vector<std::string>> shares_;
  std::set<std::string> has_own_columns_;
};

}  // namespace

Status AddSinksByTopic(const Node& sinks, const LearnedInputs& learned, PipelineConfig& config) {
  const Node::Entries entries = TRY(sinks.MapEntries());
  std::map<std::string, std::string> source_of;
  for (const auto& [name, node] : entries) {
    if (const std::optional<std::string> source = SourceSplitBy(node, config))
      source_of[name] = *source;
  }
  TopicSplitter splitter(learned, config);
  for (const std::string& source : std::views::values(source_of) | std::ranges::to<std::set>())
    TRY(splitter.SplitSource(source));
  Faults faults;
  for (const auto& [name, node] : entries) {
    if (!faults.Add(At(node.Location(), CheckName(name)))) continue;
    faults.Add(source_of.contains(name) ? splitter.AddSplitSink(name, node, source_of[name])
                                        : AddSink(name, node, config));
  }
  for (OperatorSpec& op : config.spec.operators) {
    for (InputSpec& input : op.inputs) faults.Add(splitter.JoinShares(op.location, input.streams));
  }
  for (SinkSpec& sink : config.spec.sinks)
    faults.Add(splitter.JoinShares(sink.location, sink.inputs));
  return faults.Outcome();
}

}  // namespace tailrace
