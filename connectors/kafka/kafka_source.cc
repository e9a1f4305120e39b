#include "connectors/kafka/kafka_source.h"

#include <deque>
#include <optional>
#include <ranges>

#include "common/base/invariant.h"
#include "common/base/log.h"
#include "common/base/periodic.h"
#include "common/base/redaction.h"
#include "common/base/units.h"
#include "connectors/kafka/end_offsets.h"
#include "connectors/kafka/group_offsets.h"
#include "connectors/kafka/kafka_reader.h"
#include "connectors/kafka/rights.h"
#include "connectors/kafka/schema_registry.h"
#include "connectors/kafka/start_offsets.h"
#include "connectors/kafka/topic_changes.h"
#include "connectors/kafka/truncation.h"

namespace tailrace {
namespace {

// The topics' partitions and end offsets are refreshed this often, with this timeout for each
// request.
constexpr Micros kMetadataRefreshInterval = kSecond;
constexpr Micros kMetadataTimeout = 2 * kSecond;
// Listing all of a cluster's topics is expensive, so a pattern is matched anew only once in this
// many refreshes.
constexpr int kRefreshesPerTopicSearch = 5;

// A header may name a record's schema.
bool NeedsMetadata(const DecodeOptions& decode) {
  return decode.schemas || decode.key_schemas ||
         std::ranges::any_of(decode.columns, [](const ColumnOptions& column) {
           return column.from >= RecordPart::kHeaders && column.from <= RecordPart::kPartition;
         });
}

// A client that sees past open transactions, and commits to the group, which it never joins. As it
// closes, it waits for a commit for as long as its session's timeout, so that is short.
Result<std::unique_ptr<KafkaClient>> MakeMonitor(KafkaCluster cluster, const std::string& group) {
  cluster.properties.erase("group.remote.assignor");
  cluster.properties["isolation.level"] = "read_uncommitted";
  cluster.properties["group.protocol"] = "classic";
  cluster.properties["session.timeout.ms"] = "500";
  return KafkaClient::Create(cluster, ConsumerSettings(group, 0));
}

class KafkaSource : public Source {
 public:
  KafkaSource(KafkaSourceOptions options, Subscription subscription, DecodeOptions decode,
              std::string group, std::string name, Metrics& metrics,
              std::optional<Placement> placement)
      : options_(std::move(options)),
        subscription_(std::move(subscription)),
        decode_(std::move(decode)),
        group_(std::move(group)),
        name_(std::move(name)),
        metrics_(metrics),
        placement_(std::move(placement)),
        vote_(placement_ ? placement_->vote.get() : nullptr),
        group_offsets_(name_, group_) {
    std::erase_if(options_.start.offsets,
                  [&](const auto& entry) { return !options_.shard.Reads(entry.first.id); });
  }

  Status PrepareDecoding() {
    const auto wake = [this] { WakeReaders(); };
    const std::string owner = "source " + name_;
    decode_.schemas = TRY(MakeWriterSchemas(decode_.registry, decode_.format, false, owner, wake));
    decode_.key_schemas =
        TRY(MakeWriterSchemas(decode_.key_registry, decode_.key_format, true, owner, wake));
    TRY(Decoder::For(decode_));
    return {};
  }

  std::string Identity() const override { return subscription_.Identity(); }

  size_t CountStillRead(const std::vector<PartitionProgress>& stored) const override {
    return std::ranges::count_if(stored, [&](const PartitionProgress& progress) {
      const LogName name = LogName::Parse(progress.log);
      const auto* topic = progress.log.empty() ? nullptr : name.FindIn(topics_);
      return topic != nullptr && !name.IsOlderThan(topic->second);
    });
  }

  std::string Describe(const Partition& partition, int64_t position) const override {
    // A row that has come through a shuffle points to no KafkaPartition.
    const TopicPartition topic_partition = LogName::Parse(partition.log).topic_partition;
    return fmt::format("topic {}, partition {}, offset {}", topic_partition.topic,
                       topic_partition.id, position);
  }

  Status Connect() override {
    admin_ = TRY(KafkaClient::Create(options_, ConsumerSettings(group_, 0)));
    monitor_ = TRY(MakeMonitor(options_, group_));
    topics_ = TRY(subscription_.Find(*admin_));
    if (placement_) {
      partition_count_ = topics_.begin()->second.partitions;
      changes_.RequirePartitions(partition_count_);
    }
    return changes_.CheckPartitionCounts(topics_);
  }

