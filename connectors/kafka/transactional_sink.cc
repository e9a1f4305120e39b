// Only the marker decides whether a delivery has been made. A marker is trusted only if it was read
// after this sink's producer fenced all earlier producers.

#include <array>

#include "common/base/crash_points.h"
#include "common/base/invariant.h"
#include "common/base/units.h"
#include "connectors/kafka/frame_sender.h"
#include "connectors/kafka/kafka_sink.h"
#include "connectors/kafka/marker_topic.h"
#include "connectors/kafka/rights.h"
#include "connectors/kafka/topic_admin.h"
#include "connectors/kafka/topic_limits.h"
#include "connectors/storage/staged_file.h"

namespace tailrace {
namespace {

constexpr std::string_view kStagedRecordsHeader = "tailrace kafka-records 1\n";
// Its frames start with their topic.
constexpr std::string_view kRoutedRecordsHeader = "tailrace kafka-records 2\n";
// A backlog is split into transactions of this size at most.
constexpr uint64_t kLargestTransactionBytes = 32 * kMiB;
constexpr size_t kMostUnflushedBytes = 4 * kMiB;
constexpr Micros kLimitsRefreshInterval = kMinute;
// A new cluster first has to create its log of transactions.
constexpr Micros kFencingTimeout = 30 * kSecond;

KafkaClient::Settings TransactionalSettings(const std::string& writer) {
  KafkaClient::Settings settings = ProducerSettings();
  settings.defaults["transactional.id"] = "tailrace." + writer;
  settings.defaults["linger.ms"] = "5";
  // A commit often follows the last one so closely that the broker asks for a second try.
  settings.defaults["retry.backoff.ms"] = "10";
  // The queue must have no limit. Delivered records stay in it until Flush serves their reports, so
  // a full queue would never drain.
  settings.fixed["queue.buffering.max.messages"] = "0";
  settings.fixed["queue.buffering.max.kbytes"] = "2147483647";
  return settings;
}

Micros TransactionTimeout(const KafkaClient& producer) {
  std::array<char, 16> millis{};
  size_t size = millis.size();
  rd_kafka_conf_get(rd_kafka_conf(producer.Handle()), "transaction.timeout.ms", millis.data(),
                    &size);
  return std::stoll(millis.data()) * kMillisecond;
}

class TransactionalSink : public Destination {
 public:
  TransactionalSink(KafkaSinkOptions options, FrameEncoder encoder, const std::string& writer)
      : options_(std::move(options)),
        encoder_(std::move(encoder)),
        limits_(options_, encoder_),
        markers_(options_, options_.marker_topic, writer, options_.shard),
        settings_(TransactionalSettings(writer)) {
    if (options_.shard.IsOneOfSeveral()) {
      std::string& id = options_.properties["transactional.id"];
      id = fmt::format("{}.{}", id.empty() ? settings_.defaults["transactional.id"] : id,
                       options_.shard.index);
    }
    settings_.on_delivery = std::bind_front(&FirstRefusal::Note, &refusal_);
  }

  std::string Location() const override {
    return fmt::format("the topic '{}'", options_.ShownTopic());
  }
  Micros Interval() const override { return 0; }
  uint64_t LargestDeliveryBytes() const override { return largest_bytes_; }

  Result<std::vector<Marker>> Inspect() override {
    if (!check_owner_) {
      if (!options_.IsRouted())
        TRY(TRY(markers_.AdminClient())->CountPartitions(options_.topic, kKafkaConnectTimeout));
      TRY(encoder_.Connect());
      TRY(RefreshLimits());
      if (TRY(markers_.Exists()))
        last_ = TRY(markers_.ReadLast(MarkerTopic::ReadLimit::kLastStableOffset));
    }
    return last_ ? std::vector{*last_} : std::vector<Marker>();
  }

  Result<std::vector<Marker>> InspectOtherShards() override { return markers_.ReadOthers(); }
  Status MakeRoomFor(int shards) override { return markers_.GrowFor(shards); }

  Status CheckRights() override {
    if (!options_.IsRouted()) {
      TRY(CheckTopicRights(*TRY(markers_.AdminClient()), options_.topic,
                           {RD_KAFKA_ACL_OPERATION_WRITE}));
    }
    TRY(markers_.CheckRights());
    return CheckMayUseTransactions(options_, settings_);
  }

  std::optional<Rejection> Judge(SinkRow row) const override { return limits_.Judge(row); }

  Status Fence(const OwnerCheck& check_owner) override {
    check_owner_ = check_owner;
    TRY(markers_.Ensure());
    TRY(StartProducer());
    at_start_ = last_;
    return {};
  }

  Status Create() override { return encoder_.Connect(); }

