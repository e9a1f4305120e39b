#include "connectors/kafka/marker_topic.h"

#include <array>

#include "connectors/kafka/rights.h"
#include "connectors/kafka/subscription.h"
#include "connectors/kafka/topic_admin.h"

namespace tailrace {
namespace {

constexpr int64_t kFirstOffsetsToRead = 16;

KafkaClient::Settings MarkerReaderSettings(const char* isolation) {
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"fetch.wait.max.ms", "10"}},
          .fixed = {{"isolation.level", isolation},
                    {"auto.offset.reset", "error"},
                    {"enable.auto.commit", "false"},
                    {"enable.auto.offset.store", "false"},
                    {"enable.partition.eof", "true"},
                    {"allow.auto.create.topics", "false"}}};
}

// The user's properties are meant for the producer. Those that would conflict with reading markers
// are dropped.
Result<std::unique_ptr<KafkaClient>> MakeMarkerReader(KafkaCluster cluster, const char* isolation) {
  const KafkaClient::Settings settings = MarkerReaderSettings(isolation);
  for (const auto& fixed : settings.fixed) cluster.properties.erase(fixed.first);
  cluster.properties.erase("group.id");
  return KafkaClient::Create(cluster, settings);
}

}  // namespace

Result<KafkaClient*> MarkerTopic::AdminClient() {
  if (!admin_) admin_ = TRY(MakeMarkerReader(cluster_, "read_uncommitted"));
  return admin_.get();
}

Result<bool> MarkerTopic::Exists() { return TopicExists(*TRY(AdminClient()), name_); }

Status MarkerTopic::Ensure() {
  const bool is_new = !TRY(Exists());
  if (is_new) TRY(Create(false));
  TRY(CheckPartitions());
  return is_new ? Status() : CheckIsCompacted();
}

Status MarkerTopic::CheckPartitions() {
  const int32_t partitions = TRY(AwaitOwnTopic(*admin_, name_));
  if (partitions >= shard_.count) return {};
  return Invalid(
      "the topic '{}' has {} partitions. Markers need {}, one for each shard: add partitions, or "
      "set another `kafka.marker_topic`",
      name_, partitions, shard_.count);
}

Status MarkerTopic::CheckRights() {
  if (!TRY(Exists())) return Create(true);
  return CheckTopicRights(*admin_, name_,
                          {RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_ACL_OPERATION_WRITE});
}

Status MarkerTopic::Create(bool is_trial) {
  Status created = CreateOwnTopic(*admin_, name_, shard_.count, is_trial);
  if (!FailedWith(created, ErrorKind::kInvalid)) return created;
  return Invalid(
      "cannot create the topic '{}' for the sink's markers: {}. Create it with one partition for "
      "each shard and cleanup.policy=compact, or name such a topic in `kafka.marker_topic`",
      name_, created.error().message);
}

// A client without the right to describe the topic's configuration passes.
Status MarkerTopic::CheckIsCompacted() {
  const std::string policy = TRY(DescribeTopicConfig(*admin_, name_))["cleanup.policy"];
  if (policy.empty() || policy == "compact") return {};
  return Invalid(
      "the topic '{}' has cleanup.policy={}, so its marker would expire. Set that to compact",
      name_, policy);
}

Result<std::optional<Marker>> MarkerTopic::ReadLast(ReadLimit limit) {
  KafkaClient& admin = *TRY(AdminClient());
  const TopicPartition topic_partition{name_, shard_.index};
  TRY(CheckPartitions());
  const int64_t first = TRY(admin.QueryAllOffsets({{topic_partition, RD_KAFKA_OFFSET_BEGINNING}}))
                            .at(topic_partition);
  const int64_t end =
      TRY(admin.QueryAllOffsets({{topic_partition, RD_KAFKA_OFFSET_END}})).at(topic_partition);
  return ReadLastIn(shard_.index, first, end, limit);
}

Result<std::vector<Marker>> MarkerTopic::ReadOthers() {
  if (!TRY(Exists())) return {};
  const auto partitions = TRY(AwaitOwnTopic(*admin_, name_));
  if (partitions == 1) return {};
  const TopicStates topics = {{name_, {.partitions = partitions}}};
  const KafkaOffsets firsts =
      TRY(admin_->QueryAllOffsets(OffsetQueryFor(topics, {}, RD_KAFKA_OFFSET_BEGINNING)));
  std::vector<Marker> markers;
  for (const auto& [partition, end] :
       TRY(admin_->QueryAllOffsets(OffsetQueryFor(topics, {}, RD_KAFKA_OFFSET_END)))) {
    if (partition.id == shard_.index) continue;
    if (auto marker =
            TRY(ReadLastIn(partition.id, firsts.at(partition), end, ReadLimit::kLastStableOffset)))
      markers.push_back(*std::move(marker));
  }
  return markers;
}

Status MarkerTopic::GrowFor(int shards) {
  if (!TRY(Exists()) || TRY(AwaitOwnTopic(*admin_, name_)) >= shards) return {};
  Status grown = GrowTopic(*admin_, name_, shards);
  if (!FailedWith(grown, ErrorKind::kInvalid)) return grown;
  return Invalid("cannot add partitions to the topic '{}': {}. Give it {}, one for each shard",
                 name_, grown.error().message, shards);
}

Result<std::optional<Marker>> MarkerTopic::ReadLastIn(int32_t partition, int64_t first, int64_t end,
                                                      ReadLimit limit) {
  // The marker is nearly always among the last few records, so search backwards in growing steps.
  for (int64_t from = end, span = kFirstOffsetsToRead; from > first; span *= kFirstOffsetsToRead) {
    from = std::max(first, end - span);
    if (const std::optional<std::string> text =
            TRY(ReadFrom(partition, from, limit == ReadLimit::kHighWatermark ? end : 0)))
      return TRY(DecodeMarker(fmt::format("the topic '{}'", name_), *text));
  }
  return std::nullopt;
}

Result<std::optional<std::string>> MarkerTopic::ReadFrom(int32_t partition, int64_t first,
                                                         int64_t least_end) {
  const std::unique_ptr<KafkaClient> reader = TRY(MakeMarkerReader(cluster_, "read_committed"));
  rd_kafka_topic_t* topic = TRY(reader->Topic(name_));
  rd_kafka_consume_start(topic, partition, first);
  const auto stop = [partition](rd_kafka_topic_t* started) {
    rd_kafka_consume_stop(started, partition);
  };
  const std::unique_ptr<rd_kafka_topic_t, decltype(stop)> stops_at_end(topic, stop);
  std::optional<std::string> last;
  bool is_behind_transaction = false;
  while (const KafkaMessage message{
      rd_kafka_consume(topic, partition, KafkaMillis(kKafkaConnectTimeout))}) {
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      if (message->offset >= least_end) return last;
      is_behind_transaction = true;
    } else if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return Failed("cannot read the topic '{}': {}. Check this client's rights", name_,
                    rd_kafka_message_errstr(message.get()));
    } else if (std::string_view(static_cast<const char*>(message->key), message->key_len) == key_) {
      last.reset();
      if (message->payload != nullptr)
        last.emplace(static_cast<const char*>(message->payload), message->len);
    }
  }
  return Failed("cannot read the topic '{}' to its end: {}", name_,
                is_behind_transaction ? "another producer's transaction is open there. Let it end, "
                                        "or give each sink its own `kafka.marker_topic`"
                                      : reader->LastError() + ". Check the brokers");
}

}  // namespace tailrace
