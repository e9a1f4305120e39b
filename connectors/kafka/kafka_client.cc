#include "connectors/kafka/kafka_client.h"

#include <algorithm>
#include <array>
#include <span>

#include <syslog.h>

#include "common/base/certificates.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/base/waker.h"
#include "connectors/aws/signing.h"

namespace tailrace {
namespace {

using Config = KafkaPointer<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Reason = std::array<char, 512>;

bool IsAboutSecurity(std::string_view error_text) {
  return std::ranges::any_of(std::array{"SASL", "SSL", "uthenticat", "OIDC", "token"},
                             [&](const char* word) { return error_text.contains(word); });
}

Result<Config> MakeConfig(const KafkaCluster& cluster, const KafkaClient::Settings& settings) {
  KafkaClient::Properties all = settings.fixed;
  all["bootstrap.servers"] = cluster.brokers;
  if (!cluster.iam_region.empty())
    all.insert({{"security.protocol", "SASL_SSL"}, {"sasl.mechanism", "OAUTHBEARER"}});
  for (const auto& [name, value] : cluster.properties) {
    if (all.emplace(name, value).second) continue;
    return Invalid("kafka.properties: Tailrace sets '{}' itself. Remove it", name);
  }
  all.emplace("client.id", "tailrace");
  all.emplace("enable.metrics.push", "false");
  all.emplace("reconnect.backoff.max.ms", "2000");
  const std::string authorities = SystemCertificates();
  for (const std::string use : {"ssl", "https"}) {
    if (!all.contains(use + ".ca.pem"))
      all.emplace(use + ".ca.location", authorities.empty() ? "probe" : authorities);
  }

  Config config(rd_kafka_conf_new());
  // The user's properties are set last, so they override a default even if they use an alias of its
  // name.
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

PartitionList MakePartitionList(const KafkaOffsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [topic_partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), topic_partition.topic.c_str(), topic_partition.id)
        ->offset = offset;
  }
  return list;
}

KafkaClient::KafkaClient(std::string brokers, OnDelivery on_delivery)
    : brokers_(std::move(brokers)), on_delivery_(std::move(on_delivery)) {}

Status KafkaClient::CheckProperties(const KafkaCluster& cluster, const Settings& settings) {
  TRY(MakeConfig(cluster, settings));
  // librdkafka checks how properties go together only as it makes a client. This one has no brokers
  // and no security settings, so it reaches for no server and no file.
  KafkaCluster offline{.properties = cluster.properties};
  std::erase_if(offline.properties, [](const auto& property) {
    return std::ranges::any_of(
        std::array{"sasl.", "ssl.", "https.", "security.", "plugin.", "metadata.broker.list"},
        [&](const char* prefix) { return property.first.starts_with(prefix); });
  });
  TRY(Create(offline, {settings.type, settings.defaults, settings.fixed}));
  return {};
}

Result<std::unique_ptr<KafkaClient>> KafkaClient::Create(const KafkaCluster& cluster,
                                                         Settings settings) {
  Config config = TRY(MakeConfig(cluster, settings));
  std::unique_ptr<KafkaClient> client(
      new KafkaClient(cluster.brokers, std::move(settings.on_delivery)));
  if (settings.type == RD_KAFKA_PRODUCER) client->CountTransactionEnds(config.get());
  if (settings.intercept) settings.intercept(config.get());
  rd_kafka_conf_set_opaque(config.get(), client.get());
  rd_kafka_conf_set_log_cb(config.get(), OnLog);
  if (client->on_delivery_) {
    rd_kafka_conf_set_dr_msg_cb(config.get(),
                                [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
                                  static_cast<KafkaClient*>(self)->on_delivery_(*message);
                                });
  }
  client->on_rebalance_ = std::move(settings.on_rebalance);
  if (client->on_rebalance_) {
    rd_kafka_conf_set_rebalance_cb(
        config.get(),
        [](rd_kafka_t*, rd_kafka_resp_err_t change, rd_kafka_topic_partition_list_t* partitions,
           void* self) { static_cast<KafkaClient*>(self)->on_rebalance_(change, partitions); });
  }
  client->iam_region_ = cluster.iam_region;
  if (!cluster.iam_region.empty()) {
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(config.get(), RenewIamToken);
    rd_kafka_conf_enable_sasl_queue(config.get(), 1);
  }
  Reason reason{};
  client->handle_ = rd_kafka_new(settings.type, config.get(), reason.data(), reason.size());
  if (client->handle_ == nullptr)
    return Invalid("kafka.properties: {}. Correct that property, or the file that it names",
                   reason.data());
  std::ignore = config.release();  // The handle owns it now.
  // On a thread of librdkafka's, since not every client is polled.
  if (!cluster.iam_region.empty()) {
    if (const KafkaError error{rd_kafka_sasl_background_callbacks_enable(client->handle_)})
      return Failed("cannot log in with IAM: {}", rd_kafka_error_string(error.get()));
  }
  return client;
}

// librdkafka asks again before the token expires, and ten seconds after a failure.
void KafkaClient::RenewIamToken(rd_kafka_t* handle, const char* /*settings*/, void* self) {
  const Result<MskToken> token = MakeMskToken(static_cast<KafkaClient*>(self)->iam_region_);
  Reason reason{};
  if (token && rd_kafka_oauthbearer_set_token(
                   handle, token->text.c_str(), token->expires_at / kMillisecond, "tailrace",
                   nullptr, 0, reason.data(), reason.size()) == RD_KAFKA_RESP_ERR_NO_ERROR)
    return;
  rd_kafka_oauthbearer_set_token_failure(handle,
                                         token ? reason.data() : token.error().message.c_str());
}

void KafkaClient::CountTransactionEnds(rd_kafka_conf_t* config) {
  constexpr auto kOnRequest = [](rd_kafka_t*, int, const char*, int32_t, int16_t api, int16_t,
                                 int32_t, size_t, void* self) {
    constexpr int16_t kEndTxn = 26;
    if (api == kEndTxn) ++static_cast<KafkaClient*>(self)->transaction_ends_sent_;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  rd_kafka_conf_interceptor_add_on_new(
      config, "tailrace",
      [](rd_kafka_t* handle, const rd_kafka_conf_t*, void* self, char*, size_t) {
        return rd_kafka_interceptor_add_on_request_sent(handle, "tailrace", decltype(kOnRequest)(),
                                                        self);
      },
      this);
}

Result<rd_kafka_topic_t*> KafkaClient::Topic(const std::string& name) {
  const std::scoped_lock lock(topics_mutex_);
  auto& topic = topics_[name];
  if (!topic) topic.reset(rd_kafka_topic_new(handle_, name.c_str(), nullptr));
  if (topic) return topic.get();
  return Invalid("cannot use the topic '{}': {}", name, rd_kafka_err2str(rd_kafka_last_error()));
}

KafkaClient::~KafkaClient() {
  topics_.clear();
  // The consumer is not closed here. Its owner has already left any group, and a close would wait
  // for a broker that may be gone.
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
  const bool is_refusal = IsAboutSecurity(message);
  if (level > LOG_WARNING || (std::string_view(facility) != "FAIL" && !is_refusal)) return;
  auto& self = *static_cast<KafkaClient*>(rd_kafka_opaque(handle));
  const std::scoped_lock lock(self.error_mutex_);
  if (is_refusal) self.refused_at_ = SteadyNow();
  if (is_refusal || SteadyNow() - kKafkaConnectTimeout > self.refused_at_)
    self.last_error_ = message.substr(0, message.rfind(" (after "));
}

std::string KafkaClient::LastError() {
  const std::scoped_lock lock(error_mutex_);
  return last_error_.empty() ? "no answer" : last_error_;
}

std::unexpected<Error> KafkaClient::Unreachable(Micros timeout) {
  // Some errors wait in the client's queue, and are logged only when it is polled.
  if (!on_delivery_) rd_kafka_poll(handle_, 0);
  const std::string error_text = LastError();
  return Failed(
      "cannot reach Kafka at {} within {}: {}. {}", brokers_, FormatDuration(timeout), error_text,
      IsAboutSecurity(error_text)
          ? "Check `security.protocol`, the credentials and the certificates in `kafka.properties`"
          : "Start the broker, or correct `kafka.brokers`, or `security.protocol` in "
            "`kafka.properties`");
}

Result<KafkaClient::Metadata> KafkaClient::FetchMetadata(bool all, rd_kafka_topic_t* topic,
                                                         Micros timeout) {
  const rd_kafka_metadata_t* answer = nullptr;
  if (rd_kafka_metadata(handle_, all ? 1 : 0, topic, &answer, KafkaMillis(timeout)) !=
      RD_KAFKA_RESP_ERR_NO_ERROR)
    return Unreachable(timeout);
  answering_broker_ = answer->orig_broker_id;
  return Metadata(answer);
}

Result<std::vector<std::string>> KafkaClient::ListTopics(bool all, Micros timeout) {
  const Metadata metadata = TRY(FetchMetadata(all, nullptr, timeout));
  std::vector<std::string> names;
  for (const rd_kafka_metadata_topic_t& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (topic.partition_cnt > 0) names.emplace_back(topic.topic);
  }
  return names;
}

Result<KafkaEvent> KafkaClient::SendAdminRequest(const AdminCall& call, Micros timeout,
                                                 int32_t broker) {
  const KafkaPointer<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(handle_, RD_KAFKA_ADMIN_OP_ANY));
  Reason reason{};
  rd_kafka_AdminOptions_set_request_timeout(options.get(), KafkaMillis(timeout), reason.data(),
                                            reason.size());
  if (broker >= 0)
    rd_kafka_AdminOptions_set_broker(options.get(), broker, reason.data(), reason.size());
  const KafkaQueue replies(rd_kafka_queue_new(handle_));
  call(options.get(), replies.get());
  KafkaEvent reply(rd_kafka_queue_poll(replies.get(), KafkaMillis(timeout + kSecond)));
  if (!reply || rd_kafka_event_error(reply.get()) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return Unreachable(timeout);
  return reply;
}

Result<TopicStates> KafkaClient::Describe(const std::vector<std::string>& topics, Micros timeout) {
  if (topics.empty()) return {};
  std::vector<const char*> names;
  names.reserve(topics.size());
  for (const std::string& topic : topics) names.push_back(topic.c_str());
  const KafkaPointer<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> asked(
      rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()));
  const KafkaEvent reply = TRY(SendAdminRequest(
      [&](const auto* options, auto* queue) {
        rd_kafka_DescribeTopics(handle_, asked.get(), options, queue);
      },
      timeout, answering_broker_));
  size_t count = 0;
  const auto** described = rd_kafka_DescribeTopics_result_topics(
      rd_kafka_event_DescribeTopics_result(reply.get()), &count);
  TopicStates states;
  for (const rd_kafka_TopicDescription_t* topic : std::span(described, count)) {
    size_t partitions = 0;
    rd_kafka_TopicDescription_partitions(topic, &partitions);
    if (partitions == 0) continue;
    const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
    const bool has_id = rd_kafka_Uuid_most_significant_bits(id) != 0;
    states[rd_kafka_TopicDescription_name(topic)] = {has_id ? rd_kafka_Uuid_base64str(id) : "",
                                                     static_cast<int32_t>(partitions)};
  }
  return states;
}

Result<int32_t> KafkaClient::AwaitTopic(const std::string& topic, Micros timeout, Micros patience) {
  const Micros started = SteadyNow();
  for (;; Sleep(100 * kMillisecond)) {
    const Metadata metadata = TRY(FetchMetadata(false, TRY(Topic(topic)), timeout));
    const rd_kafka_resp_err_t error =
        metadata->topic_cnt > 0 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR && metadata->topics[0].partition_cnt > 0)
      return metadata->topics[0].partition_cnt;
    const Micros waited = SteadyNow() - started;
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      if (waited < patience) continue;
      return Fail(ErrorKind::kNotFound, "the topic '{}' does not exist at {}", topic, brokers_);
    }
    if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
        error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION) {
      return Invalid(
          "cannot use the topic '{}' at {}: {}. Check its name, and this client's rights", topic,
          brokers_, rd_kafka_err2str(error));
    }
    if (waited >= std::max(timeout, patience)) {
      return Failed("the topic '{}' at {} is not ready: {}. Check the brokers", topic, brokers_,
                    rd_kafka_err2str(error));
    }
  }
}

