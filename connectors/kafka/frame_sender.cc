#include "connectors/kafka/frame_sender.h"

#include <algorithm>
#include <span>

#include "common/base/waker.h"
#include "connectors/kafka/record_frames.h"

namespace tailrace {
namespace {

// Returns true, after a pause, if the producer's queue was full. That happens only if the user has
// set a limit on it.
bool WaitIfQueueIsFull(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR__QUEUE_FULL) return false;
  Sleep(kMillisecond);
  return true;
}

// Records are produced in batches, so that they share librdkafka's locks and clock readings.
rd_kafka_resp_err_t ProduceAll(rd_kafka_topic_t* topic, int32_t partition,
                               std::span<rd_kafka_message_t> messages) {
  while (!messages.empty()) {
    const int count = static_cast<int>(messages.size());
    if (rd_kafka_produce_batch(topic, partition, RD_KAFKA_MSG_F_COPY, messages.data(), count) ==
        count)
      break;
    messages = {
        std::ranges::find_if(messages, [](const auto& message) { return message.err != 0; }),
        messages.end()};
    // Once the queue is full, librdkafka takes no later message of the batch, so retrying from here
    // keeps the order.
    if (!WaitIfQueueIsFull(messages[0].err)) return messages[0].err;
    for (rd_kafka_message_t& message : messages) message.err = RD_KAFKA_RESP_ERR_NO_ERROR;
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t ProduceWithHeaders(rd_kafka_t* producer, rd_kafka_topic_t* topic,
                                       const rd_kafka_message_t& message, std::string_view parts) {
  KafkaPointer<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(rd_kafka_headers_new(0));
  while (!parts.empty()) {
    const FramePart name = TakePart(parts);
    const FramePart value = TakePart(parts);
    rd_kafka_header_add(headers.get(), name.bytes, static_cast<ssize_t>(name.size), value.bytes,
                        static_cast<ssize_t>(value.size));
  }
  rd_kafka_resp_err_t error{};
  do {
    error = rd_kafka_producev(producer, RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_MSGFLAGS,
                              RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_VALUE, message.payload,
                              message.len, RD_KAFKA_VTYPE_KEY, message.key, message.key_len,
                              RD_KAFKA_VTYPE_OPAQUE, message._private, RD_KAFKA_VTYPE_HEADERS,
                              headers.get(), RD_KAFKA_VTYPE_END);
  } while (WaitIfQueueIsFull(error));
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
    std::ignore = headers.release();  // The message has them.
  return error;
}

}  // namespace

KafkaClient::Settings ProducerSettings() {
  // Each sink bounds the queue itself.
  return {.type = RD_KAFKA_PRODUCER,
          .defaults = {{"enable.idempotence", "true"},
                       {"partitioner", "murmur2_random"},
                       {"linger.ms", "1"},
                       {"queue.buffering.max.messages", "0"}},
          .fixed = {{"acks", "all"},
                    {"request.required.acks", "all"},
                    {"delivery.report.only.error", "false"}}};
}

std::unexpected<Error> RefusedRecord(const std::string& topic, rd_kafka_resp_err_t error) {
  const bool is_too_large = error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                            error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
  const bool is_invalid = error == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
                          error == RD_KAFKA_RESP_ERR__INVALID_DIFFERENT_RECORD;
  std::string_view remedy = "Check the brokers, the topic and this client's rights";
  if (is_too_large) {
    remedy =
        "If this lasts, set `message.max.bytes` in `kafka.properties` to the topic's "
        "max.message.bytes, so that batches fit and larger rows are named";
  } else if (is_invalid) {
    remedy =
        "A compacted topic needs keys. If this lasts, grant DescribeConfigs on the topic, so that "
        "rows without one are named";
  }
  return Fail(is_too_large || is_invalid ? ErrorKind::kRowRefused : ErrorKind::kFailed,
              "Kafka did not take a row for the topic '{}': {}. {}; the row is sent again", topic,
              rd_kafka_err2str(error), remedy);
}

void FirstRefusal::Note(const rd_kafka_message_t& report) {
  if (report.err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const std::scoped_lock lock(mutex_);
  if (outcome_) outcome_ = RefusedRecord(rd_kafka_topic_name(report.rkt), report.err);
}

Status FirstRefusal::Outcome() const {
  const std::scoped_lock lock(mutex_);
  return outcome_;
}

void FirstRefusal::Clear() {
  const std::scoped_lock lock(mutex_);
  outcome_ = {};
}

Status FrameSender::Send(KafkaClient& producer, const std::string& topic, std::string_view frames,
                         void* opaque) {
  std::string name = topic;
  rd_kafka_topic_t* handle = topic.empty() ? nullptr : TRY(producer.Topic(topic));
  const auto check = [&](rd_kafka_resp_err_t error) {
    messages_.clear();
    return error == RD_KAFKA_RESP_ERR_NO_ERROR ? Status() : RefusedRecord(name, error);
  };
  messages_.clear();
  while (!frames.empty()) {
    const FramePart frame = TakePart(frames);
    std::string_view parts(frame.bytes, frame.size);
    if (const FramePart own = topic.empty() ? TakePart(parts) : FramePart();
        own.bytes != nullptr && name != std::string_view(own.bytes, own.size)) {
      TRY(check(ProduceAll(handle, partition_, messages_)));
      handle = TRY(producer.Topic(name.assign(own.bytes, own.size)));
    }
    const FramePart value = TakePart(parts);
    const FramePart key = TakePart(parts);
    const rd_kafka_message_t message{.payload = value.bytes,
                                     .len = value.size,
                                     .key = key.bytes,
                                     .key_len = key.size,
                                     ._private = opaque};
    if (parts.empty()) {
      messages_.push_back(message);
      continue;
    }
    TRY(check(ProduceAll(handle, partition_, messages_)));
    TRY(check(ProduceWithHeaders(producer.Handle(), handle, message, parts)));
  }
  return check(ProduceAll(handle, partition_, messages_));
}

}  // namespace tailrace
