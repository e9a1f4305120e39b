#include "connectors/kafka/topic_search.h"

#include <ranges>

#include "connectors/kafka/kafka_reader.h"

namespace tailrace {

Result<TopicSearch> TopicSearch::For(const KafkaSourceOptions& options) {
  TopicSearch search;
  search.subscription_ = TRY(Subscription::For(options));
  search.client_ = TRY(KafkaClient::Create(options, ConsumerSettings("tailrace", 0)));
  return search;
}

Result<std::vector<std::string>> TopicSearch::Find() const {
  rd_kafka_poll(client_->Handle(), 0);
  const TopicStates topics = TRY(subscription_.Find(*client_));
  return std::views::keys(topics) | std::ranges::to<std::vector>();
}

}  // namespace tailrace
