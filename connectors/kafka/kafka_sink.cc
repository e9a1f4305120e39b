#include "connectors/kafka/kafka_sink.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "common/log.h"
#include "common/units.h"
#include "connectors/formats/encoder.h"
#include "connectors/kafka/kafka_client.h"

namespace tailrace {
namespace {

constexpr auto kPatience = std::chrono::seconds(10);
// What librdkafka keeps beside each record.
constexpr size_t kRecordOverhead = 256;
constexpr size_t kMostHeldBytes = 256 * kKiB;

KafkaClient::Settings ProducerSettings() {
  // The sink bounds the queue itself, so that a worker never blocks on it.
  return {.type = RD_KAFKA_PRODUCER,
          .defaults = {{"enable.idempotence", "true"},
                       {"partitioner", "murmur2_random"},
                       {"linger.ms", "1"},
                       {"queue.buffering.max.messages", "0"}},
          .fixed = {{"acks", "all"},
                    {"request.required.acks", "all"},
                    {"delivery.report.only.error", "false"}}};
}

class KafkaSink : public DirectSink {
 public:
  KafkaSink(KafkaSinkOptions options, RecordFormat format, const Schema& schema,
            std::optional<size_t> key_field)
      : options_(std::move(options)),
        encoder_(format, schema),
        schema_(schema),
        key_field_(key_field) {}

