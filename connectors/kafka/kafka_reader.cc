#include "connectors/kafka/kafka_reader.h"

#include <algorithm>

#include "common/base/limits.h"
#include "common/base/log.h"

namespace tailrace {
namespace {

// librdkafka's limit in bytes counts only payloads, and it keeps a few hundred more with each.
constexpr size_t kBytesPerQueuedRecord = kKiB;

// Half of a reader's memory is for the prefetch queue, and half for the fetch that fills it.
size_t HalfOf(size_t memory_bytes) { return std::clamp(memory_bytes / 2, kMiB, 16 * kMiB); }

}  // namespace

KafkaClient::Settings ConsumerSettings(const std::string& group, size_t memory_bytes) {
  const size_t half = HalfOf(memory_bytes);
  return {.type = RD_KAFKA_CONSUMER,
          .defaults = {{"group.id", group},
                       {"isolation.level", "read_committed"},
                       {"fetch.wait.max.ms", "100"},
                       {"fetch.queue.backoff.ms", "1"},
                       {"queued.min.messages", std::to_string(half / kBytesPerQueuedRecord)},
                       {"check.crcs", "true"},
                       {"queued.max.messages.kbytes", std::to_string(half / kKiB)}},
          .fixed = {{"auto.offset.reset", "error"},
                    {"enable.auto.commit", "false"},
                    {"enable.auto.offset.store", "false"},
                    {"enable.partition.eof", "true"},
                    {"allow.auto.create.topics", "false"}}};
}

KafkaReader::KafkaReader(Parts parts)
    : parts_(std::move(parts)), fetch_sizer_(HalfOf(parts_.memory_bytes)) {}

KafkaReader::~KafkaReader() {
  for (; next_message_ < message_count_; ++next_message_)
    rd_kafka_message_destroy(messages_[next_message_]);
  if (queue_) rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
}

Status KafkaReader::CreateConsumer() {
  KafkaClient::Settings settings = ConsumerSettings(parts_.group, parts_.memory_bytes);
  const bool sizes_fetches = !parts_.options.properties.contains("fetch.max.bytes");
  if (sizes_fetches) settings.intercept = std::bind_front(&FetchSizer::Intercept, &fetch_sizer_);
  client_ = TRY(KafkaClient::Create(parts_.options, std::move(settings)));
  if (sizes_fetches) fetch_sizer_.Start(client_->Handle());
  rd_kafka_poll_set_consumer(client_->Handle());
  queue_.reset(rd_kafka_queue_get_consumer(client_->Handle()));
  rd_kafka_queue_cb_event_enable(
      queue_.get(), [](rd_kafka_t*, void* self) { static_cast<KafkaReader*>(self)->parts_.wake(); },
      this);
  return {};
}

// Call this only when all fetched messages have been handled. Otherwise a message from before a
// pause could be delivered after the partition resumes, and move its offset past records that were
// dropped.
Status KafkaReader::AssignWaiting() {
  for (KafkaPartition* partition : parts_.inbox.TakeAll()) {
    if (partition->offset >= partition->stop_at) continue;
    std::vector<KafkaPartition*>& of_topic = partitions_[partition->topic_partition.topic];
    of_topic.resize(std::max<size_t>(of_topic.size(), partition->topic_partition.id + 1));
    of_topic[partition->topic_partition.id] = partition;
    unassigned_.push_back(partition);
    ++unfinished_;
  }
  KafkaOffsets offsets;
  std::erase_if(unassigned_, [&](KafkaPartition* partition) {
    partition->is_assigned = !partition->IsPaused();
    if (partition->is_assigned) offsets[partition->topic_partition] = partition->offset;
    return partition->is_assigned;
  });
  if (offsets.empty()) return {};
  if (!client_) TRY(CreateConsumer());
  // Messages are matched to topics by the address of the topic's handle. Holding the handle in the
  // client keeps that address stable.
  for (const auto& entry : offsets) TRY(client_->Topic(entry.first.topic));
  const PartitionList list = MakePartitionList(offsets);
  // With the epoch, librdkafka notices a truncation at a change of leader before the next record.
  for (rd_kafka_topic_partition_t& entry : std::span(list->elems, list->cnt)) {
    const KafkaPartition& partition = *partitions_[entry.topic][entry.partition];
    if (partition.offset == partition.last_record + 1)
      rd_kafka_topic_partition_set_leader_epoch(&entry, partition.leader_epoch);
  }
  return CheckAssignment(rd_kafka_incremental_assign(client_->Handle(), list.get()));
}

Status KafkaReader::Unassign(KafkaPartition& partition) {
  partition.is_assigned = false;
  unassigned_.push_back(&partition);
  return CheckAssignment(rd_kafka_incremental_unassign(
      client_->Handle(), MakePartitionList({{partition.topic_partition, partition.offset}}).get()));
}

Status KafkaReader::CheckAssignment(rd_kafka_error_t* outcome) {
  const KafkaError error(outcome);
  if (!error) return {};
  return Failed("cannot choose the partitions to read: {}", rd_kafka_error_string(error.get()));
}

Result<ReadOutcome> KafkaReader::Read(RecordConsumer& consumer) {
  if (next_message_ == message_count_) {
    TRY(AssignWaiting());
    if (unfinished_ == 0) return parts_.bounded ? ReadOutcome::kExhausted : ReadOutcome::kWaiting;
    if (!queue_) return ReadOutcome::kWaiting;
    next_message_ = 0;
    message_count_ = std::max<ssize_t>(
        rd_kafka_consume_batch_queue(queue_.get(), 0, messages_.data(), messages_.size()), 0);
    // librdkafka wakes the reader only when the queue goes from empty to not empty. So the reader
    // must not wait while the queue holds anything.
    const size_t queued = rd_kafka_queue_length(queue_.get());
    if (message_count_ == 0 && queued == 0) return ReadOutcome::kWaiting;
    fetch_sizer_.OnConsumed(std::span(messages_).first(message_count_), queued);
    MeasureDelay();
  }
  for (bool wants_more = true; wants_more && next_message_ < message_count_;) {
    Result<bool> handled = Handle(*messages_[next_message_], consumer);
    if (FailedWith(handled, ErrorKind::kDeferred)) return ReadOutcome::kWaiting;
    rd_kafka_message_destroy(messages_[next_message_++]);
    wants_more = TRY(std::move(handled));
  }
  parts_.work.done += std::exchange(offsets_moved_, 0);
  return ReadOutcome::kMore;
}

// The first record's delay is counted for the whole batch, to keep the clock off the row path.
void KafkaReader::MeasureDelay() const {
  if (message_count_ == 0 || messages_[0]->err != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  const int64_t millis = rd_kafka_message_timestamp(messages_[0], nullptr);
  if (const auto time = TimestampFromCount(millis, EpochUnit::kMillis); time && millis >= 0)
    parts_.delay.Add(SystemNow() - *time, message_count_);
}

Result<bool> KafkaReader::Handle(const rd_kafka_message_t& message, RecordConsumer& consumer) {
  const bool is_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_end) {
    TRY(HandleError(message));
    return true;
  }
  KafkaPartition& partition = PartitionOf(message);
  if (!partition.is_assigned) return true;
  // Compaction and transactions leave gaps in the offsets. So the end of the partition, or a record
  // past `stop_at`, must advance the offset too.
  if (is_end || message.offset >= partition.stop_at) {
    MoveTo(partition, message.offset);
    return true;
  }
  if (message.offset < partition.offset) {
    return Failed(
        "partition {} of '{}' went back from offset {} to {}, so the broker has lost records. "
        "Restart to go on from the checkpoint",
        partition.topic_partition.id, partition.topic_partition.topic, partition.offset,
        message.offset);
  }
  if (partition.IsPaused()) return Unassign(partition).transform([] { return true; });
  const bool wants_more = TRY(Deliver(message, partition, consumer));
  MoveTo(partition, message.offset + 1);
  partition.last_record = message.offset;
  partition.leader_epoch = rd_kafka_message_leader_epoch(&message);
  return wants_more;
}

KafkaPartition& KafkaReader::PartitionOf(const rd_kafka_message_t& message) {
  if (message.rkt != last_topic_) {
    of_last_topic_ = &partitions_.at(rd_kafka_topic_name(message.rkt));
    last_topic_ = message.rkt;
  }
  return *of_last_topic_->at(message.partition);
}

Status KafkaReader::FillMetadata(const rd_kafka_message_t& message,
                                 const KafkaPartition& partition) {
  metadata_.topic = partition.topic_partition.topic;
  metadata_.partition = partition.topic_partition.id;
  const int64_t millis = rd_kafka_message_timestamp(&message, nullptr);
  metadata_.time =
      millis < 0 ? kNoTime : TimestampFromCount(millis, EpochUnit::kMillis).value_or(kNoTime);
  metadata_.headers.clear();
  rd_kafka_headers_t* headers = nullptr;
  const rd_kafka_resp_err_t error = rd_kafka_message_headers(&message, &headers);
  if (error == RD_KAFKA_RESP_ERR__NOENT) return {};
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
    return Failed("its headers are unreadable: {}", rd_kafka_err2str(error));
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i) {
    RecordHeader& header = metadata_.headers.emplace_back(name);
    if (value != nullptr) header.value = {static_cast<const char*>(value), size};
  }
  return {};
}