  Status CheckRights() override {
    for (const auto& topic : topics_)
      TRY(CheckTopicRights(*admin_, topic.first, {RD_KAFKA_ACL_OPERATION_READ}));
    Status may_commit = options_.commits_to_group ? CheckMayUseGroup(*admin_, group_) : Status();
    if (!FailedWith(may_commit, ErrorKind::kInvalid)) return may_commit;
    return Invalid("{} for lag monitors, or set `kafka.commit_to_group: false`",
                   may_commit.error().message);
  }

  int PartitionsInAll() const override { return partition_count_; }
  int32_t NumberOf(const Partition& partition) const override {
    return static_cast<const KafkaPartition&>(partition).topic_partition.id;
  }
  int32_t NumberOf(TupleView row, size_t field, const Type& type,
                   const KeyHashing& hashing) const override {
    ByteBuffer text;
    return PartitionBy(hashing.partitioner, RecordKeyOf(row, field, type, text),
                       hashing.partitions);
  }

  Result<std::vector<std::unique_ptr<SourceReader>>> Start(SourceStart start) override {
    start_ = std::move(start);
    if (std::ranges::contains(start_.partitions, kTablePartition, &PartitionProgress::name)) {
      return Invalid(
          "its backfill has not ended, and the table's other rows would be lost. Put `backfill` "
          "back, and run the pipeline until the log says that it has ended");
    }
    if (start_.had_no_partitions) options_.start = {};
    inboxes_.resize(start_.readers);
    const TopicBounds bounds = TRY(FindBounds());
    TRY(changes_.CheckPartitionCounts(bounds.topics));
    for (const PartitionProgress& stored : start_.partitions) {
      if (vote_ != nullptr) vote_->Restore(stored.resume);
    }
    if (vote_ != nullptr) TRY(vote_->CheckChosen());
    const StartOffsets chosen =
        TRY(ChooseStartOffsets(options_, subscription_, bounds, start_.partitions));
    for (const std::string& warning : chosen.warnings) log::Warn("source {}: {}", name_, warning);
    topics_ = bounds.topics;
    ends_.Update(bounds.ends, bounds.high_watermarks, bounds.queried_at);
    for (const auto& [topic_partition, progress] : chosen.partitions) {
      AddPartition(topic_partition, progress,
                   start_.bounded ? bounds.ends.at(topic_partition) : INT64_MAX);
      progress_.total += std::max<int64_t>(bounds.ends.at(topic_partition) - progress.offset, 0);
    }
    ReportReachable();

    std::vector<std::unique_ptr<SourceReader>> readers;
    readers.reserve(start_.readers);
    const Counter tombstones =
        metrics_.GetCounter("source_tombstones", "Records without a value.", {{"source", name_}});
    const Histogram delay = metrics_.GetHistogram(
        "source_delay", "From a record's Kafka timestamp to its being read.", {{"source", name_}});
    for (size_t i = 0; i < start_.readers; ++i) {
      std::unique_ptr<Decoder> decoder = TRY(Decoder::For(decode_));
      readers.push_back(std::make_unique<KafkaReader>(KafkaReader::Parts{
          options_, group_, start_.memory_bytes / start_.readers, inboxes_[i], std::move(decoder),
          [this, i] { start_.wake(i); }, tombstones, delay, progress_, start_.bounded,
          NeedsMetadata(decode_), placement_ && vote_ != nullptr ? &*placement_ : nullptr,
          partition_count_}));
    }
    refresher_.emplace(kMetadataRefreshInterval, [this] { RefreshMetadata(); });
    return readers;
  }

  std::vector<Partition*> Partitions() override {
    const std::scoped_lock lock(mutex_);
    std::vector<Partition*> partitions;
    for (KafkaPartition& partition : partitions_) {
      partition.phase = ends_.PhaseOf(partition);
      partition.confirmed_at = ends_.QueriedAt();
      partitions.push_back(&partition);
    }
    if (vote_ != nullptr && !partitions_.empty()) partitions_[0].resume = vote_->Save();
    return partitions;
  }

  // If a topic is recreated, librdkafka silently goes on in the new one from the old offset. So the
  // topic ids are checked before new offsets are committed.
  Status Confirm(const std::vector<PartitionProgress>& partitions) override {
    std::unique_lock lock(mutex_);
    if (!changes_.Outcome() || !is_reachable_ || OffsetsOf(partitions) == committed_)
      return changes_.Outcome();
    const auto names = std::views::keys(topics_) | std::ranges::to<std::vector>();
    lock.unlock();
    const Result<TopicStates> now = admin_->Describe(names, kMetadataTimeout);
    lock.lock();
    if (now) changes_.DetectRecreation(topics_, *now);
    return changes_.Outcome();
  }