  Status Connect(size_t memory_bytes) override {
    capacity_bytes_ = std::min(memory_bytes, 16 * kMiB);
    KafkaClient::Settings settings = ProducerSettings();
    settings.on_delivery = [this](const rd_kafka_message_t& message) { OnDelivery(message); };
    client_ = TRY(KafkaClient::Create(options_, std::move(settings)));
    TRY(client_->CountPartitions(kKafkaConnectTimeout));
    poller_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        rd_kafka_poll(client_->Handle(), 100);
        SettleDelivered();
      }
    });
    return {};
  }

  void WakeWith(const std::function<void()>& wake) override { wake_ = wake; }
  std::unique_ptr<SinkWriter> NewWriter() override { return std::make_unique<Writer>(*this); }

 private:
  /// Counts one writer's unacknowledged rows of one batch.
  using Ticket = std::list<std::atomic<size_t>>::iterator;

  class Writer : public SinkWriter {
   public:
    explicit Writer(KafkaSink& sink) : sink_(sink) {}

    Status Write(TupleView row) override {
      rd_kafka_message_t& message = messages_.emplace_back();
      const size_t start = held_.Size();
      sink_.encoder_.Append(row, held_);
      message.len = held_.Size() - start;
      if (const std::optional<size_t> key = sink_.key_field_; key && !row.IsNull(*key)) {
        AppendPlainValue(row, *key, sink_.schema_[*key].type, held_);
        message.key_len = held_.Size() - start - message.len;
        // Any address says that there is a key. Flush sets the true one.
        message.key = this;
      }
      return held_.Size() < kMostHeldBytes ? Status() : Flush();
    }

    // Handed over together, rows share librdkafka's locks and readings of the clock.
    Status Flush() override {
      if (messages_.empty()) return {};
      if (!ticket_) ticket_ = sink_.NewTicket();
      **ticket_ += messages_.size();
      sink_.queued_bytes_ += (kRecordOverhead * messages_.size()) + held_.Size();
      char* next = held_.Data();
      for (rd_kafka_message_t& message : messages_) {
        message.payload = next;
        if (message.key != nullptr) message.key = next + message.len;
        message._private = &**ticket_;
        next += message.len + message.key_len;
      }
      TRY(sink_.Send(messages_));
      messages_.clear();
      held_.Clear();
      return {};
    }

    bool Congested() const override { return sink_.queued_bytes_ > sink_.capacity_bytes_; }

    Acknowledgement Seal() override {
      if (!ticket_) return {};
      const Ticket sealed = *ticket_;
      ticket_.reset();
      return [&sink = sink_, sealed] { return sink.Await(sealed); };
    }

   private:
    KafkaSink& sink_;
    std::optional<Ticket> ticket_;
    /// Each message's value, then its key.
    ByteBuffer held_;
    std::vector<rd_kafka_message_t> messages_;
  };

  Ticket NewTicket() {
    const std::scoped_lock lock(mutex_);
    return tickets_.emplace(tickets_.end(), 0);
  }

  Status Send(std::span<rd_kafka_message_t> messages) {
    while (true) {
      const int count = static_cast<int>(messages.size());
      if (rd_kafka_produce_batch(client_->Topic(), RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                                 messages.data(), count) == count) {
        return {};
      }
      messages = {
          std::ranges::find_if(messages, [](const auto& message) { return message.err != 0; }),
          messages.end()};
      // Only the user's own queue settings can make it full. Then none after that one was taken.
      if (messages[0].err != RD_KAFKA_RESP_ERR__QUEUE_FULL) return Refused(messages[0].err);
      for (rd_kafka_message_t& message : messages) message.err = RD_KAFKA_RESP_ERR_NO_ERROR;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  void OnDelivery(const rd_kafka_message_t& message) {
    auto* ticket = static_cast<std::atomic<size_t>*>(message._private);
    if (ticket != delivered_.ticket) SettleDelivered();
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) failure_ = message.err;
    delivered_.ticket = ticket;
    ++delivered_.rows;
    delivered_.bytes += kRecordOverhead + message.key_len + message.len;
    // A poll lasts as long as reports keep coming.
    if (delivered_.bytes >= kMostHeldBytes) SettleDelivered();
  }

  void SettleDelivered() {
    const auto [ticket, rows, bytes] = std::exchange(delivered_, {});
    if (rows == 0) return;
    const size_t before = queued_bytes_.fetch_sub(bytes);
    if (before > capacity_bytes_ && before - bytes <= capacity_bytes_) wake_();
    if (ticket->fetch_sub(rows) > rows) return;
    const std::scoped_lock lock(mutex_);
    acknowledged_.notify_all();
  }

  Status Await(Ticket ticket) {
    std::unique_lock lock(mutex_);
    while (!acknowledged_.wait_for(lock, kPatience, [&] { return *ticket == 0; })) {
      log::Warn("no batch commits until Kafka acknowledges the rows for '{}': {}", options_.topic,
                client_->LastTrouble());
    }
    tickets_.erase(ticket);
    return failure_ == RD_KAFKA_RESP_ERR_NO_ERROR ? Status() : Refused(failure_);
  }

  std::unexpected<Error> Refused(rd_kafka_resp_err_t error) const {
    return Failed(
        "Kafka did not take a row for the topic '{}': {}. {}; the next run sends it again",
        options_.topic, rd_kafka_err2str(error),
        error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE
            ? "Raise `message.max.bytes` in `kafka.properties` and on the topic"
            : "Check the brokers and the topic");
  }

  KafkaSinkOptions options_;
  Encoder encoder_;
  Schema schema_;
  std::optional<size_t> key_field_;
  size_t capacity_bytes_ = 0;
  std::function<void()> wake_;

  /// What the poller has seen delivered, and not yet told the other threads.
  struct Delivered {
    std::atomic<size_t>* ticket = nullptr;
    size_t rows = 0;
    size_t bytes = 0;
  };
  Delivered delivered_;
  std::atomic<size_t> queued_bytes_ = 0;
  std::atomic<rd_kafka_resp_err_t> failure_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::mutex mutex_;
  std::condition_variable acknowledged_;
  std::list<std::atomic<size_t>> tickets_;
  std::unique_ptr<KafkaClient> client_;
  std::jthread poller_;
};

}  // namespace

Result<std::unique_ptr<DirectSink>> MakeKafkaSink(const KafkaSinkOptions& options,
                                                  RecordFormat format, const Schema& schema) {
  TRY(KafkaClient::CheckProperties(options, ProducerSettings()));
  std::optional<size_t> key_field;
  if (!options.key.empty()) key_field = TRY(At("kafka.key", FindColumn(schema, options.key)));
  return std::make_unique<KafkaSink>(options, format, schema, key_field);
}

}  // namespace tailrace
