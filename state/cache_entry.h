#pragma once

// What KeyCache holds for one key.

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "state/cell.h"
#include "state/sorted_items.h"

namespace tailrace {

/// Some or all entries of a list, a map, or a key's timers. A removed one stays here, as a cell
/// that is not present, until the store has forgotten it too.
struct Collection {
  SortedItems items;
  /// The store has nothing that `items` lacks.
  bool complete = false;
  /// Too many to keep: scans read through to the store.
  bool large = false;
};

/// One allocation: these members, then a cell for each single value, then the key.
class CacheEntry {
 public:
  struct Deleter {
    void operator()(CacheEntry* entry) const {
      std::ranges::destroy(entry->Values());
      entry->~CacheEntry();
      ::operator delete(entry);
    }
  };
  using Owner = std::unique_ptr<CacheEntry, Deleter>;

  static constexpr size_t SizeWith(size_t values, size_t key_size) {
    return sizeof(CacheEntry) + (values * sizeof(Cell)) + key_size;
  }

  static Owner Make(std::string_view key, uint64_t key_hash, size_t values) {
    Owner entry(new (::operator new(SizeWith(values, key.size()))) CacheEntry());
    entry->hash = key_hash;
    entry->value_count_ = static_cast<uint16_t>(values);
    entry->key_size_ = static_cast<uint16_t>(key.size());
    std::ranges::uninitialized_value_construct(entry->Values());
    CopyBytes(key, reinterpret_cast<char*>(entry.get()) + SizeWith(values, 0));
    return entry;
  }

  std::span<Cell> Values() { return {reinterpret_cast<Cell*>(this + 1), value_count_}; }
  std::string_view Key() const {
    return {reinterpret_cast<const char*>(this) + SizeWith(value_count_, 0), key_size_};
  }

  uint64_t hash = 0;
  /// The last batch that changed it. Until that is in the store, the entry may not be evicted.
  uint64_t changed_in = 0;
  size_t bytes = 0;
  /// Null until one is used.
  std::unique_ptr<Collection[]> collections;
  /// Among the cache's entries.
  uint32_t place : 31 = 0;
  uint32_t recently_used : 1 = 0;

 private:
  CacheEntry() = default;

  uint16_t value_count_ = 0;
  uint16_t key_size_ = 0;
};

}  // namespace tailrace