  void OnCommitted(const std::vector<PartitionProgress>& partitions) override {
    const std::scoped_lock lock(mutex_);
    committed_ = OffsetsOf(partitions);
    ReportLag();
  }

  WorkProgress ReadSoFar() override { return progress_.Get(); }

  ~KafkaSource() override {
    refresher_.reset();
    // Their threads wake the readers through `start_`.
    decode_.schemas.reset();
    decode_.key_schemas.reset();
    if (ends_.HasAny() && changes_.Outcome()) CommitToGroup();
  }

 private:
  // This also runs when the end offsets move, so that the lag keeps growing while no batch commits.
  void ReportLag() {
    for (const KafkaPartition& partition : partitions_) {
      const std::optional<int64_t> end = ends_.Find(partition.topic_partition);
      const auto committed = committed_.find(partition.topic_partition);
      if (!end || committed == committed_.end()) continue;
      metrics_
          .GetGauge("source_lag_offsets", "From the checkpoint to the partition's end.",
                    {{"source", name_}, {"partition", partition.name}})
          .Set(static_cast<double>(std::max<int64_t>(*end - committed->second, 0)));
    }
  }

  void ReportReachable() {
    metrics_.GetGauge("source_reachable", "1 while Kafka answers.", {{"source", name_}})
        .Set(is_reachable_ ? 1 : 0);
  }

  // The engine passes the partitions in the order that Partitions gave them.
  KafkaOffsets OffsetsOf(const std::vector<PartitionProgress>& partitions) const {
    KafkaOffsets offsets;
    for (size_t i = 0; i < partitions.size(); ++i) {
      Invariant(i < partitions_.size() && partitions[i].name == partitions_[i].name,
                "a batch lists a source's partitions in the source's order");
      offsets[partitions_[i].topic_partition] = partitions[i].offset;
    }
    return offsets;
  }

  Result<TopicBounds> FindBounds() {
    TopicBounds bounds{TRY(subscription_.Find(*admin_))};
    bounds.beginnings = TRY(admin_->QueryAllOffsets(
        OffsetQueryFor(bounds.topics, options_.shard, RD_KAFKA_OFFSET_BEGINNING)));
    bounds.queried_at = SystemNow();
    bounds.ends = TRY(admin_->QueryAllOffsets(
        OffsetQueryFor(bounds.topics, options_.shard, RD_KAFKA_OFFSET_END)));
    bounds.high_watermarks = TRY(monitor_->QueryAllOffsets(
        OffsetQueryFor(bounds.topics, options_.shard, RD_KAFKA_OFFSET_END)));
    bounds.continuations = TRY(FindContinuations(options_, ConsumerSettings(group_, 0),
                                                 PartitionsToValidate(bounds, start_.partitions)));
    if (const std::optional<Micros> time = options_.start.time; time && start_.partitions.empty()) {
      const int64_t millis = std::max<int64_t>(-FloorDivide(-*time, kMillisecond), 0);
      bounds.at_time =
          TRY(admin_->QueryAllOffsets(OffsetQueryFor(bounds.topics, options_.shard, millis)));
    }
    return bounds;
  }

  void AddPartition(const TopicPartition& topic_partition, PartitionProgress progress,
                    int64_t stop_at) {
    progress.log = LogName{topic_partition, topics_.at(topic_partition.topic).id}.ToString();
    // Checkpoints store this name, and metrics show it.
    progress.name = subscription_.IsOneTopic()
                        ? std::to_string(topic_partition.id)
                        : fmt::format("{}/{}", Redact(topic_partition.topic), topic_partition.id);
    PartitionInbox& inbox = inboxes_[partitions_.size() % inboxes_.size()];
    inbox.Add(&partitions_.emplace_back(Partition{std::move(progress)}, topic_partition, stop_at));
  }

  void WakeReaders() const {
    for (size_t reader = 0; reader < start_.readers; ++reader) start_.wake(reader);
  }

