#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/kafka/subscription.h"

namespace tailrace {

/// What the brokers say at the start of a run.
struct TopicBounds {
  TopicStates topics;
  KafkaOffsets firsts;
  KafkaOffsets ends;
  /// For `start.time`, where the source has no offsets yet.
  KafkaOffsets at_time;
};

struct StartOffsets {
  /// For each partition that there is.
  std::map<TopicPartition, PartitionProgress> partitions;
  /// What was given up, as the options allow.
  std::vector<std::string> warnings;
};

/// Holds the stored offsets against what the topics have now. Nothing is skipped or read again
/// unless the options say so. Errors: kFailed for lost records; kInvalid for another topic.
Result<StartOffsets> ChooseStartOffsets(const KafkaSourceOptions& options,
                                        const Subscription& subscription, const TopicBounds& bounds,
                                        const std::vector<PartitionProgress>& stored);

}  // namespace tailrace