  Result<Delivery> Prepare(const RowScan& rows, const Marker& marker,
                           const Staging& staging) override {
    if (SteadyNow() - kLimitsRefreshInterval > limits_read_at_) TRY(RefreshLimits());
    Result<DeliveryFile> file =
        StageRows(staging, options_.IsRouted() ? kRoutedRecordsHeader : kStagedRecordsHeader, rows,
                  [&](SinkRow row, ByteBuffer& out) { encoder_.Append(row, out); });
    // If a row was too large, someone may raise the topic's limit before the next attempt.
    if (!file) limits_read_at_ = kNoTime;
    DeliveryFile staged = TRY(std::move(file));
    return Delivery{marker, {std::move(staged)}};
  }

  Status Apply(const Delivery& delivery, const Staging& staging) override {
    if (!producer_) TRY(StartProducer());
    if (last_ == delivery.marker) return {};
    if (last_ && last_ != at_start_ && last_->checkpoint != delivery.marker.checkpoint) {
      return Fail(ErrorKind::kFenced,
                  "a daemon with another checkpoint has taken over {}. Run one of the two",
                  Location());
    }
    // The producer that timed out has been fenced by now, and its marker is not there.
    if (delivery.files.front().staged.path == timed_out_)
      return Fail(ErrorKind::kTooLarge, "a transaction for {} has timed out", Location());
    const uint64_t ends_before = producer_->TransactionEndsSent();
    Status sent = SendTimed(delivery, staging);
    if (sent) last_ = delivery.marker;
    // After a failure or a retried EndTxn, such a request may still be in flight, and it would end
    // the next transaction early. A new producer has a new epoch, so the broker rejects that
    // request.
    if (!sent || producer_->TransactionEndsSent() > ends_before + 1) producer_.reset();
    if (FailedWith(sent, ErrorKind::kRowRefused)) {
      limits_.NoteRefusal();
      TRY(RefreshLimits());
    }
    return sent;
  }

 private:
  Status RefreshLimits() {
    limits_read_at_ = SteadyNow();
    return limits_.Refresh(*TRY(markers_.AdminClient()));
  }

  // Ownership is checked twice. The first check keeps a daemon that has lost the checkpoint from
  // fencing the new owner's producer. The second proves that no later owner has delivered anything.
  // From then on, none can deliver without fencing this producer.
  Status StartProducer() {
    Invariant(check_owner_ != nullptr, "only an owner that has called Fence starts a producer");
    TRY(check_owner_());
    limits_.FitBatches(settings_);
    std::unique_ptr<KafkaClient> producer = TRY(KafkaClient::Create(options_, settings_));
    if (!options_.IsRouted())
      TRY(producer->CountPartitions(options_.topic, kKafkaConnectTimeout, kKafkaConnectTimeout));
    TRY(AwaitOwnTopic(*producer, markers_.Name()));
    TRY(Check(rd_kafka_init_transactions(producer->Handle(), KafkaMillis(kFencingTimeout)),
              "take over the transactions"));
    CrashPoint("producer-fenced");
    TRY(check_owner_());
    last_ = TRY(markers_.ReadLast(MarkerTopic::ReadLimit::kHighWatermark));
    producer_ = std::move(producer);
    refusal_.Clear();
    return {};
  }

  // Fits the size of transactions to their timeout. Behind a quota or a slow link, a backlog that
  // kept its size would time out for ever.
  Status SendTimed(const Delivery& delivery, const Staging& staging) {
    const FileRef& staged = delivery.files.front().staged;
    const Micros timeout = TransactionTimeout(*producer_);
    const Micros start = SteadyNow();
    Status sent = SendInTransaction(delivery, staging);
    const Micros took = SteadyNow() - start;
    if (sent) {
      if (took < timeout / 2)
        largest_bytes_ = std::min(2 * largest_bytes_, kLargestTransactionBytes);
    } else if (took >= timeout) {
      largest_bytes_ = (std::min(largest_bytes_, staged.size) + 1) / 2;
      timed_out_ = staged.path;
      sent.error().message += fmt::format(
          ". The transaction, of {} bytes, outlasted `transaction.timeout.ms`, so the next takes "
          "fewer batches. If this lasts, raise that timeout or shorten `batch_interval`",
          staged.size);
    }
    return sent;
  }

