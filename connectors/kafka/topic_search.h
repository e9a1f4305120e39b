#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/subscription.h"

namespace tailrace {

/// Lists the topics that a source's options name or match. Not thread-safe.
class TopicSearch {
 public:
  /// Errors: kInvalid.
  static Result<TopicSearch> For(const KafkaSourceOptions& options);

  /// Those that exist now. Errors: as of Subscription::Find.
  Result<std::vector<std::string>> Find() const;

 private:
  Subscription subscription_;
  std::unique_ptr<KafkaClient> client_;
};

}  // namespace tailrace
