#include "connectors/kafka/kafka_shuffle.h"

#include <atomic>
#include <optional>

#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/periodic.h"
#include "common/base/recent_problems.h"
#include "connectors/kafka/frame_sender.h"
#include "connectors/kafka/kafka_source.h"
#include "connectors/kafka/rights.h"
#include "connectors/kafka/subscription.h"
#include "connectors/kafka/topic_admin.h"

namespace tailrace {
namespace {

// How often a shard trims its partition, and looks how far behind the others are.
constexpr Micros kUpkeepInterval = 2 * kSecond;
constexpr size_t kMostUnacknowledgedBytes = 8 * kMiB;

// Only trimming removes records. Brokers free their disks a segment at a time.
KafkaClient::Properties ShuffleTopicConfig() {
  return {{"cleanup.policy", "delete"},
          {"retention.ms", "-1"},
          {"retention.bytes", "-1"},
          {"segment.bytes", std::to_string(128 * kMiB)},
          {"segment.ms", std::to_string(KafkaMillis(kHour))},
          {"max.message.bytes", std::to_string(kLargestRecord)}};
}

KafkaClient::Settings ShuffleProducerSettings() {
  KafkaClient::Settings settings = ProducerSettings();
  settings.defaults["compression.codec"] = "lz4";
  settings.defaults["message.timeout.ms"] = "15000";
  settings.fixed["message.max.bytes"] = std::to_string(kLargestRecord);
  settings.fixed["allow.auto.create.topics"] = "false";
  return settings;
}

// The cluster's properties come from a source. Those that a shuffle sets itself are dropped.
Result<std::unique_ptr<KafkaClient>> MakeShuffleClient(KafkaCluster cluster,
                                                       KafkaClient::Settings settings) {
  for (const auto& fixed : settings.fixed) cluster.properties.erase(fixed.first);
  for (const char* of_consumers : {"fetch.max.bytes", "receive.message.max.bytes"})
    cluster.properties.erase(of_consumers);
  return KafkaClient::Create(cluster, std::move(settings));
}

class KafkaShuffle : public ShuffleTopic {
 public:
  KafkaShuffle(ShardGroupOptions group, Shard shard, std::string pipeline, std::string name,
               Metrics& metrics)
      : group_(std::move(group)),
        shard_(shard),
        pipeline_(std::move(pipeline)),
        name_(std::move(name)),
        metrics_(metrics) {}

  ~KafkaShuffle() override {
    upkeep_.reset();
    std::ignore = Trim();
  }

  std::string Identity() const override { return "a topic of the checkpoint's own"; }
  const std::string& Name() const override { return topic_; }
  std::string Describe(const Partition& partition, int64_t position) const override {
    return source_->Describe(partition, position);
  }

  Status Connect() override {
    admin_ = TRY(MakeShuffleClient(group_, ShuffleProducerSettings()));
    return {};
  }

  Result<bool> TryOpen(const std::string& name) override {
    const bool exists = TRY(TopicExists(*admin_, name));
    TRY(exists ? CheckTopic(name) : Create(name, true));
    return exists;
  }

  Status Open(const std::string& name) override {
    topic_ = name;
    if (!TRY(TopicExists(*admin_, name))) TRY(Create(name, false));
    TRY(CheckTopic(name));
    // Whether rows are missing shows in their numbers, which the engine checks.
    const KafkaSourceOptions options{static_cast<const KafkaCluster&>(group_), {name}};
    source_ = TRY(MakeKafkaSource(ForShuffle(options), RawRecords(), pipeline_, name_, metrics_));
    return source_->Connect();
  }

  Result<std::vector<std::unique_ptr<SourceReader>>> Start(SourceStart start) override {
    start.bounded = false;
    // One reader has the one partition, and may have all of the memory.
    start.memory_bytes *= start.readers;
    auto readers = TRY(source_->Start(std::move(start)));
    upkeep_.emplace(kUpkeepInterval, [this] { KeepUp(); });
    return readers;
  }

  std::vector<Partition*> Partitions() override { return source_->Partitions(); }
  Status Confirm(const std::vector<PartitionProgress>& partitions) override {
    return source_->Confirm(partitions);
  }
  void OnCommitted(const std::vector<PartitionProgress>& partitions) override {
    source_->OnCommitted(partitions);
    committed_ = partitions.at(0).offset;
  }

  Status Send(int shard, std::string_view record) override {
    if (!producer_) {
      KafkaClient::Settings settings = ShuffleProducerSettings();
      settings.on_delivery = std::bind_front(&FirstRefusal::Note, &refusal_);
      producer_ = TRY(MakeShuffleClient(group_, std::move(settings)));
    }
    if (rd_kafka_produce(TRY(producer_->Topic(topic_)), shard, RD_KAFKA_MSG_F_COPY,
                         const_cast<char*>(&record.front()), record.size(), nullptr, 0,
                         nullptr) != 0)
      return GiveUp(rd_kafka_err2str(rd_kafka_last_error()));
    ++sent_records_;
    sent_bytes_ += record.size();
    unacknowledged_bytes_ += record.size();
    return unacknowledged_bytes_ < kMostUnacknowledgedBytes ? Status() : Flush();
  }

  Status Flush() override {
    if (!producer_) return {};
    unacknowledged_bytes_ = 0;
    rd_kafka_flush(producer_->Handle(), -1);
    const Status delivered = refusal_.Outcome();
    return delivered ? delivered : GiveUp(delivered.error().message);
  }

  bool IsBacklogged() const override { return is_backlogged_; }