Result<bool> KafkaReader::Deliver(const rd_kafka_message_t& message, KafkaPartition& partition,
                                  RecordConsumer& consumer) {
  Record record{.partition = &partition,
                .position = message.offset,
                .is_tombstone = message.payload == nullptr};
  if (message.key != nullptr) record.key = {static_cast<const char*>(message.key), message.key_len};
  if (record.is_tombstone) {
    parts_.tombstones.Add();
    if (!parts_.options.deliver_tombstones) return true;
  } else if (message.len > kLargestRecord) {
    record.raw = {static_cast<const char*>(message.payload), kKiB};
    return consumer.OnRejected(
        record, {"", fmt::format("the record is longer than {} MiB", kLargestRecord / kMiB)});
  } else {
    padded_.Clear();
    padded_.Append({static_cast<const char*>(message.payload), message.len});
    std::memset(padded_.Extend(Decoder::kPadding), 0, Decoder::kPadding);
    record.raw = padded_.View().substr(0, message.len);
  }
  if (parts_.needs_metadata) {
    if (const Status filled = FillMetadata(message, partition); !filled)
      return consumer.OnRejected(record, {"", filled.error().message});
    record.metadata = &metadata_;
  }
  if (parts_.placement == nullptr) return parts_.decoder->Deliver(record, consumer);
  PartitioningGuard guard(*parts_.placement, partition.topic_partition.id, parts_.partition_count,
                          consumer);
  return parts_.decoder->Deliver(record, guard);
}

