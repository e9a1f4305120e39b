#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "common/base/clock.h"
#include "state/dead_ranges.h"
#include "state/sorted_items.h"
#include "state/store_reader.h"

namespace tailrace {

/// The cached items of one list, one map, or one key's timers. A removed item stays here as a
/// tombstone, a cell that is not present, until the changelog and the store have the removal.
class Collection {
 public:
  /// Returns false to stop the scan.
  using ItemVisitor = FunctionRef<bool(std::string_view subkey, std::string_view value)>;

  /// Visits the cached items that are present, from the subkey `from` on.
  void ScanCached(std::string_view from, ItemVisitor visit) {
    for (auto at = FirstPresentFrom(from); const Item* item = items.At(at);
         at = FirstPresent(items.After(at))) {
      if (!visit(item->subkey.View(), item->cell.View())) return;
    }
  }
  /// The same, merged with the store's items under `prefix`. A cached cell hides the store's.
  void ScanWithStore(StoreReader& store, const StoredPrefix& prefix, std::string_view from,
                     ItemVisitor visit);

  /// Call it when a cached item becomes present.
  void NotePresent(std::string_view subkey) {
    if (dead_) [[unlikely]]
      dead_->cached.Split(subkey);
  }
  /// Call it after erasing a cell that hid an item which the store may still have.
  void NoteUncovered() {
    if (dead_) dead_->stored.Clear();
  }

  SortedItems items;
  /// For a key's timers, by clock: the time of its index entry that only memory has, or kNever.
  std::array<Micros, 2> queued_at = {kNever, kNever};
  /// `items` has all that the store has, so a read needs no store access.
  bool complete = false;
  /// The collection is too large to cache whole.
  bool large = false;
  /// Its stored items are to leave the cache once the write-back has been applied.
  bool is_to_shed = false;

 private:
  struct Dead {
    /// No cached item there is present.
    DeadRanges cached;
    /// Each item that the store has there is hidden.
    DeadRanges stored;
  };

  SortedItems::Position FirstPresent(SortedItems::Position from) {
    const Item* item = items.At(from);
    return item == nullptr || item->cell.present ? from : SkipTombstones(from);
  }
  SortedItems::Position FirstPresentFrom(std::string_view subkey) {
    if (!subkey.empty()) return FirstPresent(items.LowerBound(subkey));
    items.NoteAbsentUntil(FirstPresent(items.AbsentUntil()));
    return items.AbsentUntil();
  }
  SortedItems::Position SkipTombstones(SortedItems::Position from);
  const std::string* EndOfStoredRange(std::string_view subkey) const;
  void SkipHidden(StoreCursor& cursor, const StoredPrefix& prefix, std::string_view from);
  Dead& GetDead();

  /// Null until a scan has met many tombstones.
  std::unique_ptr<Dead> dead_;
};

}  // namespace tailrace