 private:
  KafkaSourceOptions ForShuffle(KafkaSourceOptions options) const {
    options.skip_lost_data = options.rereads_recreated = true;
    options.commits_to_group = false;
    options.shard = shard_;
    return options;
  }

  static DecodeOptions RawRecords() {
    return {.format = RecordFormat::kRaw,
            .columns = {{.field = {"offset", {TypeKind::kInt64}}, .from = RecordPart::kOffset}}};
  }

  Status Create(const std::string& name, bool is_trial) {
    Status created = CreateOwnTopic(*admin_, name, shard_.count, is_trial, ShuffleTopicConfig());
    if (!FailedWith(created, ErrorKind::kInvalid)) return created;
    return Invalid(
        "cannot create the topic '{}': {}. Grant Create on the topics that start with "
        "'_tailrace.{}.', or create it with {} partitions, retention.ms=-1 and "
        "max.message.bytes={}",
        name, created.error().message, pipeline_, shard_.count, kLargestRecord);
  }

  Status CheckTopic(const std::string& name) {
    const int32_t partitions = TRY(AwaitOwnTopic(*admin_, name));
    if (partitions != shard_.count) {
      return Invalid(
          "the topic '{}' has {} partitions, and needs {}, one for each shard. Delete it while no "
          "row is on its way",
          name, partitions, shard_.count);
    }
    return CheckTopicRights(
        *admin_, name,
        {RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_ACL_OPERATION_WRITE, RD_KAFKA_ACL_OPERATION_DELETE});
  }

  // An error may have left the producer of no further use.
  std::unexpected<Error> GiveUp(std::string_view reason) {
    auto error = Failed("cannot send to the topic '{}': {}", topic_, reason);
    producer_.reset();
    refusal_.Clear();
    unacknowledged_bytes_ = 0;
    return error;
  }

  Status Trim() {
    const int64_t committed = committed_;
    if (committed <= trimmed_) return {};
    TRY(TrimPartition(*admin_, {topic_, shard_.index}, committed, kUpkeepInterval));
    trimmed_ = committed;
    return {};
  }

  void KeepUp() {
    if (const Status trimmed = Trim(); !trimmed) log::Debug("{}", trimmed.error().message);
    rd_kafka_poll(admin_->Handle(), 0);
    // While input is paused only marks go out, which say nothing of the records that wait.
    const uint64_t records = sent_records_.exchange(0);
    const uint64_t bytes = sent_bytes_.exchange(0);
    if (!is_backlogged_ && records == 0) return;
    if (!is_backlogged_) record_bytes_ = bytes / records;
    const auto [shard, unread] = FindLongestBacklog();
    const bool is_backlogged = unread * record_bytes_ > group_.max_backlog_bytes;
    if (is_backlogged_.exchange(is_backlogged) == is_backlogged) return;
    const std::string subject = shard_.Prefix() + name_;
    if (!is_backlogged) return ResolveRetry(subject);
    log::WarnOfRetry(
        subject, fmt::format("{}: shard {} is behind by more than `group.max_backlog`, so input "
                             "waits. If this lasts, see why that shard is slow or not running",
                             subject, shard));
  }

  // What a shard has committed is trimmed, so the rest of its partition is its backlog.
  std::pair<int, uint64_t> FindLongestBacklog() {
    const TopicStates topics = {{topic_, {.partitions = shard_.count}}};
    const KafkaOffsets firsts = admin_->QueryOffsets(
        OffsetQueryFor(topics, {}, RD_KAFKA_OFFSET_BEGINNING), kUpkeepInterval);
    std::pair<int, uint64_t> longest;
    for (const auto& [partition, end] :
         admin_->QueryOffsets(OffsetQueryFor(topics, {}, RD_KAFKA_OFFSET_END), kUpkeepInterval)) {
      if (firsts.contains(partition) &&
          std::cmp_greater(end - firsts.at(partition), longest.second))
        longest = {partition.id, end - firsts.at(partition)};
    }
    return longest;
  }

  ShardGroupOptions group_;
  Shard shard_;
  std::string pipeline_;
  std::string name_;
  Metrics& metrics_;
  std::string topic_;
  std::unique_ptr<KafkaClient> admin_;
  std::unique_ptr<Source> source_;

  /// These three are the sending thread's.
  FirstRefusal refusal_;
  std::unique_ptr<KafkaClient> producer_;
  size_t unacknowledged_bytes_ = 0;

  std::atomic<int64_t> committed_ = 0;
  /// Since the last upkeep.
  std::atomic<uint64_t> sent_records_ = 0;
  std::atomic<uint64_t> sent_bytes_ = 0;
  std::atomic<bool> is_backlogged_ = false;
  int64_t trimmed_ = 0;
  uint64_t record_bytes_ = 0;
  std::optional<Periodic> upkeep_;
};

}  // namespace

std::unique_ptr<ShuffleTopic> MakeKafkaShuffle(const ShardGroupOptions& group, Shard shard,
                                               const std::string& pipeline, const std::string& name,
                                               Metrics& metrics) {
  return std::make_unique<KafkaShuffle>(group, shard, pipeline, name, metrics);
}

Status DeleteOldTopics(const KafkaCluster& cluster,
                       const std::function<Result<bool>(const std::string&)>& is_old) {
  const auto client = TRY(MakeShuffleClient(cluster, ShuffleProducerSettings()));
  for (const std::string& topic : TRY(client->ListTopics(true, kKafkaConnectTimeout))) {
    if (TRY(is_old(topic)))
      TRY(At(fmt::format("the topic '{}'", topic), DeleteTopic(*client, topic)));
  }
  return {};
}

}  // namespace tailrace
