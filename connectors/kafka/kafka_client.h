#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <librdkafka/rdkafka.h>

#include "common/base/clock.h"
#include "common/base/result.h"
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

using KafkaError = KafkaPointer<rd_kafka_error_t, rd_kafka_error_destroy>;
using KafkaEvent = KafkaPointer<rd_kafka_event_t, rd_kafka_event_destroy>;
using KafkaMessage = KafkaPointer<rd_kafka_message_t, rd_kafka_message_destroy>;
using KafkaQueue = KafkaPointer<rd_kafka_queue_t, rd_kafka_queue_destroy>;

constexpr Micros kKafkaConnectTimeout = 10 * kSecond;

inline int KafkaMillis(Micros length) { return static_cast<int>(length / kMillisecond); }

PartitionList MakePartitionList(const KafkaOffsets& offsets);

struct TopicState {
  /// It changes when the topic is deleted and made again. Brokers before 2.8 give none.
  std::string id;
  int32_t partitions = 0;
};

/// By name.
using TopicStates = std::map<std::string, TopicState>;

/// One librdkafka handle, whose log goes to ours. Thread-safe.
class KafkaClient {
 public:
  using Properties = std::map<std::string, std::string>;
  using OnDelivery = std::function<void(const rd_kafka_message_t&)>;

  using OnRebalance = std::function<void(rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t*)>;

  struct Settings {
    rd_kafka_type_t type;
    /// The user's properties override these.
    Properties defaults;
    /// The guarantees rest on these, so the user's properties must not name them.
    Properties fixed;
    OnDelivery on_delivery;
    OnRebalance on_rebalance;
    /// May add interceptors.
    std::function<void(rd_kafka_conf_t*)> intercept;
  };

  /// Connects to nothing. Errors: kInvalid.
  static Status CheckProperties(const KafkaCluster& cluster, const Settings& settings);
  static Result<std::unique_ptr<KafkaClient>> Create(const KafkaCluster& cluster,
                                                     Settings settings);
  KafkaClient(const KafkaClient&) = delete;
  KafkaClient& operator=(const KafkaClient&) = delete;
  ~KafkaClient();

  rd_kafka_t* Handle() const { return handle_; }
  /// The handle lives as long as the client.
  Result<rd_kafka_topic_t*> Topic(const std::string& name);

  /// A topic counts as missing only after `patience`, since it may be just being created.
  /// Errors: kNotFound if it is missing; kInvalid if it is forbidden; kFailed if no broker answers.
  Result<int32_t> AwaitTopic(const std::string& topic, Micros timeout, Micros patience);
  /// The same for a topic that the user names, so that a missing one is kInvalid.
  Result<int32_t> CountPartitions(const std::string& topic, Micros timeout,
                                  Micros patience = 2 * kSecond);
  /// Refreshes the metadata of the topics that it holds, or of all topics, and returns their names.
  Result<std::vector<std::string>> ListTopics(bool all, Micros timeout);
  /// Asks the broker that last answered CountPartitions or ListTopics. A missing topic is left out.
  Result<TopicStates> Describe(const std::vector<std::string>& topics, Micros timeout);
  /// Looks up an offset for each partition, by a time in milliseconds or by
  /// RD_KAFKA_OFFSET_BEGINNING or _END. A time after the last record gives _END. A partition that
  /// did not answer is left out.
  KafkaOffsets QueryOffsets(const KafkaOffsets& asked, Micros timeout);
  /// The same, but it waits for a new topic's leaders, and fails unless all answer.
  Result<KafkaOffsets> QueryAllOffsets(const KafkaOffsets& asked);

  using AdminCall = std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;
  /// Makes one request of librdkafka's admin interface, and waits for its result.
  Result<KafkaEvent> SendAdminRequest(const AdminCall& call, Micros timeout, int32_t broker = -1);

  /// How many EndTxn requests have been sent, including librdkafka's own retries.
  uint64_t TransactionEndsSent() const { return transaction_ends_sent_; }
  /// The last connection or security error that librdkafka logged.
  std::string LastError();

 private:
  using Metadata = KafkaPointer<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

  KafkaClient(std::string brokers, OnDelivery on_delivery);

  static void OnLog(const rd_kafka_t* handle, int level, const char* facility, const char* text);
  static void RenewIamToken(rd_kafka_t* handle, const char* settings, void* self);
  void CountTransactionEnds(rd_kafka_conf_t* config);
  Result<Metadata> FetchMetadata(bool all, rd_kafka_topic_t* topic, Micros timeout);
  std::unexpected<Error> Unreachable(Micros timeout);

  std::string brokers_;
  std::string iam_region_;
  OnDelivery on_delivery_;
  OnRebalance on_rebalance_;
  rd_kafka_t* handle_ = nullptr;
  std::atomic<int32_t> answering_broker_ = -1;
  std::atomic<uint64_t> transaction_ends_sent_ = 0;
  std::mutex topics_mutex_;
  std::map<std::string, KafkaPointer<rd_kafka_topic_t, rd_kafka_topic_destroy>> topics_;
  std::mutex error_mutex_;
  std::string last_error_;
  /// When a security error was last logged. For a while it stays the last error, since it explains
  /// more than the broken connections that follow it.
  Micros refused_at_ = kNoTime;
};

}  // namespace tailrace
