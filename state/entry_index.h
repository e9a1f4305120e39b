#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "common/row/short_bytes.h"
#include "state/cache_entry.h"

namespace tailrace {

/// A hash table from keys to cache entries, which it does not own. It uses linear probing.
///
/// A library's table would not reveal which slot a hash maps to. Prefetching that slot halves the
/// cost of a lookup.
class EntryIndex {
 public:
  /// What an entry costs here, at an average load.
  static constexpr size_t kBytesPerEntry = 32;

  [[gnu::always_inline]] void Prefetch(uint64_t hash) const {
    __builtin_prefetch(&slots_[HomeSlot(hash)]);
  }

  /// Compares hashes only, and reads no entry. On a collision it returns another key's entry, so
  /// use it only for prefetching. Null if no entry has this hash.
  CacheEntry* FindByHash(uint64_t hash) const {
    size_t at = HomeSlot(hash);
    while (slots_[at].entry != nullptr && slots_[at].hash != hash) at = Next(at);
    return slots_[at].entry;
  }

  CacheEntry* Find(std::string_view key, uint64_t hash) const {
    for (size_t at = HomeSlot(hash); slots_[at].entry != nullptr; at = Next(at)) {
      if (slots_[at].hash == hash && SameBytes(slots_[at].entry->Key(), key))
        return slots_[at].entry;
    }
    return nullptr;
  }

  void Insert(CacheEntry& entry) {
    // A small table is kept sparse, since a second probe costs a mispredicted branch.
    if (++size_ > slots_.size() / 8 * (slots_.size() < kSparseSlots ? 1 : 5)) Grow();
    PutInFreeSlot({entry.hash, &entry});
  }

  void Erase(const CacheEntry& entry) {
    size_t gap = HomeSlot(entry.hash);
    while (slots_[gap].entry != &entry) gap = Next(gap);
    // Backward-shift deletion: each later entry whose probe passed the gap moves into it, so the
    // table needs no tombstones.
    for (size_t at = Next(gap); slots_[at].entry != nullptr; at = Next(at)) {
      if (Wrap(at - HomeSlot(slots_[at].hash)) < Wrap(at - gap)) continue;
      slots_[std::exchange(gap, at)] = slots_[at];
    }
    slots_[gap] = {};
    --size_;
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    CacheEntry* entry = nullptr;
  };
  static constexpr size_t kInitialSlots = 16;
  static constexpr size_t kSparseSlots = 8192;

  // Uses the high bits. The low bits choose the worker, so they vary little within one table.
  size_t HomeSlot(uint64_t hash) const { return hash >> shift_; }
  size_t Wrap(size_t at) const { return at & (slots_.size() - 1); }
  size_t Next(size_t at) const { return Wrap(at + 1); }

  void PutInFreeSlot(Slot slot) {
    size_t at = HomeSlot(slot.hash);
    while (slots_[at].entry != nullptr) at = Next(at);
    slots_[at] = slot;
  }

  void Grow() {
    --shift_;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.entry != nullptr) PutInFreeSlot(slot);
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kInitialSlots);
  int shift_ = 64 - std::countr_zero(kInitialSlots);
  size_t size_ = 0;
};

}  // namespace tailrace