  void RefreshMetadata() {
    const bool search = !start_.bounded && ++refreshes_ % kRefreshesPerTopicSearch == 0;
    const Result<TopicStates> now =
        subscription_.Refresh(*admin_, topics_, search, kMetadataTimeout);
    if (is_reachable_.exchange(now.has_value()) != now.has_value()) {
      ReportReachable();
      if (now) log::Info("source {}: Kafka answers again", name_);
      if (!now) log::Warn("source {}: {}. Still trying", name_, now.error().message);
    }
    KafkaOffsets ends;
    KafkaOffsets high_watermarks;
    const Micros queried_at = SystemNow();
    if (now) {
      std::unique_lock lock(mutex_);
      changes_.DetectRecreation(topics_, *now);
      changes_.DetectDeletion(topics_, *now);
      if (!changes_.Outcome()) return;
      lock.unlock();
      if (!start_.bounded) AddNewPartitions(*now);
      const KafkaOffsets query = OffsetQueryFor(*now, options_.shard, RD_KAFKA_OFFSET_END);
      ends = admin_->QueryOffsets(query, kMetadataTimeout);
      high_watermarks = monitor_->QueryOffsets(query, kMetadataTimeout);
      // It may still ask a broker that has stopped being the leader.
      if (high_watermarks.size() < ends.size())
        std::ignore = subscription_.Refresh(*monitor_, *now, false, kMetadataTimeout);
      CommitToGroup();
    }
    rd_kafka_poll(admin_->Handle(), 0);
    rd_kafka_poll(monitor_->Handle(), 0);
    const std::scoped_lock lock(mutex_);
    ends_.Update(ends, std::move(high_watermarks), queried_at);
    ReportLag();
  }

  void AddNewPartitions(const TopicStates& now) {
    KafkaOffsets asked = OffsetQueryFor(now, options_.shard, RD_KAFKA_OFFSET_BEGINNING);
    for (const KafkaPartition& partition : partitions_) asked.erase(partition.topic_partition);
    for (const auto& [topic_partition, first] : admin_->QueryOffsets(asked, kMetadataTimeout)) {
      log::Info("source {}: reading the new partition {} of '{}'", name_, topic_partition.id,
                topic_partition.topic);
      const std::scoped_lock lock(mutex_);
      topics_.try_emplace(topic_partition.topic, now.at(topic_partition.topic));
      AddPartition(topic_partition, {.offset = first}, INT64_MAX);
      WakeReaders();
    }
  }

  void CommitToGroup() {
    if (!options_.commits_to_group) return;
    std::unique_lock lock(mutex_);
    const KafkaOffsets offsets = committed_;
    lock.unlock();
    group_offsets_.Commit(*monitor_, offsets);
  }

  KafkaSourceOptions options_;
  Subscription subscription_;
  DecodeOptions decode_;
  std::string group_;
  std::string name_;
  Metrics& metrics_;
  std::optional<Placement> placement_;
  PartitionerVote* vote_;
  int32_t partition_count_ = 0;
  SourceStart start_;
  SharedWorkProgress progress_;
  std::unique_ptr<KafkaClient> admin_;
  std::unique_ptr<KafkaClient> monitor_;
  std::deque<PartitionInbox> inboxes_;

  std::mutex mutex_;
  /// `mutex_` guards these five. After Start, only the refresher adds to the first two, so it may
  /// read them without the lock.
  TopicStates topics_;
  std::deque<KafkaPartition> partitions_;
  EndOffsets ends_;
  /// The offsets in the checkpoint.
  KafkaOffsets committed_;
  TopicChanges changes_;

  GroupOffsets group_offsets_;
  std::atomic<bool> is_reachable_ = true;
  uint64_t refreshes_ = 0;

  std::optional<Periodic> refresher_;
};

}  // namespace

Result<std::unique_ptr<Source>> MakeKafkaSource(const KafkaSourceOptions& options,
                                                DecodeOptions decode, const std::string& pipeline,
                                                const std::string& name, Metrics& metrics,
                                                std::optional<Placement> placement) {
  const std::string group = options.properties.contains("group.id")
                                ? options.properties.at("group.id")
                                : fmt::format("tailrace.{}.{}", pipeline, name);
  decode.csv.header = false;
  Subscription subscription = TRY(Subscription::For(options));
  TRY(KafkaClient::CheckProperties(options, ConsumerSettings(group, 0)));
  auto source = std::make_unique<KafkaSource>(options, std::move(subscription), std::move(decode),
                                              group, name, metrics, std::move(placement));
  TRY(source->PrepareDecoding());
  return source;
}

}  // namespace tailrace
