#include "connectors/kafka/topic_limits.h"

#include <algorithm>
#include <bit>

#include "common/row/text_values.h"
#include "connectors/kafka/topic_admin.h"

namespace tailrace {
namespace {

// librdkafka's default for both `message.max.bytes` and `batch.size`.
constexpr int64_t kProducerDefaultBytes = 1'000'000;
// What librdkafka adds to a record's parts before it compares them with `message.max.bytes`.
constexpr size_t kProducerOverheadBytes = 36;
// In Kafka's record format 2: a batch's header, and the three one-byte fields of its first record.
constexpr size_t kBatchHeaderBytes = 61;
constexpr size_t kRecordFieldBytes = 3;
// More than any of those overheads comes to.
constexpr size_t kLargestOverheadBytes = 128;

std::string PropertyOr(const KafkaCluster& cluster, const char* name, const std::string& fallback) {
  const auto found = cluster.properties.find(name);
  return found == cluster.properties.end() ? fallback : found->second;
}

// With the zigzag varint in front that gives its length.
size_t WithLength(size_t bytes) { return bytes + (std::bit_width(bytes) / 7) + 1; }

}  // namespace

TopicLimits::TopicLimits(const KafkaSinkOptions& options, const FrameEncoder& encoder)
    : options_(options),
      encoder_(encoder),
      producer_bytes_(ParseInteger(PropertyOr(options, "message.max.bytes", ""))
                          .value_or(kProducerDefaultBytes)),
      may_shrink_(PropertyOr(options, "compression.type",
                             PropertyOr(options, "compression.codec", "none")) != "none") {}

Status TopicLimits::Refresh(KafkaClient& client) {
  if (options_.IsRouted()) return {};
  // Some services that speak Kafka's protocol lack this request.
  Result<std::map<std::string, std::string>> config = DescribeTopicConfig(client, options_.topic);
  if (!config || config->empty()) return {};
  topic_bytes_ = ParseInteger((*config)["max.message.bytes"]).value_or(INT64_MAX);
  const bool is_compacted = (*config)["cleanup.policy"].contains("compact");
  if (is_compacted && !encoder_.HasKey()) {
    return Invalid("the topic '{}' is compacted, so each record needs a key. Set `kafka.key`",
                   options_.topic);
  }
  needs_key_ = is_compacted;
  return {};
}

bool TopicLimits::FitBatches(KafkaClient::Settings& settings) const {
  settings.defaults["batch.size"] =
      std::to_string(std::min<size_t>(topic_bytes_, kProducerDefaultBytes));
  return topic_bytes_ < kProducerDefaultBytes;
}

std::optional<Rejection> TopicLimits::Judge(SinkRow row) const {
  if (needs_key_ && encoder_.IsKeyNull(row)) {
    return Rejection{
        options_.key[0],
        fmt::format("the key is null, and the topic '{}' is compacted", options_.topic)};
  }
  const size_t topic_bytes = may_shrink_ ? SIZE_MAX : topic_bytes_.load();
  if (const std::optional<size_t> most = encoder_.MostBytesOf(row);
      most && *most + kLargestOverheadBytes <= std::min(producer_bytes_, topic_bytes))
    return std::nullopt;
  return JudgeSize(row, topic_bytes);
}

[[gnu::noinline]] std::optional<Rejection> TopicLimits::JudgeSize(SinkRow row,
                                                                  size_t topic_bytes) const {
  ByteBuffer encoded;
  if (std::optional<Rejection> rejection = encoder_.Append(row, encoded)) return rejection;
  std::string_view parts = encoded.View().substr(sizeof(int32_t));
  if (options_.IsRouted()) TakePart(parts);
  const size_t value = TakePart(parts).size;
  const size_t key = TakePart(parts).size;
  size_t headers = 0;
  size_t header_parts = 0;
  for (; !parts.empty(); ++header_parts) headers += WithLength(TakePart(parts).size);

  const size_t for_producer = kProducerOverheadBytes + value + key + headers;
  const size_t header_count_bytes = WithLength(header_parts / 2) - (header_parts / 2);
  const size_t for_topic =
      kBatchHeaderBytes + WithLength(kRecordFieldBytes + WithLength(value) + WithLength(key) +
                                     header_count_bytes + headers);
  if (for_topic > topic_bytes) {
    return Rejection{"", fmt::format("its record takes {} bytes, and the topic '{}' has "
                                     "max.message.bytes={}",
                                     for_topic, options_.topic, topic_bytes)};
  }
  if (for_producer <= producer_bytes_) return std::nullopt;
  return Rejection{"", fmt::format("its record takes {} bytes, and `message.max.bytes` in "
                                   "`kafka.properties` allows {}",
                                   for_producer, producer_bytes_)};
}

}  // namespace tailrace
