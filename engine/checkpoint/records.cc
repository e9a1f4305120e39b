#include "engine/checkpoint/records.h"

#include "common/ports/marker_fields.h"
#include "engine/checkpoint/task_records.h"

namespace tailrace {

template <>
inline constexpr auto kStoredFields<FileRef> = std::tuple{
    Required("path", &FileRef::path),
    Required("size", &FileRef::size),
    Required("checksum", &FileRef::checksum),
};

template <>
inline constexpr auto kStoredFields<CheckpointIdentity> = std::tuple{
    Required("id", &CheckpointIdentity::id),
    Required("pipeline", &CheckpointIdentity::pipeline),
    Required("shards", &CheckpointIdentity::shards),
    Required("key_groups", &CheckpointIdentity::key_groups),
    Optional("bounded_history", &CheckpointIdentity::has_bounded_history),
};

template <>
inline constexpr auto kStoredFields<RescaleOutcome> = std::tuple{
    Required("shards", &RescaleOutcome::shards),
    Required("first_batch", &RescaleOutcome::first_batch),
    Required("unplaced_sources", &RescaleOutcome::unplaced_sources),
};

template <>
inline constexpr auto kStoredFields<SnapshotRef> = std::tuple{
    Required("batch", &SnapshotRef::batch),
    Required("manifest", &SnapshotRef::manifest),
};

template <>
inline constexpr auto kStoredFields<SnapshotManifest> = std::tuple{
    Required("files", &SnapshotManifest::files),
};

template <>
inline constexpr auto kStoredFields<UndoneBatches> = std::tuple{
    Required("pinned", &UndoneBatches::pinned),
    Required("restored_in", &UndoneBatches::restored_in),
};

template <>
inline constexpr auto kStoredFields<RollbackRequest> = std::tuple{
    Required("number", &RollbackRequest::number),
    Required("pin", &RollbackRequest::pin),
    Required("batches", &RollbackRequest::batches),
};

template <>
inline constexpr auto kStoredFields<ErasureRequest> = std::tuple{
    Required("operator", &ErasureRequest::op),
    Required("key", &ErasureRequest::key),
    Required("is_index", &ErasureRequest::is_index),
};

template <>
inline constexpr auto kStoredFields<CommitRecord> = std::tuple{
    Required("batch", &CommitRecord::batch),
    Required("epoch", &CommitRecord::epoch),
    Required("parent", &CommitRecord::parent),
    Required("time", &CommitRecord::time),
    Required("offsets", &CommitRecord::offsets),
    Required("operators", &CommitRecord::operators),
    Required("snapshot", &CommitRecord::snapshot),
    Required("changelog", &CommitRecord::changelog),
    Required("output", &CommitRecord::output),
    Required("unpublished_from", &CommitRecord::unpublished_from),
    Optional("written_bytes", &CommitRecord::written_bytes),
    Optional("change_bytes", &CommitRecord::change_bytes),
    Optional("output_bytes", &CommitRecord::output_bytes),
    Optional("undone", &CommitRecord::undone),
};

template <>
inline constexpr auto kStoredFields<PartitionProgress> = std::tuple{
    Required("name", &PartitionProgress::name),
    Required("offset", &PartitionProgress::offset),
    Required("resume", &PartitionProgress::resume),
    Required("log", &PartitionProgress::log),
    Required("newest_time", &PartitionProgress::newest_time),
    Required("quiet_since", &PartitionProgress::quiet_since),
    Optional("last_record", &PartitionProgress::last_record),
    Optional("leader_epoch", &PartitionProgress::leader_epoch),
};

template <>
inline constexpr auto kStoredFields<TimeBounds> = std::tuple{
    Required("watermark", &TimeBounds::watermark),
    Required("late_before", &TimeBounds::late_before),
};

template <>
inline constexpr auto kStoredFields<KeyHashing> = std::tuple{
    Required("column", &KeyHashing::column),
    Required("partitioner", &KeyHashing::partitioner),
    Required("partitions", &KeyHashing::partitions),
};

template <>
inline constexpr auto kStoredFields<EarlierShards> = std::tuple{
    Required("late_before", &EarlierShards::late_before),
    Required("hashing", &EarlierShards::hashing),
};

template <>
inline constexpr auto kStoredFields<SourceProgress> = std::tuple{
    Required("partitions", &SourceProgress::partitions),
    Required("time", &SourceProgress::time),
    Optional("earlier_shards", &SourceProgress::earlier_shards),
    Optional("had_no_partitions", &SourceProgress::had_no_partitions),
};

template <>
inline constexpr auto kStoredFields<OperatorTime> = std::tuple{
    Required("input", &OperatorTime::input),
    Required("output", &OperatorTime::output),
};

template <>
inline constexpr auto kStoredFields<Offer> = std::tuple{
    Required("time", &Offer::time),
    Required("has_left", &Offer::has_left),
    Required("left_at", &Offer::left_at),
};

template <>
inline constexpr auto kStoredFields<SourceShare> = std::tuple{
    Required("offer", &SourceShare::offer),
    Required("backlog_time", &SourceShare::backlog_time),
    Required("newest_time", &SourceShare::newest_time),
};

// Its flags hold only within a run.
template <>
inline constexpr auto kStoredFields<ShuffleMark> = std::tuple{
    Required("number", &ShuffleMark::number),
    Required("time", &ShuffleMark::time),
    Required("sources", &ShuffleMark::sources),
};

template <>
inline constexpr auto kStoredFields<Received> = std::tuple{
    Required("rows", &Received::rows),
    Required("mark", &Received::mark),
};

template <>
inline constexpr auto kStoredFields<ShuffleProgress> = std::tuple{
    Required("restarts", &ShuffleProgress::restarts),
    Required("sent_rows", &ShuffleProgress::sent_rows),
    Required("sent_marks", &ShuffleProgress::sent_marks),
    Required("received", &ShuffleProgress::received),
};

template <>
inline constexpr auto kStoredFields<OffsetsEntry> = std::tuple{
    Required("sources", &OffsetsEntry::sources),
    Required("operators", &OffsetsEntry::operators),
    Required("state_rows", &OffsetsEntry::state_rows),
    Required("drained", &OffsetsEntry::drained),
    Required("drained_operators", &OffsetsEntry::drained_operators),
    Optional("rejected_through", &OffsetsEntry::rejected_through),
    Optional("inherited_offsets", &OffsetsEntry::inherited_offsets),
    Optional("shuffles", &OffsetsEntry::shuffles),
    Optional("segments", &OffsetsEntry::segments),
};

template <>
inline constexpr auto kStoredFields<OffsetsSegment> = std::tuple{
    Required("partitions", &OffsetsSegment::partitions),
};

template <>
inline constexpr auto kStoredFields<Pin> = std::tuple{
    Required("batch", &Pin::batch),
};

template <>
inline constexpr auto kStoredFields<StoredVariable> = std::tuple{
    Required("kind", &StoredVariable::kind),
    Required("key", &StoredVariable::key),
    Required("value", &StoredVariable::value),
    Required("earlier", &StoredVariable::earlier),
    Required("may_expire", &StoredVariable::may_expire),
    Required("space", &StoredVariable::space),
};

template <>
inline constexpr auto kStoredFields<Partitioning> = std::tuple{
    Required("key_columns", &Partitioning::key_columns),
    Required("partitions", &Partitioning::partitions),
    Optional("shuffled", &Partitioning::is_shuffled),
};

constexpr auto kOperatorFields = std::tuple{
    Required("key", &StoredOperator::key),
    Required("time", &StoredOperator::time),
    Required("base", &StoredOperator::base),
    Required("variables", &StoredOperator::variables),
    Required("seeded_in", &StoredOperator::seeded_in),
    Optional("partitioning", &StoredOperator::partitioning),
};

// Release 0.1.0 has the partitioning only as the sentence `placing`, and requires that field. It is
// still written, because daemons of that release read these files during a rolling upgrade.
// NOLINTBEGIN(readability-identifier-naming): the library looks for these names
void to_json(Json& object, const StoredOperator& op) {
  WriteFields(kOperatorFields, op, object);
  object["placing"] = ToLegacyText(op.partitioning);
}

void from_json(const Json& object, StoredOperator& op) {
  op.partitioning = FromLegacyText(object.value("placing", ""));
  ReadFields(kOperatorFields, object, op);
}
// NOLINTEND(readability-identifier-naming)

template <>
inline constexpr auto kStoredFields<StoredSource> = std::tuple{
    Required("identity", &StoredSource::identity),
    Required("shown", &StoredSource::shown),
};

template <>
inline constexpr auto kStoredFields<ResumePoint> = std::tuple{
    Required("marker", &ResumePoint::marker),
    Required("published_through", &ResumePoint::published_through),
};

template <>
inline constexpr auto kStoredFields<Topology> = std::tuple{
    Required("sources", &Topology::sources),           Required("operators", &Topology::operators),
    Required("destinations", &Topology::destinations), Required("resumed", &Topology::resumed),
    Required("next_space", &Topology::next_space),     Required("origin", &Topology::origin),
};

template <>
inline constexpr auto kStoredFields<DeliveryFile> = std::tuple{
    Required("staged", &DeliveryFile::staged), Required("path", &DeliveryFile::path),
    Required("rows", &DeliveryFile::rows),     Required("partition", &DeliveryFile::partition),
    Optional("shard", &DeliveryFile::shard),   Optional("description", &DeliveryFile::description),
};

template <>
inline constexpr auto kStoredFields<Delivery> = std::tuple{
    Required("marker", &Delivery::marker),        Required("files", &Delivery::files),
    Required("replaces", &Delivery::replaces),    Required("others", &Delivery::others),
    Optional("deletes", &Delivery::deletes),      Optional("instant", &Delivery::instant),
    Optional("rollback", &Delivery::is_rollback),
};

template <>
inline constexpr auto kStoredFields<Plan> = std::tuple{
    Required("number", &Plan::number),
    Required("epoch", &Plan::epoch),
    Required("delivery", &Plan::delivery),
    Optional("rejected", &Plan::rejected),
};

template <>
inline constexpr auto kStoredFields<TaskInput> = std::tuple{
    Required("shard", &TaskInput::shard),
    Required("batch", &TaskInput::batch),
    Required("rows", &TaskInput::rows),
    Required("operators", &TaskInput::operators),
};

template <>
inline constexpr auto kStoredFields<Task> = std::tuple{
    Required("destination", &Task::destination),
    Required("prefix", &Task::prefix),
    Required("instructions", &Task::instructions),
    Required("inputs", &Task::inputs),
    Required("files", &Task::files),
};

template <>
inline constexpr auto kStoredFields<TaskReply> = std::tuple{
    Required("made", &TaskReply::made),
    Required("rejected", &TaskReply::rejected),
    Required("failure", &TaskReply::failure),
};

template <class T>
std::string Encode(const T& record) {
  return Json(record).dump() + '\n';
}

template <class T>
Result<T> Decode(std::string_view path, std::string_view body) {
  return FromJson<T>(path, body);
}

// Instantiated here, so that no other file compiles the JSON library for them.
#define TAILRACE_RECORD(Type)                    \
  template std::string Encode(const Type&);      \
  template Result<Type> Decode(std::string_view, \
                               std::string_view)  // NOLINT(bugprone-macro-parentheses)
TAILRACE_RECORD(CheckpointIdentity);
TAILRACE_RECORD(SnapshotManifest);
TAILRACE_RECORD(CommitRecord);
TAILRACE_RECORD(OffsetsEntry);
TAILRACE_RECORD(OffsetsSegment);
TAILRACE_RECORD(Topology);
TAILRACE_RECORD(Pin);
TAILRACE_RECORD(RescaleOutcome);
TAILRACE_RECORD(Plan);
TAILRACE_RECORD(Task);
TAILRACE_RECORD(TaskReply);
TAILRACE_RECORD(RollbackRequest);
TAILRACE_RECORD(ErasureRequest);

}  // namespace tailrace
