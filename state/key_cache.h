#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <boost/container/static_vector.hpp>

#include "state/entry_index.h"
#include "state/key_codec.h"
#include "state/store_reader.h"

namespace tailrace {

struct HashedKey {
  std::string_view key;
  uint64_t hash;
};

/// The write-back cache of one operator on one worker, over raw bytes. A changed key stays here
/// until its batch is in the store, so the store is right about every key that is not here.
///
/// Reads and writes act on one key, between Enter and Commit or Rollback. A returned view lasts
/// until the next call.
class KeyCache {
 public:
  struct Slot {
    bool is_collection;
    uint32_t index;
  };
  /// Returns whether to go on. It may not call the cache.
  using ItemVisitor = FunctionRef<bool(std::string_view subkey, std::string_view value)>;

  /// How many keys Expect takes.
  static constexpr size_t kMostExpected = 32;
  template <class T>
  using OnePerKey = boost::container::static_vector<T, kMostExpected>;

  KeyCache(StoreReader& store, size_t budget_bytes);

  /// Only before the first Enter. A single value takes the empty subkey.
  Slot AddSlot(SpaceId space, bool is_collection);

  /// Between calls: a hint that these keys are about to be entered. It brings what is cached of
  /// them near the processor, and reads the values of the others from the store in one go.
  void Expect(std::span<const HashedKey> keys);

  /// The key must not be empty.
  void Enter(std::string_view key, uint64_t hash) {
    entry_ = index_.Find(key, hash);
    if (entry_ == nullptr) [[unlikely]]
      return Admit(key, hash);
    entry_->recently_used = 1;
  }
  std::string_view Key() const { return entry_->Key(); }
  uint8_t Group() const { return GroupOf(entry_->hash); }
  void Commit() {
    undo_.clear();
    if (bytes_ > budget_bytes_) Evict();
  }
  void Rollback();

  std::optional<std::string_view> Get(Slot slot, std::string_view subkey) {
    if (slot.is_collection) return GetItem(slot, subkey);
    Cell& cell = entry_->Values()[slot.index];
    if (!cell.known) [[unlikely]]
      Load(slot, {}, cell);
    return ValueOf(cell);
  }

  /// Returns `size` bytes to fill. `is_new` promises that the subkey has no value now.
  char* Put(Slot slot, std::string_view subkey, size_t size, bool is_new = false) {
    Cell& cell = slot.is_collection ? ItemCell(slot, subkey) : entry_->Values()[slot.index];
    SetAside(slot, subkey, cell, is_new);
    cell.present = true;
    char* bytes = cell.value.Replace(size);
    Charge(*entry_, cell.HeapBytes(), 0);
    return bytes;
  }
  void Remove(Slot slot, std::string_view subkey);
  /// Reads a small collection with one seek, which spares a read for each item that is touched.
  void LoadIfSmall(Slot slot) {
    Collection& collection = CollectionAt(slot.index);
    if (!collection.complete && !collection.large) LoadItems(slot, collection);
  }
  /// Visits a collection in subkey order, starting at `from`.
  void Scan(Slot slot, std::string_view from, ItemVisitor visit);

  /// Ends the open batch and appends its net changes. The batch before must have been released.
  void Freeze(ByteBuffer& changes);
  /// The frozen batch is in the store.
  void Release();

  size_t Bytes() const { return bytes_; }
  /// What the open batch keeps from being evicted.
  size_t DirtyBytes() const { return dirty_bytes_; }

 private:
  struct Space {
    SpaceId id;
    /// The store has nothing in it that the cache lacks, so a miss needs no read.
    bool all_cached;
    /// Of the keys that Expect last left unread, how many were then read one by one.
    size_t single_reads = 0;
  };
  struct Undo {
    Slot slot;
    InlineBytes<20> subkey;
    Cell before;
  };

  static std::optional<std::string_view> ValueOf(const Cell& cell) {
    return cell.present ? std::optional(cell.View()) : std::nullopt;
  }

  Collection& CollectionAt(size_t index) {
    if (!entry_->collections) [[unlikely]]
      AddCollections();
    return entry_->collections[index];
  }

  /// Leaves the cell dirty and absent, with its old content in the undo log.
  void SetAside(Slot slot, std::string_view subkey, Cell& cell, bool is_new) {
    if (entry_->changed_in != open_batch_) MarkChanged();
    Charge(*entry_, 0, cell.HeapBytes());
    undo_.emplace_back(
        slot, InlineBytes<20>(subkey),
        Cell{std::move(cell.value), cell.known, cell.present, cell.dirty, cell.stored});
    // A removal that the store has yet to learn of would be known here.
    cell.stored = cell.stored && (cell.known || !is_new);
    cell.known = cell.dirty = true;
    cell.present = false;
  }

  void Charge(CacheEntry& entry, size_t added, size_t freed) {
    if (added == freed) return;
    entry.bytes += added - freed;
    bytes_ += added - freed;
    if (entry.changed_in == open_batch_) dirty_bytes_ += added - freed;
  }

  StoredPrefix PrefixOf(const CacheEntry& entry, Slot slot) const;
  void Admit(std::string_view key, uint64_t hash);
  void MarkChanged();
  void AddCollections();
  std::span<Collection> CollectionsOf(CacheEntry& entry) const;
  [[gnu::always_inline]] inline void PrefetchEntries(std::span<CacheEntry* const> entries) const;
  void Preload(std::span<const HashedKey> cold_keys);
  std::optional<std::string_view> GetItem(Slot slot, std::string_view subkey);
  Cell& ItemCell(Slot slot, std::string_view subkey);
  void Load(Slot slot, std::string_view subkey, Cell& cell);
  void Fill(CacheEntry& entry, Cell& cell, std::string_view value);
  void LoadItems(Slot slot, Collection& collection);
  void ScanThroughStore(Slot slot, std::string_view from, ItemVisitor visit);
  void ForgetItem(Slot slot, std::string_view subkey);
  void FreezeEntry(CacheEntry& entry, ByteBuffer& changes);
  void Trim(CacheEntry& entry, size_t index);
  bool HoldsState(CacheEntry& entry) const;
  void Discard(CacheEntry& entry);
  void Evict();

  StoreReader& store_;
  size_t budget_bytes_;
  std::vector<Space> value_spaces_;
  std::vector<Space> collection_spaces_;

  EntryIndex index_;
  /// In no order.
  std::vector<CacheEntry::Owner> entries_;
  /// The place of the next candidate for eviction.
  size_t hand_ = 0;
  std::vector<CacheEntry*> dirty_;
  /// Of the frozen batch: those that are empty, or have items to drop, once it is in the store.
  std::vector<CacheEntry*> to_trim_;
  uint64_t open_batch_ = 1;
  uint64_t released_batch_ = 0;
  size_t bytes_ = 0;
  size_t dirty_bytes_ = 0;

  bool has_collections_ = false;
  uint64_t preloads_ = 0;
  size_t keys_left_unread_ = 0;

  CacheEntry* entry_ = nullptr;
  std::vector<Undo> undo_;
  std::string loaded_;
};

}  // namespace tailrace
