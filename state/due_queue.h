#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/row/short_bytes.h"
#include "state/stored_index.h"

namespace tailrace {

/// A priority queue of (time, payload) that lives in the store. The expiry index is built on it.
/// Not thread-safe.
///
/// Memory holds only the head, which is the earliest entries, and the changes that the store does
/// not have yet. So NextTime reads the store only when the head has run empty.
class DueQueue {
 public:
  /// `head_bytes` limits the head's memory.
  DueQueue(StoredIndex stored, size_t head_bytes);

  void Insert(const IndexEntry& entry);
  /// The entry must be in the queue.
  void Erase(const IndexEntry& entry);

  /// The time of the earliest entry, or kNever if the queue is empty.
  Micros NextTime() {
    if (head_.empty() && horizon_) Refill();
    return next_time_;
  }
  /// The earliest entry, which lasts until the next change. Call NextTime first: it refills the
  /// head, and must not return kNever.
  IndexEntry Front() const { return IndexEntry::Decode(*head_.begin()); }

  /// These three work like KeyCache's methods of the same names.
  void WriteBack(ByteBuffer& changes);
  void Release() { frozen_.clear(); }
  size_t UnstoredBytes() const { return unstored_bytes_; }

 private:
  /// Maps an encoded entry to true if it was inserted, and to false if it was erased.
  using Changes = std::map<std::string, bool, BytesLess>;

  void Record(const std::string& encoded, bool inserted);
  void AddToHead(std::string encoded);
  void TakeFromHead(std::string_view encoded);
  void LowerHorizon(std::string horizon);
  void Refill();
  void Overlay(const Changes& changes, const std::string& from);
  void TrimHead();

  StoredIndex stored_;
  size_t capacity_bytes_;

  /// Holds every entry that sorts before `horizon_`. Without a horizon, it holds the whole queue.
  std::set<std::string, BytesLess> head_;
  size_t head_bytes_ = 0;
  std::optional<std::string> horizon_;
  Micros next_time_ = kNever;
  /// The net changes since the last write-back, and those of a write-back that is under way.
  Changes open_;
  Changes frozen_;
  size_t unstored_bytes_ = 0;
};

}  // namespace tailrace
