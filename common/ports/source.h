#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/result.h"
#include "common/base/work_progress.h"
#include "common/ports/rejection.h"
#include "common/row/schema.h"
#include "common/row/tuple.h"

namespace tailrace {

/// What a checkpoint keeps of one partition.
struct PartitionProgress {
  std::string name;
  /// The next offset to read.
  int64_t offset = 0;
  /// Whatever else the source needs to resume at that offset. It is opaque to the engine.
  std::string resume;
  /// Names the log that the offset belongs to. Empty unless the log and the offset are enough to
  /// resume.
  std::string log;
  /// The engine sets these two: the largest event time seen, and since when the partition has been
  /// at its end.
  Micros newest_time = kNoTime;
  Micros quiet_since = kNever;
  /// For Kafka: the offset of the last record that was read, and the epoch of the leader that wrote
  /// it. They show a log that was truncated, even once it has grown again.
  int64_t last_record = -1;
  int32_t leader_epoch = -1;

  bool operator==(const PartitionProgress&) const = default;
};

enum class PartitionPhase : uint8_t {
  kBehind,    ///< More is waiting, and this run will read it.
  kUnknown,   ///< More may be there that cannot be read now, as behind an unreachable leader.
  kCaughtUp,  ///< Confirmed to be at its end for now.
  kEnded,     ///< No more is expected.
};

/// An ordered run of records: a Kafka partition or a file. It lives as long as its source, and only
/// the reader that holds it changes it. Its name never changes.
struct Partition : PartitionProgress {
  PartitionPhase phase = PartitionPhase::kBehind;
  /// When it was last seen to be caught up, if that was not just now.
  Micros confirmed_at = kNever;
  /// Set by the engine at each barrier, so that no partition runs far ahead of the others.
  Micros pause_after = kNever;

  /// A reader must not read a paused partition. It checks again after each barrier.
  bool IsPaused() const { return newest_time > pause_after; }
};

struct RecordHeader {
  std::string_view name;
  std::optional<std::string_view> value;
};

/// What Kafka says about a record, beside its key and offset.
struct RecordMetadata {
  std::string_view topic;
  int32_t partition = 0;
  Micros time = kNoTime;
  std::vector<RecordHeader> headers;
};

struct Record {
  Partition* partition;
  /// A Kafka offset, or a line of a file.
  int64_t position;
  std::string_view raw;
  /// A Kafka record's key, if it has one.
  std::optional<std::string_view> key;
  /// A Kafka record without a value.
  bool is_tombstone = false;
  /// Set only if a column asks for it.
  const RecordMetadata* metadata = nullptr;
  /// Set if `raw` is binary. It renders the record as text for messages.
  const std::function<std::string(std::string_view raw)>* show = nullptr;

  std::string Shown() const { return show == nullptr ? std::string(raw) : (*show)(raw); }
};

/// The engine's side of a reader. The result says whether it takes another record in this step.
class RecordConsumer {
 public:
  virtual ~RecordConsumer() = default;
  virtual Result<bool> OnRow(const Record& record, TupleView row) = 0;
  virtual Result<bool> OnRejected(const Record& record, const Rejection& rejection) = 0;
};

enum class ReadOutcome : uint8_t {
  kMore,
  kWaiting,    ///< The source wakes the workers when that changes.
  kExhausted,  ///< A bounded source has nothing more for this reader.
};

/// One worker's share of a source. Only that worker calls it.
class SourceReader {
 public:
  virtual ~SourceReader() = default;
  /// Hands over what is ready, without waiting, and moves the partitions past it.
  virtual Result<ReadOutcome> Read(RecordConsumer& consumer) = 0;
};

/// The partition that a source has while its backfill is unfinished. Checkpoints store the name,
/// and no Kafka partition has it.
constexpr const char* kTablePartition = "table";

struct SourceStart {
  /// From the last committed batch.
  std::vector<PartitionProgress> partitions;
  size_t readers = 1;
  /// Read only what the source holds now.
  bool bounded = false;
  size_t memory_bytes = 0;
  /// Wakes the worker of a reader. Any thread may call it.
  std::function<void(size_t reader)> wake;
  /// It has run before, though `partitions` is empty. So any that it finds are new.
  bool had_no_partitions = false;
};

/// How producers choose a key's partition.
struct KeyHashing {
  /// The column that they hash.
  std::string column;
  /// An index into the partitioners that Kafka's connector knows.
  size_t partitioner = 0;
  int32_t partitions = 0;

  bool operator==(const KeyHashing&) const = default;
};

class Source {
 public:
  virtual ~Source() = default;

  /// What the offsets belong to. A checkpoint refuses a source whose identity has changed. It
  /// stores a checksum of this text, so the text is a stored format and must never be reworded.
  virtual std::string Identity() const = 0;
  /// How many of these partitions it still reads, though its identity has changed. Call it after
  /// Connect.
  virtual size_t CountStillRead(const std::vector<PartitionProgress>& /*stored*/) const {
    return 0;
  }
  /// How a message names a record: "partition 3, offset 17".
  virtual std::string Describe(const Partition& partition, int64_t position) const = 0;

  /// How many partitions each of its topics has, if shards depend on that. Call it after Connect.
  virtual int PartitionsInAll() const { return 0; }

  /// For a source that shards can share: the number of a partition, and that of a key that is not
  /// null. Thread-safe.
  virtual int32_t NumberOf(const Partition& /*partition*/) const { return 0; }
  virtual int32_t NumberOf(TupleView /*row*/, size_t /*field*/, const Type& /*type*/,
                           const KeyHashing& /*hashing*/) const {
    return 0;
  }

  /// Checks that the input is there, and changes nothing.
  virtual Status Connect() = 0;
  /// After Connect: whether it has the rights that a run needs. Changes nothing.
  virtual Status CheckRights() { return {}; }
  /// Call it once, after Connect. The readers must not outlive the source.
  virtual Result<std::vector<std::unique_ptr<SourceReader>>> Start(SourceStart start) = 0;
  /// All partitions, with their phases up to date. No reader may be reading until the caller is
  /// done with them.
  virtual std::vector<Partition*> Partitions() = 0;
  /// The progress through the input that this run knows of. Thread-safe, after Start.
  virtual WorkProgress ReadSoFar() { return {}; }
  /// Whether that is in bytes, and not in offsets.
  virtual bool CountsBytes() const { return false; }

  /// Called before these offsets are committed. Fails if a log that they belong to has been
  /// replaced.
  virtual Status Confirm(const std::vector<PartitionProgress>& /*partitions*/) { return {}; }
  /// A hint for outside monitors. It does not wait, and may be lost.
  virtual void OnCommitted(const std::vector<PartitionProgress>& /*partitions*/) {}
};

}  // namespace tailrace
