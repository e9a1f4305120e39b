#include "connectors/kafka/kafka_source.h"

#include <deque>
#include <optional>

#include "common/log.h"
#include "common/periodic.h"
#include "common/units.h"
#include "connectors/kafka/kafka_reader.h"

namespace tailrace {
namespace {

// The watcher asks for the partitions and their ends this often, and waits this long for each.
constexpr Micros kWatchInterval = kSecond;
constexpr Micros kWatchTimeout = 2 * kSecond;

// librdkafka's limit in bytes counts only payloads, and it keeps a few hundred more with each.
constexpr size_t kBytesPerQueuedRecord = kKiB;

KafkaClient::Settings ConsumerSettings(const std::string& group, size_t memory_bytes) {
  // Half for the prefetch queue, and half for the fetch that fills it.
  const size_t half = std::clamp(memory_bytes / 2, kMiB, 16 * kMiB);
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"group.id", group},
                       {"isolation.level", "read_committed"},
                       {"fetch.wait.max.ms", "100"},
                       {"fetch.queue.backoff.ms", "4"},
                       {"queued.min.messages", std::to_string(half / kBytesPerQueuedRecord)},
                       {"check.crcs", "true"},
                       {"queued.max.messages.kbytes", std::to_string(half / kKiB)},
                       {"fetch.max.bytes", std::to_string(half)}},
          .fixed = {{"auto.offset.reset", "error"},
                    {"enable.auto.commit", "false"},
                    {"enable.auto.offset.store", "false"},
                    {"enable.partition.eof", "true"},
                    {"allow.auto.create.topics", "false"}}};
}

class KafkaSource : public Source {
 public:
  KafkaSource(KafkaSourceOptions options, DecodeOptions decode, std::string group, std::string name,
              Metrics& metrics)
      : options_(std::move(options)),
        decode_(std::move(decode)),
        group_(std::move(group)),
        name_(std::move(name)),
        metrics_(metrics) {}

  std::string Identity() const override { return fmt::format("the topic '{}'", options_.topic); }

  std::string Describe(const Partition& partition, int64_t position) const override {
    return fmt::format("topic {}, partition {}, offset {}", options_.topic, partition.name,
                       position);
  }

  Status Connect() override {
    control_ = TRY(KafkaClient::Create(options_, ConsumerSettings(group_, 0)));
    TRY(control_->CountPartitions(kKafkaConnectTimeout));
    return {};
  }

  Result<std::vector<std::unique_ptr<SourceReader>>> Start(SourceStart start) override {
    start_ = std::move(start);
    inboxes_.resize(start_.readers);
    const int32_t count = TRY(control_->CountPartitions(kKafkaConnectTimeout));
    if (std::cmp_less(count, start_.partitions.size())) {
      return Recreated(fmt::format("it has {} partitions, and the checkpoint {}", count,
                                   start_.partitions.size()));
    }
    const KafkaOffsets firsts = TRY(QueryAll(count, RD_KAFKA_OFFSET_BEGINNING));
    asked_at_ = SystemNow();
    ends_ = known_ends_ = TRY(QueryAll(count, RD_KAFKA_OFFSET_END));
    for (int32_t id = 0; id < count; ++id) {
      AddPartition(id, TRY(StartOf(id, firsts.at(id), ends_.at(id))),
                   start_.bounded ? ends_.at(id) : INT64_MAX);
    }

    std::vector<std::unique_ptr<SourceReader>> readers;
    readers.reserve(start_.readers);
    const Counter tombstones =
        metrics_.GetCounter("source_tombstones", "Records without a value.", {{"source", name_}});
    for (size_t i = 0; i < start_.readers; ++i) {
      readers.push_back(std::make_unique<KafkaReader>(KafkaReader::Parts{
          options_, ConsumerSettings(group_, start_.memory_bytes / start_.readers), inboxes_[i],
          TRY(Decoder::For(decode_)), [this, i] { start_.wake(i); }, tombstones, start_.bounded}));
    }
    watcher_.emplace(kWatchInterval, [this] { Watch(); });
    return readers;
  }

  std::vector<Partition*> Partitions() override {
    const std::scoped_lock lock(mutex_);
    std::vector<Partition*> partitions;
    for (KafkaPartition& partition : partitions_) {
      partition.phase = PhaseOf(partition);
      partition.confirmed_at = asked_at_;
      partitions.push_back(&partition);
    }
    return partitions;
  }

  void OnCommitted(const std::vector<PartitionProgress>& partitions) override {
    KafkaOffsets offsets;
    const std::scoped_lock lock(mutex_);
    for (int32_t id = 0; id < std::ssize(partitions); ++id) {
      offsets[id] = partitions[id].offset;
      if (!ends_.contains(id)) continue;
      metrics_
          .GetGauge("source_lag_offsets", "From the checkpoint to the partition's end.",
                    {{"source", name_}, {"partition", partitions[id].name}})
          .Set(static_cast<double>(std::max<int64_t>(ends_.at(id) - offsets[id], 0)));
    }
    committed_ = std::move(offsets);
  }

  ~KafkaSource() override {
    watcher_.reset();
    if (!ends_.empty()) TellGroup();
  }

 private:
  // Silence alone proves nothing: only a broker's word does.
  PartitionPhase PhaseOf(const KafkaPartition& partition) const {
    const auto known = known_ends_.find(partition.id);
    if (known == known_ends_.end()) return PartitionPhase::kUnknown;
    if (partition.offset < std::min(known->second, partition.stop_at))
      return PartitionPhase::kBehind;
    const bool is_at_end = ends_.contains(partition.id) && partition.offset >= known->second;
    return is_at_end ? PartitionPhase::kCaughtUp : PartitionPhase::kUnknown;
  }