Result<int32_t> KafkaClient::CountPartitions(const std::string& topic, Micros timeout,
                                             Micros patience) {
  Result<int32_t> count = AwaitTopic(topic, timeout, patience);
  if (!FailedWith(count, ErrorKind::kNotFound)) return count;
  return Invalid("{}. Create it, or correct `kafka.topic`", count.error().message);
}

KafkaOffsets KafkaClient::QueryOffsets(const KafkaOffsets& asked, Micros timeout) {
  if (asked.empty()) return {};
  const PartitionList list = MakePartitionList(asked);
  const bool is_whole = rd_kafka_offsets_for_times(handle_, list.get(), KafkaMillis(timeout)) ==
                        RD_KAFKA_RESP_ERR_NO_ERROR;
  KafkaOffsets offsets;
  for (const rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt)) {
    const TopicPartition topic_partition{entry.topic, entry.partition};
    // librdkafka leaves the query in an entry that no broker answered. A negative query is easy to
    // tell from an offset. A time is not, so it counts only if the whole call succeeded.
    const bool is_answer = asked.at(topic_partition) < 0 ? entry.offset >= 0 : is_whole;
    if (entry.err == RD_KAFKA_RESP_ERR_NO_ERROR && is_answer)
      offsets[topic_partition] = entry.offset;
  }
  return offsets;
}

Result<KafkaOffsets> KafkaClient::QueryAllOffsets(const KafkaOffsets& asked) {
  const Micros deadline = SteadyNow() + kKafkaConnectTimeout;
  while (true) {
    KafkaOffsets offsets = QueryOffsets(asked, kKafkaConnectTimeout);
    const auto unanswered = std::ranges::find_if(
        asked, [&](const auto& entry) { return !offsets.contains(entry.first); });
    if (unanswered == asked.end()) return offsets;
    if (SteadyNow() >= deadline) {
      return Failed(
          "partition {} of '{}' has no leader that answers: {}. Check the brokers and their "
          "advertised addresses",
          unanswered->first.id, unanswered->first.topic, LastError());
    }
    Sleep(100 * kMillisecond);
  }
}

}  // namespace tailrace
