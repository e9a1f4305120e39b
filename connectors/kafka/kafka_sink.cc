#include "connectors/kafka/kafka_sink.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <optional>
#include <thread>

#include "common/base/log.h"
#include "common/base/outage.h"
#include "common/base/units.h"
#include "connectors/kafka/frame_sender.h"
#include "connectors/kafka/rights.h"
#include "connectors/kafka/topic_admin.h"
#include "connectors/kafka/topic_limits.h"

namespace tailrace {
namespace {

constexpr auto kAckWarningInterval = std::chrono::seconds(10);
// What librdkafka keeps beside each record.
constexpr size_t kRecordOverhead = 256;
constexpr size_t kMostBufferedBytes = 256 * kKiB;

class KafkaSink : public DirectSink {
 public:
  KafkaSink(KafkaSinkOptions options, FrameEncoder encoder)
      : options_(std::move(options)), encoder_(std::move(encoder)), limits_(options_, encoder_) {}

  Status Connect(size_t memory_bytes) override {
    TRY(encoder_.Connect());
    capacity_bytes_ = std::min(memory_bytes, 16 * kMiB);
    KafkaClient::Settings settings = ProducerSettings();
    settings.on_delivery = [this](const rd_kafka_message_t& message) { OnDelivery(message); };
    client_ = TRY(KafkaClient::Create(options_, settings));
    TRY(FindOrCreateTopic());
    TRY(limits_.Refresh(*client_));
    if (limits_.FitBatches(settings)) client_ = TRY(KafkaClient::Create(options_, settings));
    poller_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        rd_kafka_poll(client_->Handle(), 100);
        ReportDelivered();
      }
    });
    return {};
  }

  Status CheckRights() override {
    if (options_.IsRouted()) return {};
    return CheckTopicRights(*client_, options_.topic, {RD_KAFKA_ACL_OPERATION_WRITE});
  }

  std::optional<Rejection> Judge(SinkRow row) const override { return limits_.Judge(row); }
  void WakeWith(const std::function<void()>& wake) override { wake_ = wake; }
  bool IsCongested() const override { return queued_bytes_ > capacity_bytes_; }
  std::unique_ptr<SinkWriter> NewWriter() override { return std::make_unique<Writer>(*this); }

 private:
  /// Counts one writer's unacknowledged rows of one batch.
  using AckCounter = std::list<std::atomic<size_t>>::iterator;

  class Writer : public SinkWriter {
   public:
    explicit Writer(KafkaSink& sink) : sink_(sink) {}

    Status Write(SinkRow row) override {
      sink_.encoder_.Append(row, buffer_);
      ++buffered_rows_;
      return buffer_.Size() < kMostBufferedBytes ? Status() : Flush();
    }

    Status Flush() override {
      if (buffered_rows_ == 0) return {};
      if (!ack_counter_) ack_counter_ = sink_.NewAckCounter();
      **ack_counter_ += buffered_rows_;
      sink_.queued_bytes_ += (kRecordOverhead * buffered_rows_) + buffer_.Size();
      TRY(sender_.Send(*sink_.client_, sink_.options_.OneTopic(), buffer_.View(), &**ack_counter_));
      buffered_rows_ = 0;
      buffer_.Clear();
      return {};
    }

    bool Congested() const override { return sink_.IsCongested(); }

    Acknowledgement Seal() override {
      if (!ack_counter_) return {};
      const AckCounter sealed = *ack_counter_;
      ack_counter_.reset();
      return [&sink = sink_, sealed] { return sink.Await(sealed); };
    }

   private:
    KafkaSink& sink_;
    std::optional<AckCounter> ack_counter_;
    ByteBuffer buffer_;
    size_t buffered_rows_ = 0;
    FrameSender sender_;
  };

  // Brokers may create a topic as soon as a producer asks for it, and may take a while to show it.
  Status FindOrCreateTopic() {
    if (options_.IsRouted())
      return client_->ListTopics(false, kKafkaConnectTimeout).transform([](const auto&) {});
    const bool existed = TRY(TopicExists(*client_, options_.topic));
    const auto creates = options_.properties.find("allow.auto.create.topics");
    const bool may_appear = creates == options_.properties.end() || creates->second != "false";
    TRY(client_->CountPartitions(options_.topic, kKafkaConnectTimeout,
                                 may_appear ? kKafkaConnectTimeout : kSecond));
    if (!existed && may_appear) {
      log::Warn(
          "the topic '{}' did not exist, so the brokers have created it with their defaults. If "
          "its "
          "name is misspelt, correct `kafka.topic`",
          options_.topic);
    }
    return {};
  }

  AckCounter NewAckCounter() {
    const std::scoped_lock lock(mutex_);
    return ack_counters_.emplace(ack_counters_.end(), 0);
  }

  void OnDelivery(const rd_kafka_message_t& message) {
    auto* ack_counter = static_cast<std::atomic<size_t>*>(message._private);
    if (ack_counter != delivered_.ack_counter) ReportDelivered();
    refusal_.Note(message);
    delivered_.ack_counter = ack_counter;
    ++delivered_.rows;
    delivered_.bytes += kRecordOverhead + encoder_.FrameSizeOf(message);
    // One poll lasts as long as delivery reports keep coming, so report in between too.
    if (delivered_.bytes >= kMostBufferedBytes) ReportDelivered();
  }

  void ReportDelivered() {
    const auto [ack_counter, rows, bytes] = std::exchange(delivered_, {});
    if (rows == 0) return;
    const size_t before = queued_bytes_.fetch_sub(bytes);
    if (before > capacity_bytes_ && before - bytes <= capacity_bytes_) wake_();
    if (ack_counter->fetch_sub(rows) > rows) return;
    const std::scoped_lock lock(mutex_);
    acknowledged_.notify_all();
  }

  Status Await(AckCounter ack_counter) {
    std::unique_lock lock(mutex_);
    Outage outage("topic " + options_.ShownTopic());
    while (!acknowledged_.wait_for(lock, kAckWarningInterval, [&] { return *ack_counter == 0; })) {
      outage.Warn(fmt::format("no batch commits until Kafka acknowledges the rows for '{}': {}",
                              options_.ShownTopic(), client_->LastError()));
    }
    ack_counters_.erase(ack_counter);
    return refusal_.Outcome();
  }

  KafkaSinkOptions options_;
  FrameEncoder encoder_;
  TopicLimits limits_;
  size_t capacity_bytes_ = 0;
  std::function<void()> wake_;

  /// Deliveries that the poller has counted, and not yet reported to the other threads.
  struct Delivered {
    std::atomic<size_t>* ack_counter = nullptr;
    size_t rows = 0;
    size_t bytes = 0;
  };
  Delivered delivered_;
  std::atomic<size_t> queued_bytes_ = 0;
  FirstRefusal refusal_;
  std::mutex mutex_;
  std::condition_variable acknowledged_;
  std::list<std::atomic<size_t>> ack_counters_;
  std::unique_ptr<KafkaClient> client_;
  std::jthread poller_;
};

}  // namespace

Result<std::unique_ptr<DirectSink>> MakeKafkaSink(const KafkaOutput& output) {
  TRY(KafkaClient::CheckProperties(output.options, ProducerSettings()));
  if (output.options.properties.contains("transactional.id"))
    return Invalid(
        "kafka.properties: `transactional.id` needs `delivery: exactly-once`. Set that, or remove "
        "it");
  return std::make_unique<KafkaSink>(output.options, TRY(FrameEncoder::For(output)));
}

}  // namespace tailrace
