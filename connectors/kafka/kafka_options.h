#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tailrace {

struct KafkaTopic {
  /// `host:port`, joined by commas.
  std::string brokers;
  std::string topic;
  /// For librdkafka.
  std::map<std::string, std::string> properties;
};

struct KafkaSourceOptions : KafkaTopic {
  /// Only where the checkpoint has no offsets yet.
  bool start_at_latest = false;
  /// Whether to go on when the stored offset has been deleted from the topic.
  bool skip_lost_data = false;
  /// Whether a record without a value becomes a row.
  bool deliver_tombstones = false;
};

struct KafkaSinkOptions : KafkaTopic {
  /// The column that becomes the record's key. Empty for none.
  std::string key;
};

}  // namespace tailrace
