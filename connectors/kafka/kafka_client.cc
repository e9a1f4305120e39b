#include "connectors/kafka/kafka_client.h"

#include <array>
#include <span>
#include <thread>

#include <syslog.h>

#include "common/log.h"
#include "common/units.h"

namespace tailrace {
namespace {

using Config = KafkaPointer<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Reason = std::array<char, 512>;

// How long a topic that a broker is just creating may still be reported as unknown.
constexpr Micros kTopicCreationTime = 2 * kSecond;

int Millis(Micros length) { return static_cast<int>(length / kMillisecond); }

Result<Config> MakeConfig(const KafkaTopic& topic, const KafkaClient::Settings& settings) {
  KafkaClient::Properties all = settings.fixed;
  all["bootstrap.servers"] = topic.brokers;
  for (const auto& [name, value] : topic.properties) {
    if (all.emplace(name, value).second) continue;
    return Invalid("kafka.properties: Tailrace sets '{}' itself. Remove it", name);
  }
  all.emplace("client.id", "tailrace");
  all.emplace("enable.metrics.push", "false");
  all.emplace("reconnect.backoff.max.ms", "2000");

  Config config(rd_kafka_conf_new());
  // The user's come last, and so win even under another of a property's names.
  for (const KafkaClient::Properties* properties : {&settings.defaults, &std::as_const(all)}) {
    for (const auto& [name, value] : *properties) {
      Reason reason{};
      if (rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), reason.data(),
                            reason.size()) != RD_KAFKA_CONF_OK) {
        return Invalid("kafka.properties: {}. See librdkafka's CONFIGURATION.md", reason.data());
      }
    }
  }
  return config;
}

}  // namespace

PartitionList MakePartitionList(const std::string& topic, const KafkaOffsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  }
  return list;
}

KafkaClient::KafkaClient(KafkaTopic topic, OnDelivery on_delivery)
    : topic_(std::move(topic)), on_delivery_(std::move(on_delivery)) {}

Status KafkaClient::CheckProperties(const KafkaTopic& topic, const Settings& settings) {
  TRY(MakeConfig(topic, settings));
  return {};
}

Result<std::unique_ptr<KafkaClient>> KafkaClient::Create(const KafkaTopic& topic,
                                                         Settings settings) {
  Config config = TRY(MakeConfig(topic, settings));
  std::unique_ptr<KafkaClient> client(new KafkaClient(topic, std::move(settings.on_delivery)));
  rd_kafka_conf_set_opaque(config.get(), client.get());
  rd_kafka_conf_set_log_cb(config.get(), OnLog);
  if (client->on_delivery_) {
    rd_kafka_conf_set_dr_msg_cb(config.get(),
                                [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
                                  static_cast<KafkaClient*>(self)->on_delivery_(*message);
                                });
  }
  Reason reason{};
  client->handle_ = rd_kafka_new(settings.type, config.get(), reason.data(), reason.size());
  if (client->handle_ == nullptr) return Invalid("kafka.properties: {}", reason.data());
  std::ignore = config.release();  // The handle owns it now.
  client->topic_handle_ = rd_kafka_topic_new(client->handle_, topic.topic.c_str(), nullptr);
  if (client->topic_handle_ == nullptr) {
    return Invalid("cannot use the topic '{}': {}", topic.topic,
                   rd_kafka_err2str(rd_kafka_last_error()));
  }
  return client;
}

KafkaClient::~KafkaClient() {
  if (topic_handle_ != nullptr) rd_kafka_topic_destroy(topic_handle_);
  // There is no group to leave, and an orderly close waits for a broker that may be gone.
  if (handle_ != nullptr) rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void KafkaClient::OnLog(const rd_kafka_t* handle, int level, const char* facility,
                        const char* text) {
  std::string_view message = text;
  if (const size_t thread_end = message.find("]: ");
      message.starts_with("[thrd:") && thread_end != std::string_view::npos) {
    message.remove_prefix(thread_end + 3);
  }
  log::Debug("librdkafka: {} {}", facility, message);
  if (level > LOG_WARNING || std::string_view(facility) != "FAIL") return;
  auto& self = *static_cast<KafkaClient*>(rd_kafka_opaque(handle));
  const std::scoped_lock lock(self.mutex_);
  self.last_trouble_ = message.substr(0, message.rfind(" (after "));
}

std::string KafkaClient::LastTrouble() {
  const std::scoped_lock lock(mutex_);
  return last_trouble_.empty() ? "no answer" : last_trouble_;
}

Result<int32_t> KafkaClient::CountPartitions(Micros timeout) {
  const Micros give_up = SteadyNow() + std::min(timeout, kTopicCreationTime);
  while (true) {
    const rd_kafka_metadata_t* answer = nullptr;
    if (rd_kafka_metadata(handle_, 0, topic_handle_, &answer, Millis(timeout)) !=
        RD_KAFKA_RESP_ERR_NO_ERROR) {
      return Failed(
          "cannot reach Kafka at {} within {}: {}. Start the broker, or correct `kafka.brokers`",
          topic_.brokers, FormatDuration(timeout), LastTrouble());
    }
    const KafkaPointer<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
    const rd_kafka_resp_err_t error =
        metadata->topic_cnt > 0 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR && metadata->topics[0].partition_cnt > 0) {
      return metadata->topics[0].partition_cnt;
    }
    if (SteadyNow() < give_up) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    } else if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      return Invalid("the topic '{}' does not exist at {}. Create it, or correct `kafka.topic`",
                     topic_.topic, topic_.brokers);
    } else {
      return Invalid(
          "cannot use the topic '{}' at {}: {}. Check its name, and this client's rights",
          topic_.topic, topic_.brokers, rd_kafka_err2str(error));
    }
  }
}

KafkaOffsets KafkaClient::QueryOffsets(int32_t partitions, int64_t which, Micros timeout) {
  // As times, these two constants ask for the ends of the log, in one request a broker.
  KafkaOffsets asked;
  for (int32_t partition = 0; partition < partitions; ++partition) asked[partition] = which;
  const PartitionList list = MakePartitionList(topic_.topic, asked);
  rd_kafka_offsets_for_times(handle_, list.get(), Millis(timeout));
  KafkaOffsets offsets;
  for (const rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt)) {
    if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR && entry.offset >= 0)
      offsets[entry.partition] = entry.offset;
  }
  return offsets;
}

}  // namespace tailrace