  std::unexpected<Error> Recreated(std::string_view sign) const {
    return Invalid(
        "the topic '{0}' was deleted and made again, or is on another cluster: {1}. To read it "
        "from its start, give the source a new name and add `dropped: [{2}]`",
        options_.topic, sign, name_);
  }

  // A new topic's partitions get their leaders a moment after it is listed.
  Result<KafkaOffsets> QueryAll(int32_t count, int64_t which) {
    const Micros give_up = SteadyNow() + kKafkaConnectTimeout;
    do {
      KafkaOffsets offsets = control_->QueryOffsets(count, which, kKafkaConnectTimeout);
      if (std::ssize(offsets) == count) return offsets;
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    } while (SteadyNow() < give_up);
    return Failed(
        "not every partition of '{}' has a leader that answers: {}. Check the brokers and their "
        "advertised addresses",
        options_.topic, control_->LastTrouble());
  }

  Result<PartitionProgress> StartOf(int32_t id, int64_t first, int64_t end) const {
    if (id >= std::ssize(start_.partitions)) {
      return PartitionProgress{
          .offset = options_.start_at_latest && start_.partitions.empty() ? end : first};
    }
    PartitionProgress stored = start_.partitions[id];
    if (stored.offset > end) {
      return Recreated(fmt::format("partition {} ends at offset {}, and the checkpoint is at {}",
                                   id, end, stored.offset));
    }
    if (stored.offset >= first) return stored;
    const std::string loss = fmt::format(
        "the offsets {} to {} of partition {} of '{}' were deleted before they were read",
        stored.offset, first - 1, id, options_.topic);
    if (!options_.skip_lost_data)
      return Failed("{}. To go on without them, set `kafka.on_data_loss: skip`", loss);
    log::Warn("source {}: {}", name_, loss);
    stored.offset = first;
    return stored;
  }

  void AddPartition(int32_t id, PartitionProgress progress, int64_t stop_at) {
    progress.name = std::to_string(id);
    const std::scoped_lock lock(mutex_);
    inboxes_[id % inboxes_.size()].Add(
        &partitions_.emplace_back(Partition{std::move(progress)}, id, stop_at));
  }

  void Watch() {
    const Result<int32_t> count = control_->CountPartitions(kWatchTimeout);
    if (std::exchange(is_reachable_, count.has_value()) != count.has_value()) {
      if (count) log::Info("source {}: Kafka answers again", name_);
      if (!count) log::Warn("source {}: {}. Still trying", name_, count.error().message);
    }
    KafkaOffsets ends;
    const Micros asked_at = SystemNow();
    if (count) {
      if (!start_.bounded && std::cmp_greater(*count, partitions_.size())) AddNewPartitions(*count);
      ends = control_->QueryOffsets(*count, RD_KAFKA_OFFSET_END, kWatchTimeout);
      TellGroup();
    }
    rd_kafka_poll(control_->Handle(), 0);
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, end] : ends) known_ends_[id] = end;
    ends_ = std::move(ends);
    asked_at_ = asked_at;
  }

  void AddNewPartitions(int32_t count) {
    const KafkaOffsets firsts =
        control_->QueryOffsets(count, RD_KAFKA_OFFSET_BEGINNING, kWatchTimeout);
    for (auto id = static_cast<int32_t>(partitions_.size()); firsts.contains(id); ++id) {
      log::Info("source {}: reading the new partition {}", name_, id);
      AddPartition(id, {.offset = firsts.at(id)}, INT64_MAX);
      start_.wake(id % start_.readers);
    }
  }

  void TellGroup() {
    std::unique_lock lock(mutex_);
    const KafkaOffsets offsets = committed_;
    lock.unlock();
    if (offsets == told_) return;
    // Through a queue of its own, the wait has a limit.
    const KafkaPointer<rd_kafka_queue_t, rd_kafka_queue_destroy> replies(
        rd_kafka_queue_new(control_->Handle()));
    rd_kafka_commit_queue(control_->Handle(), MakePartitionList(options_.topic, offsets).get(),
                          replies.get(), nullptr, nullptr);
    const KafkaPointer<rd_kafka_event_t, rd_kafka_event_destroy> reply(
        rd_kafka_queue_poll(replies.get(), 500));
    if (reply && rd_kafka_event_error(reply.get()) == RD_KAFKA_RESP_ERR_NO_ERROR) told_ = offsets;
  }

  KafkaSourceOptions options_;
  DecodeOptions decode_;
  std::string group_;
  std::string name_;
  Metrics& metrics_;
  SourceStart start_;
  std::unique_ptr<KafkaClient> control_;
  std::deque<PartitionInbox> inboxes_;

  std::mutex mutex_;
  /// In the order of their ids. Once running, only the watcher adds to it.
  std::deque<KafkaPartition> partitions_;
  /// Of the partitions whose leader answered the last time that it was asked.
  KafkaOffsets ends_;
  Micros asked_at_ = kNoTime;
  /// The last answer for each.
  KafkaOffsets known_ends_;
  KafkaOffsets committed_;

  KafkaOffsets told_;
  bool is_reachable_ = true;
  std::optional<Periodic> watcher_;
};

}  // namespace

Result<std::unique_ptr<Source>> MakeKafkaSource(const KafkaSourceOptions& options,
                                                DecodeOptions decode, const std::string& pipeline,
                                                const std::string& name, Metrics& metrics) {
  const std::string group = fmt::format("tailrace.{}.{}", pipeline, name);
  decode.csv.header = false;
  TRY(Decoder::For(decode));
  TRY(KafkaClient::CheckProperties(options, ConsumerSettings(group, 0)));
  return std::make_unique<KafkaSource>(options, std::move(decode), group, name, metrics);
}

}  // namespace tailrace