void KafkaReader::MoveTo(KafkaPartition& partition, int64_t offset) {
  if (partition.offset >= partition.stop_at || offset <= partition.offset) return;
  offsets_moved_ += std::min(offset, partition.stop_at) - partition.offset;
  partition.offset = std::min(offset, partition.stop_at);
  if (partition.offset == partition.stop_at) --unfinished_;
}

Status KafkaReader::HandleError(const rd_kafka_message_t& message) {
  // An error without a topic is about a connection or the group. librdkafka retries those, and the
  // source reports the outage.
  if (message.rkt == nullptr && message.err != RD_KAFKA_RESP_ERR__FATAL) {
    log::Debug("librdkafka: {}", rd_kafka_message_errstr(&message));
    return {};
  }
  // Any other error stops the run, since librdkafka may have skipped records that it could not
  // read.
  const bool has_lost_data = message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
                             message.err == RD_KAFKA_RESP_ERR__LOG_TRUNCATION;
  return Failed(
      "cannot read partition {} of '{}': {}. {}", message.partition,
      message.rkt == nullptr ? "the topic" : rd_kafka_topic_name(message.rkt),
      rd_kafka_message_errstr(&message),
      has_lost_data ? "Restart to see which offsets are missing" : "Check the topic, then restart");
}

}  // namespace tailrace