  Status SendInTransaction(const Delivery& delivery, const Staging& staging) {
    TRY(Check(rd_kafka_begin_transaction(producer_->Handle()), "begin a transaction"));
    ByteBuffer marker;
    AppendFrame(markers_.Key(), EncodeMarker(delivery.marker), marker);
    Status sent =
        FrameSender(options_.shard.index).Send(*producer_, markers_.Name(), marker.View());
    for (const DeliveryFile& file : delivery.files) {
      if (sent) sent = SendStaged(file.staged, staging);
    }
    if (sent) sent = Flush();
    if (!sent) {
      // A refusal makes all later sends fail too, and is the better explanation.
      rd_kafka_poll(producer_->Handle(), 0);
      if (!FailedWith(sent, ErrorKind::kRowRefused) && !refusal_.Outcome())
        sent = refusal_.Outcome();
      // Abort now, or readers of the topic would be blocked until the next attempt.
      KafkaError(rd_kafka_abort_transaction(producer_->Handle(), KafkaMillis(kSecond))).reset();
      return sent;
    }
    CrashPoint("records-sent");
    Status committed =
        Check(rd_kafka_commit_transaction(producer_->Handle(), -1), "commit a transaction");
    if (!committed) committed.error().kind = ErrorKind::kOutcomeUnknown;
    return committed;
  }

  Status SendStaged(const FileRef& staged, const Staging& staging) {
    // The sizes in the frames are trusted, so the whole file is verified before any frame is
    // parsed.
    TRY(ReadVerified(*staging.storage, staging.root, staged,
                     [](std::string_view) { return Status(); }));
    std::string unsent;
    std::string topic = options_.ShownTopic();
    bool has_header = false;
    size_t unflushed = 0;
    TRY(ReadVerified(*staging.storage, staging.root, staged, [&](std::string_view chunk) -> Status {
      unsent += chunk;
      if (!has_header && unsent.size() < kStagedRecordsHeader.size()) return {};
      if (!std::exchange(has_header, true)) {
        if (unsent.starts_with(kRoutedRecordsHeader)) topic.clear();
        if (!topic.empty() && !unsent.starts_with(kStagedRecordsHeader))
          return Invalid("{} was staged by a newer release. Run a newer Tailrace", staged.path);
        unsent.erase(0, kStagedRecordsHeader.size());
      }
      const size_t whole = SizeOfWholeFrames(unsent);
      TRY(sender_.Send(*producer_, topic, std::string_view(unsent).substr(0, whole)));
      unsent.erase(0, whole);
      unflushed += whole;
      if (unflushed < std::min(kMostUnflushedBytes, staging.memory_bytes / 4)) return {};
      unflushed = 0;
      return Flush();
    }));
    Invariant(has_header && unsent.empty(), "a staged file ends with a whole record");
    return {};
  }

  // This needs no timeout, since records fail by themselves when the transaction times out.
  // After one refusal the others are held back until then, so it does not wait for them.
  Status Flush() {
    while (rd_kafka_flush(producer_->Handle(), KafkaMillis(100 * kMillisecond)) !=
               RD_KAFKA_RESP_ERR_NO_ERROR &&
           refusal_.Outcome()) {
    }
    Status outcome = refusal_.Outcome();
    refusal_.Clear();
    return outcome;
  }

  Status Check(rd_kafka_error_t* outcome, std::string_view action) const {
    const KafkaError error(outcome);
    if (!error) return {};
    return Failed(
        "cannot {} for {}: {}. Check the brokers, this client's rights and "
        "`transaction.timeout.ms`",
        action, Location(), rd_kafka_error_string(error.get()));
  }

  KafkaSinkOptions options_;
  FrameEncoder encoder_;
  TopicLimits limits_;
  Micros limits_read_at_ = kNoTime;
  MarkerTopic markers_;
  KafkaClient::Settings settings_;
  OwnerCheck check_owner_;
  /// The topic's latest marker. It is current for as long as `producer_` has not been fenced.
  std::optional<Marker> last_;
  std::optional<Marker> at_start_;
  FirstRefusal refusal_;
  uint64_t largest_bytes_ = kLargestTransactionBytes;
  /// The staged file of the last delivery whose transaction timed out.
  std::string timed_out_;
  FrameSender sender_;
  std::unique_ptr<KafkaClient> producer_;
};

}  // namespace

Result<std::unique_ptr<Destination>> MakeTransactionalSink(const KafkaOutput& output,
                                                           const std::string& pipeline,
                                                           const std::string& sink) {
  KafkaSinkOptions options = output.options;
  // This names the marker's key, the default marker topic and the transactional id. All three
  // outlive the process, so it is a stored format.
  const std::string writer =
      fmt::format("{}.{}.{}", pipeline, sink, options.IsRouted() ? "by-column" : options.topic);
  TRY(KafkaClient::CheckProperties(options, TransactionalSettings(writer)));
  if (options.marker_topic.empty()) options.marker_topic = "_tailrace." + writer;
  if (options.marker_topic.size() > kLongestTopicName || options.marker_topic == options.topic)
    return Invalid(
        "markers cannot go to the topic '{}'. Set `kafka.marker_topic` to a short name of its own",
        options.marker_topic);
  return std::make_unique<TransactionalSink>(std::move(options), TRY(FrameEncoder::For(output)),
                                             writer);
}

}  // namespace tailrace
