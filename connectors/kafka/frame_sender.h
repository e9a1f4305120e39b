#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/kafka/kafka_client.h"

namespace tailrace {

/// Keys are partitioned as Java's producer does it, and each record is acknowledged by all
/// replicas.
KafkaClient::Settings ProducerSettings();
/// The error for a record that Kafka did not take: kRowRefused if the record itself may be why.
std::unexpected<Error> RefusedRecord(const std::string& topic, rd_kafka_resp_err_t error);

/// The first record that a producer's reports say was not delivered. Thread-safe.
class FirstRefusal {
 public:
  void Note(const rd_kafka_message_t& report);
  /// As RefusedRecord, if there is one.
  Status Outcome() const;
  void Clear();

 private:
  mutable std::mutex mutex_;
  Status outcome_;
};

/// Hands frames to a producer, which copies them. Not thread-safe.
class FrameSender {
 public:
  FrameSender() = default;
  /// For frames without headers that all go to one partition.
  explicit FrameSender(int32_t partition) : partition_(partition) {}

  /// Each delivery report carries `opaque`. If `topic` is empty, each frame names its own.
  Status Send(KafkaClient& producer, const std::string& topic, std::string_view frames,
              void* opaque = nullptr);

 private:
  int32_t partition_ = RD_KAFKA_PARTITION_UA;
  std::vector<rd_kafka_message_t> messages_;
};

}  // namespace tailrace
