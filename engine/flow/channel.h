#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "common/base/waker.h"
#include "common/ports/source.h"
#include "common/row/tuple.h"
#include "engine/spec/operator_time.h"

namespace tailrace {

/// What travels with a row.
struct RowInfo {
  Micros time = kNoTime;
  /// The source record that the row came from. Null for a row that a timer emitted.
  const Partition* partition = nullptr;
  int64_t position = 0;
  uint32_t source = 0;
  bool is_tombstone = false;
  /// A late row skips the operators that use event time.
  bool is_late = false;
};

/// In a block, each row is this header, its encoded key, and its tuple.
struct RowHeader {
  RowInfo info;
  uint64_t key_hash;
  /// Zero if the key is unusable: too long, or null where the operator refuses that.
  uint16_t key_size;
  uint16_t input;
  uint32_t row_size;

  size_t TotalSize() const { return sizeof *this + key_size + row_size; }

  /// Copies field by field. The fields were just written one at a time, and a wider load would
  /// stall on store forwarding.
  void StoreAt(char* start) const {
    const auto store = [&]<class T>(const T& field) {
      std::memcpy(
          start + (reinterpret_cast<const char*>(&field) - reinterpret_cast<const char*>(this)),
          static_cast<const void*>(&field), sizeof(T));
    };
    store(info.time), store(info.partition), store(info.position), store(info.source);
    store(info.is_tombstone), store(info.is_late);
    store(key_hash), store(key_size), store(input), store(row_size);
  }
};

/// A row in a block, which must outlive it.
struct KeyedRow {
  explicit KeyedRow(const char* start)
      : header(LoadBytes<RowHeader>(start)),
        key(start + sizeof header, header.key_size),
        row({key.end(), header.row_size}) {}

  RowHeader header;
  std::string_view key;
  TupleView row;
};

/// What a channel carries: either rows, or a barrier. A barrier ends the batch, and holds the
/// sender's event-time bounds for the next one.
struct Block {
  ByteBuffer rows;
  std::optional<TimeBounds> barrier;
  /// When the records that caused the rows were read. kNoTime for what timers emitted.
  Micros read_at = kNoTime;
};

/// The queue from one worker's stream to one worker's operator, with one sender and one receiver.
///
/// Push never blocks or fails, so a barrier can always be sent. The queue is bounded all the same,
/// because the sending stage does not run while IsFull is true.
class Channel {
 public:
  Channel(size_t input, size_t capacity_bytes, Waker& sender, Waker& receiver)
      : input_(input), capacity_bytes_(capacity_bytes), sender_(sender), receiver_(receiver) {}

  /// Which of the operator's inputs it belongs to.
  size_t Input() const { return input_; }
  bool IsEmpty() const { return bytes_ == 0; }
  bool IsFull() const { return bytes_ >= capacity_bytes_; }

  void Push(Block block) {
    {
      const std::scoped_lock lock(mutex_);
      bytes_ += CostOf(block);
      blocks_.push_back(std::move(block));
    }
    receiver_.Wake();
  }

  std::optional<Block> Pop() {
    if (bytes_ == 0) return std::nullopt;
    std::unique_lock lock(mutex_);
    Block block = std::move(blocks_.front());
    blocks_.pop_front();
    const bool was_full = IsFull();
    bytes_ -= CostOf(block);
    lock.unlock();
    if (was_full) sender_.Wake();
    return block;
  }

 private:
  static size_t CostOf(const Block& block) { return sizeof block + block.rows.Capacity(); }

  size_t input_;
  size_t capacity_bytes_;
  Waker& sender_;
  Waker& receiver_;
  std::mutex mutex_;
  std::deque<Block> blocks_;
  std::atomic<size_t> bytes_ = 0;
};

}  // namespace tailrace
