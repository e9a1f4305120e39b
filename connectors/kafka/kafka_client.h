#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <librdkafka/rdkafka.h>

#include "common/clock.h"
#include "common/result.h"
#include "connectors/kafka/kafka_options.h"

namespace tailrace {

template <auto kDestroy>
struct KafkaDeleter {
  template <class T>
  void operator()(T* object) const {
    kDestroy(object);
  }
};

template <class T, auto kDestroy>
using KafkaPointer = std::unique_ptr<T, KafkaDeleter<kDestroy>>;
using PartitionList =
    KafkaPointer<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

constexpr Micros kKafkaConnectTimeout = 10 * kSecond;

/// By partition.
using KafkaOffsets = std::map<int32_t, int64_t>;

PartitionList MakePartitionList(const std::string& topic, const KafkaOffsets& offsets);

/// One librdkafka handle for one topic, whose log goes to ours. Thread-safe.
class KafkaClient {
 public:
  using Properties = std::map<std::string, std::string>;
  using OnDelivery = std::function<void(const rd_kafka_message_t&)>;

  struct Settings {
    rd_kafka_type_t type;
    /// The user's properties replace these...
    Properties defaults;
    /// ...and may not name these, on which the guarantees rest.
    Properties fixed;
    OnDelivery on_delivery;
  };

  /// Connects to nothing. Errors: kInvalid.
  static Status CheckProperties(const KafkaTopic& topic, const Settings& settings);
  static Result<std::unique_ptr<KafkaClient>> Create(const KafkaTopic& topic, Settings settings);
  KafkaClient(const KafkaClient&) = delete;
  KafkaClient& operator=(const KafkaClient&) = delete;
  ~KafkaClient();

  rd_kafka_t* Handle() const { return handle_; }
  rd_kafka_topic_t* Topic() const { return topic_handle_; }

  /// Errors: kInvalid if the topic is missing or forbidden; kFailed if no broker answers.
  Result<int32_t> CountPartitions(Micros timeout);
  /// The offset of RD_KAFKA_OFFSET_BEGINNING or _END. A partition that did not answer is left out.
  KafkaOffsets QueryOffsets(int32_t partitions, int64_t which, Micros timeout);
  /// What librdkafka last complained of.
  std::string LastTrouble();

 private:
  KafkaClient(KafkaTopic topic, OnDelivery on_delivery);

  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text);

  KafkaTopic topic_;
  OnDelivery on_delivery_;
  rd_kafka_t* handle_ = nullptr;
  rd_kafka_topic_t* topic_handle_ = nullptr;
  std::mutex mutex_;
  std::string last_trouble_;
};

}  // namespace tailrace
