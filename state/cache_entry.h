#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "state/cell.h"
#include "state/collection.h"

namespace tailrace {

/// All cached state of one key. It is a single allocation: these members, a pointer for each
/// collection, a cell for each value variable, and the key's bytes.
class CacheEntry {
 public:
  struct Deleter {
    void operator()(CacheEntry* entry) const {
      std::ranges::destroy(entry->Collections());
      std::ranges::destroy(entry->Values());
      entry->~CacheEntry();
      ::operator delete(entry);
    }
  };
  using Owner = std::unique_ptr<CacheEntry, Deleter>;
  /// Null until the key first uses that collection.
  using CollectionOwner = std::unique_ptr<Collection>;

  static constexpr size_t SizeWith(size_t collections, size_t values, size_t key_size) {
    return sizeof(CacheEntry) + (collections * sizeof(CollectionOwner)) + (values * sizeof(Cell)) +
           key_size;
  }

  static Owner Make(std::string_view key, uint64_t key_hash, size_t collections, size_t values) {
    Owner entry(new (::operator new(SizeWith(collections, values, key.size()))) CacheEntry());
    entry->hash = key_hash;
    entry->collection_count_ = static_cast<uint16_t>(collections);
    entry->value_count_ = static_cast<uint16_t>(values);
    entry->key_size_ = static_cast<uint16_t>(key.size());
    std::ranges::uninitialized_value_construct(entry->Collections());
    std::ranges::uninitialized_value_construct(entry->Values());
    CopyBytes(key, reinterpret_cast<char*>(entry.get()) + SizeWith(collections, values, 0));
    return entry;
  }

  std::span<CollectionOwner> Collections() {
    return {reinterpret_cast<CollectionOwner*>(this + 1), collection_count_};
  }
  std::span<Cell> Values() {
    return {reinterpret_cast<Cell*>(Collections().data() + collection_count_), value_count_};
  }
  std::string_view Key() const {
    return {reinterpret_cast<const char*>(this) + SizeWith(collection_count_, value_count_, 0),
            key_size_};
  }

  uint64_t hash = 0;
  size_t bytes = 0;
  /// Its index in the one of KeyCache's two lists that it is in.
  uint32_t index = 0;
  /// While it is dirty: its index among the dirty entries. Once it is stored: the number of the
  /// write-back that took its changes.
  uint32_t mark = 0;
  bool recently_used = false;
  /// Changed in the open batch.
  bool dirty : 1 = false;
  /// Changed since the last write-back.
  bool unstored : 1 = false;

 private:
  CacheEntry() = default;

  uint16_t collection_count_ = 0;
  uint16_t value_count_ = 0;
  uint16_t key_size_ = 0;
};

}  // namespace tailrace
