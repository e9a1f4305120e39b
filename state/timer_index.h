#pragma once

#include <optional>
#include <string>

#include "state/due_keys.h"
#include "state/stored_index.h"

namespace tailrace {

/// Tells which keys may have a timer due on one clock, in time order. Not thread-safe.
///
/// A new entry is only in memory. A write-back takes it to the store, if it still counts by then.
/// Of the store's entries, memory holds the earliest. An entry is only a hint: the key may have no
/// timer at that time any more.
class TimerIndex {
 public:
  /// `stored_bytes` limits the memory for entries that the store has too.
  TimerIndex(StoredIndex stored, size_t stored_bytes);

  void Add(Micros time, std::string_view key) {
    keys_.Push(time, key);
    next_time_ = std::min(next_time_, time);
  }
  /// Says that an entry that is only in memory no longer counts. Once there are many, all that
  /// `is_stale` names are dropped.
  void NoteStale(DueKeys::KeyTest is_stale);
  /// The entry is deleted from the store at the next write-back.
  void EraseStored(const IndexEntry& entry) {
    entry.AppendChangeTo(ChangeKind::kDelete, stored_.space, changes_);
  }
  /// For an entry that Add has made. Call it just before WriteBack.
  void Store(const IndexEntry& entry) {
    entry.AppendChangeTo(ChangeKind::kPut, stored_.space, changes_);
  }

  /// The time of the earliest entry, or kNever if there is none.
  Micros NextTime() {
    if (needs_refill_) [[unlikely]]
      Refill();
    return next_time_;
  }
  /// For these two, call NextTime first. It must not return kNever.
  std::span<const DueKey> TakeUpcoming(Micros time, size_t count) {
    return keys_.TakeUpcoming(time, count);
  }
  /// Returns the earliest entry, and whether the store may have it. It stays there.
  std::pair<DueKey, bool> Pop();

  /// These three work like KeyCache's methods of the same names.
  void WriteBack(ByteBuffer& changes);
  void Release();
  size_t UnstoredBytes() const { return keys_.BytesOf(DueKeys::Origin::kMemory) + changes_.Size(); }

 private:
  bool IsBeforeHorizon(const DueKey& key) const;
  void NoteNewFront();
  void Refill();

  StoredIndex stored_;
  size_t stored_bytes_;
  DueKeys keys_;
  /// `keys_` has all of the store's entries before this encoded one. Without it, it has them all.
  std::optional<std::string> horizon_;
  Micros next_time_ = kNever;
  bool needs_refill_ = false;
  size_t stale_ = 0;
  ByteBuffer changes_;
};

}  // namespace tailrace
