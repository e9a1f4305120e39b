#pragma once

#include "connectors/kafka/kafka_client.h"

namespace tailrace {

Result<bool> TopicExists(KafkaClient& client, const std::string& name);

/// A compacted one, with the brokers' default replication. One that exists already is no error.
/// Errors: kInvalid, with only the brokers' reason as its message.
Status CreateOwnTopic(KafkaClient& client, const std::string& name, int partitions);

}  // namespace tailrace
