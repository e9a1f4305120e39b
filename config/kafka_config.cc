#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "common/base/log.h"
#include "common/base/redaction.h"
#include "config/parts.h"

namespace tailrace {
namespace {

constexpr const char* kHidden = "[hidden]";

bool IsSecretProperty(std::string_view name) {
  return std::ranges::any_of(std::array{"password", "passphrase", "secret", "key.pem",
                                        "jaas.config", "oauthbearer.config"},
                             [&](const char* ending) { return name.ends_with(ending); });
}

bool IsPathProperty(std::string_view name, std::string_view value) {
  return (name.ends_with(".location") || name.ends_with(".file") || name.ends_with(".keytab")) &&
         !value.empty() && value != "probe";
}

Status ParseCluster(const Section& section, KafkaCluster& cluster) {
  cluster.brokers = fmt::format("{}", fmt::join(TRY(RequireNames(section, "brokers")), ","));
  TRY(section.Optional("iam_region", &Node::Text, cluster.iam_region));
  const Node* properties = section.Find("properties");
  if (properties == nullptr) return {};
  cluster.properties = TRY(properties->TextMap());
  for (auto& [name, value] : cluster.properties) {
    if (IsSecretProperty(name)) RegisterSecret(value, kHidden);
    if (IsPathProperty(name, value)) value = properties->Resolve(value);
  }
  return {};
}

Result<std::string> ParseTopicName(const Node& node) {
  std::string name = TRY(node.Text());
  if (name.empty()) return node.Wrong("the topic's name is empty");
  if (name.find_first_of("*^$|,[ ") == std::string::npos) return name;
  return node.Wrong(
      "'{}' is no topic's name. A source takes several as a list, or a `topic_pattern`", name);
}

Status ParseOffsets(const Node& node, const std::string& topic, KafkaOffsets& offsets) {
  for (const auto& [partition, offset] : TRY(node.MapEntries())) {
    const int64_t id = ParseInteger(partition).value_or(-1);
    if (id < 0 || !std::in_range<int32_t>(id) || topic.empty())
      return offset.Wrong(
          "give offsets by partition, as in {{0: 17}}; for several topics, as in {{orders: {{0: "
          "17}}}}");
    offsets[{topic, static_cast<int32_t>(id)}] = TRY(offset.Integer(0, INT64_MAX));
  }
  return {};
}

Result<KafkaStart> ParseStart(const Node& node, const std::vector<std::string>& topics) {
  KafkaStart start;
  if (node.IsMap()) {
    const Node::Entries entries = TRY(node.MapEntries());
    if (std::ranges::none_of(entries, [](const auto& entry) { return entry.second.IsMap(); })) {
      TRY(ParseOffsets(node, topics.size() == 1 ? topics[0] : "", start.offsets));
      return start;
    }
    for (const auto& [topic, offsets] : entries) TRY(ParseOffsets(offsets, topic, start.offsets));
    return start;
  }
  if (const Result<size_t> end = node.IndexAmong({"earliest", "latest"}))
    return KafkaStart{*end == 1};
  // A bare number could be meant as an offset or as a time.
  const std::string text = TRY(node.Text());
  if (!ParseReal(text)) start.time = ParseTimestamp(text, {});
  if (start.time) return start;
  return node.Wrong(
      "'{}' is no place to start. Write earliest, latest, a time such as 2024-01-31T12:00:00Z, or "
      "offsets by partition, as in {{0: 17}}",
      text);
}

Status ParseSinkTopic(const Node& node, KafkaSinkOptions& options) {
  if (!node.IsMap()) {
    options.topic = TRY(ParseTopicName(node));
    return {};
  }
  const Section section = TRY(node.AsSection({"column", "prefix"}));
  options.topic_column = TRY(RequireNames(section, "column"))[0];
  return section.Optional("prefix", &Node::Text, options.topic);
}

Status ParseHeaders(const Node& node, KafkaSinkOptions& options) {
  if (node.IsMap()) {
    for (const auto& [name, column] : TRY(node.MapEntries()))
      options.headers.emplace_back(name, TRY(column.Text()));
    return {};
  }
  for (const std::string& column : TRY(node.Texts())) options.headers.emplace_back(column, column);
  return {};
}

}  // namespace

Result<KafkaSourceOptions> ParseKafkaSource(const Node& node) {
  const Section section = TRY(node.AsSection(
      {"brokers", "topic", "topic_pattern", "properties", "start", "tombstones", "on_data_loss",
       "on_recreated", "partitioner", "commit_to_group", "key_format", "iam_region"}));
  KafkaSourceOptions options;
  TRY(ParseCluster(section, options));
  if (section.Find("topic_pattern") != nullptr) {
    options.topic_pattern = TRY(TRY(section.OneOf({"topic", "topic_pattern"})).second.Text());
  } else {
    const Node topics = TRY(section.Require("topic"));
    for (const Node& topic : topics.Items()) options.topics.push_back(TRY(ParseTopicName(topic)));
    if (options.topics.empty()) return topics.Wrong("this is empty. Give one name, or a list");
  }
  if (const Node* start = section.Find("start"))
    options.start = TRY(ParseStart(*start, options.topics));
  TRY(section.Choice("on_data_loss", {"fail", "skip"}, options.skip_lost_data));
  TRY(section.Choice("on_recreated", {"fail", "reread"}, options.rereads_recreated));
  TRY(section.Choice("partitioner", {"murmur2", "crc32", "fnv1a", "auto", "unchecked"},
                     options.partitioner));
  TRY(section.Optional("commit_to_group", &Node::Bool, options.commits_to_group));
  TRY(section.Choice("tombstones", {"skip", "deliver"}, options.deliver_tombstones));
  return options;
}

Result<KafkaSinkOptions> ParseKafkaSink(const Node& node, const Section& sink) {
  const Section section =
      TRY(node.AsSection({"brokers", "topic", "properties", "key", "key_format", "columns",
                          "headers", "delivery", "marker_topic", "iam_region"}));
  KafkaSinkOptions options;
  TRY(ParseCluster(section, options));
  TRY(ParseSinkTopic(TRY(section.Require("topic")), options));
  TRY(section.Optional("key", &Node::Texts, options.key));
  std::erase(options.key, "");
  if (section.Find("columns") != nullptr) options.columns = TRY(RequireNames(section, "columns"));
  if (const Node* headers = section.Find("headers")) TRY(ParseHeaders(*headers, options));
  if (section.Find("delivery") != nullptr && sink.Find("delivery") != nullptr)
    return node.Wrong("`delivery` stands both here and beside `kafka`. Keep one");
  for (const Section* holder : {&section, &sink})
    TRY(holder->Choice("delivery", {"at-least-once", "exactly-once"}, options.is_exactly_once));
  if (const Node* marker_topic = section.Find("marker_topic")) {
    if (!options.is_exactly_once)
      return marker_topic->Wrong(
          "only `delivery: exactly-once` keeps markers. Set that, or remove this");
    options.marker_topic = TRY(ParseTopicName(*marker_topic));
  }
  return options;
}

}  // namespace tailrace
