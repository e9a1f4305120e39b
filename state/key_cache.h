#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <boost/container/static_vector.hpp>

#include "state/changelog.h"
#include "state/entry_index.h"
#include "state/key_codec.h"
#include "state/store_reader.h"

namespace tailrace {

struct HashedKey {
  std::string_view key;
  uint64_t hash;
};

/// The write-back cache of one operator on one worker, over raw bytes. Not thread-safe.
///
/// A changed key is pinned here until a write-back has taken it to the store, which may be many
/// batches later. So the store is up to date for every key that is not cached, and a miss can
/// simply read it. What is set and removed between two write-backs never reaches the store.
///
/// Reads and writes act on the current key, between Enter and Commit or Rollback. Each write saves
/// the old cell in an undo log, which Rollback replays. A returned view is valid until the next
/// call. A failed read of the store looks like an absent value: check StoreReader::Outcome.
class KeyCache {
 public:
  /// A handle to one variable, or to the timers, in every entry.
  struct Slot {
    bool is_collection;
    uint32_t index;
  };
  /// It must not call the cache.
  using ItemVisitor = Collection::ItemVisitor;

  /// The most keys that one call of Prefetch takes.
  static constexpr size_t kMaxPrefetchKeys = 32;
  template <class T>
  using OnePerKey = boost::container::static_vector<T, kMaxPrefetchKeys>;

  /// `store` must outlive the cache. Pinned entries can take it over `budget_bytes`.
  KeyCache(StoreReader& store, size_t budget_bytes);

  /// Add all slots before the first key is cached. A slot that is no collection holds one value,
  /// under the empty subkey.
  Slot AddSlot(SpaceId space, bool is_collection);

  /// A hint that these keys will be entered soon. It prefetches the cached ones into the CPU's
  /// cache, and reads the others from the store with one MultiGet for each variable. Call it only
  /// between handler calls.
  void Prefetch(std::span<const HashedKey> keys);

  /// Makes `key` the current key. It must not be empty.
  void Enter(std::string_view key, uint64_t hash) {
    entry_ = index_.Find(key, hash);
    if (entry_ == nullptr) [[unlikely]]
      return Admit(key, hash);
    entry_->recently_used = true;
  }
  std::string_view Key() const { return entry_->Key(); }
  uint8_t Group() const { return GroupOf(entry_->hash); }
  void Commit() {
    undo_log_.clear();
    if (bytes_ > budget_bytes_) Evict();
  }
  void Rollback();
  /// Frees the current key at once, if it has no state and leaves nothing to log. Call it after
  /// Commit, and only for a key that was changed since the last Freeze.
  void DiscardIfEmptied();

  std::optional<std::string_view> Get(Slot slot, std::string_view subkey) {
    if (slot.is_collection) return GetItem(slot, subkey);
    Cell& cell = entry_->Values()[slot.index];
    if (!cell.known) [[unlikely]]
      Load(slot, {}, cell);
    return ValueOf(cell);
  }

  /// Returns `size` bytes for the caller to fill. Pass `is_new` only if the subkey has no value
  /// now: a removal then needs no delete in the store.
  char* Put(Slot slot, std::string_view subkey, size_t size, bool is_new = false) {
    Cell& cell = CellAt(slot, subkey);
    SaveForUndo(slot, subkey, cell, is_new);
    cell.present = true;
    if (slot.is_collection) CollectionAt(slot).NotePresent(subkey);
    char* bytes = cell.value.Replace(size);
    Charge(*entry_, cell.HeapBytes(), 0);
    return bytes;
  }
  /// Like Put, but the bytes hold the present value. Empty if there is none.
  std::span<char> Edit(Slot slot, std::string_view subkey) {
    Cell* cell = slot.is_collection ? CollectionAt(slot).items.TouchAt(last_edit_.position, subkey)
                                    : nullptr;
    if (cell != nullptr) {
      ++last_edit_.repeats;
    } else {
      cell = FindToEdit(slot, subkey);
    }
    if (cell == nullptr || !cell->present) return {};
    if (!entry_->dirty) MarkDirty();
    undo_log_.emplace_back(slot, subkey, std::as_const(*cell));
    cell->progress = Cell::Progress::kDirty;
    return cell->value.Bytes();
  }
  void Remove(Slot slot, std::string_view subkey);
  /// Loads a small collection whole, with one seek. That saves a read for each item used later.
  void LoadIfSmall(Slot slot) {
    Collection& collection = CollectionAt(slot);
    if (!collection.complete && !collection.large) LoadItems(slot, collection);
  }
  /// Visits a collection in subkey order, starting at `from`.
  void Scan(Slot slot, std::string_view from, ItemVisitor visit);
  /// Visits that collection of every key. Returns false, at once, if some may be only in the store.
  bool ScanAllKeys(Slot slot, ItemVisitor visit);

  /// The next three are for the timers' indexes, which the changelog leaves out. Rollback does not
  /// undo the writes.
  void SetUnlogged(Slot slot, std::string_view subkey, std::optional<std::string_view> value);
  /// Collection::queued_at, of the current key.
  Micros QueuedAt(Slot slot, size_t clock) const { return QueuedAt(entry_, slot, clock); }
  void SetQueuedAt(Slot slot, size_t clock, Micros time);
  /// The same for any key, without a read of the store.
  Micros QueuedAt(const HashedKey& key, Slot slot, size_t clock) const {
    return QueuedAt(index_.Find(key.key, key.hash), slot, clock);
  }

  /// Ends the open batch, and logs its net changes. Release must come before the next Freeze.
  void Freeze(ChangelogWriter& log);
  /// Appends all that the store lacks to `changes`. Call it only just after Freeze. `prepare` runs
  /// for each key first, with that key as the current one.
  ///
  /// A changed key pins all its cached items. So if those have crowded the changes out, Release
  /// sheds the items of large collections of which few have changed.
  void WriteBack(ByteBuffer& changes, bool is_crowded, FunctionRef<void()> prepare);
  /// Unpins the entries of a write-back. Call it once the store has applied that.
  void Release();
  /// Frees all entries. No other call may follow.
  void Close() {
    stored_.clear();
    unstored_.clear();
  }

  /// Whether work that can wait may pin more entries.
  bool HasRoom() const { return unstored_bytes_ < budget_bytes_ / 2; }
  size_t Bytes() const { return bytes_; }
  /// The size of the entries that the open batch has changed.
  size_t DirtyBytes() const { return dirty_bytes_; }
  /// The size of the entries that wait for a write-back, the dirty ones included.
  size_t UnstoredBytes() const { return unstored_bytes_; }

 private:
  struct Space {
    SpaceId id;
    /// The cache has all that the store has in this space, so a miss needs no read. This holds from
    /// a start on an empty space until the cache first drops state.
    bool all_cached;
    /// How many values were read one at a time since Preload last took a sample.
    size_t single_reads = 0;
  };
  struct UndoRecord {
    UndoRecord(Slot of, std::string_view item, Cell& moved)
        : slot(of), subkey(item), before(std::move(moved)) {}
    // NOLINTNEXTLINE(modernize-pass-by-value): a move costs as much as a copy here
    UndoRecord(Slot of, std::string_view item, const Cell& copied)
        : slot(of), subkey(item), before(copied) {}

    Slot slot;
    InlineBytes<20> subkey;
    Cell before;
  };
  using Entries = std::vector<CacheEntry::Owner>;

  /// A collection with up to this many items is read whole.
  static constexpr size_t kMaxItemsLoaded = 512;

  static size_t ItemBytes(const Item& item) {
    // The leaf's spare room is a fifth as much again.
    return (sizeof item * 6 / 5) + item.subkey.HeapBytes() + item.cell.HeapBytes();
  }
  static std::optional<std::string_view> ValueOf(const Cell& cell) {
    return cell.present ? std::optional(cell.View()) : std::nullopt;
  }
  static Micros QueuedAt(CacheEntry* entry, Slot slot, size_t clock) {
    const Collection* timers = entry != nullptr ? entry->Collections()[slot.index].get() : nullptr;
    return timers != nullptr ? timers->queued_at[clock] : kNever;
  }

  Collection& CollectionAt(Slot slot) {
    const CacheEntry::CollectionOwner& collection = entry_->Collections()[slot.index];
    if (!collection) AddCollection(slot);
    return *collection;
  }

  Cell& CellAt(Slot slot, std::string_view subkey) {
    return slot.is_collection ? ItemCell(slot, subkey) : entry_->Values()[slot.index];
  }

  /// Moves the cell's content to the undo log, and leaves the cell dirty and absent.
  void SaveForUndo(Slot slot, std::string_view subkey, Cell& cell, bool is_new) {
    if (!entry_->dirty) MarkDirty();
    Charge(*entry_, 0, cell.HeapBytes());
    // If the caller says that a cell we never loaded has no value, then the store has none either.
    // A removal that the store lacks would have left a known cell here.
    const bool was_never_stored = is_new && !cell.known;
    undo_log_.emplace_back(slot, subkey, cell);
    if (was_never_stored) cell.maybe_logged = cell.maybe_stored = false;
    cell.known = true;
    cell.present = false;
    cell.progress = Cell::Progress::kDirty;
  }

  void Charge(CacheEntry& entry, size_t added, size_t freed) {
    if (added == freed) return;
    entry.bytes += added - freed;
    bytes_ += added - freed;
    if (entry.dirty) dirty_bytes_ += added - freed;
    if (entry.unstored) unstored_bytes_ += added - freed;
  }

  // In key_cache.cc: keys and values.
  StoredPrefix PrefixOf(const CacheEntry& entry, Slot slot) const;
  size_t UsualEntrySize() const;
  void Admit(std::string_view key, uint64_t hash);
  CacheEntry::Owner Unlist(CacheEntry& entry);
  void MarkDirty();
  void MarkUnstored();
  void PrefetchEntries(std::span<CacheEntry* const> entries) const;
  void PrefetchListings(std::span<CacheEntry* const> entries) const;
  void PrefetchForEdits(std::span<CacheEntry* const> entries) const;
  void Preload(std::span<const HashedKey> cold_keys);
  void Load(Slot slot, std::string_view subkey, Cell& cell);
  void Fill(CacheEntry& entry, Cell& cell, std::string_view value);
  static bool HoldsState(CacheEntry& entry);
  void Discard(CacheEntry& entry);
  void Evict();

  // In key_cache_items.cc: the items of collections.
  void AddCollection(Slot slot);
  std::optional<std::string_view> GetItem(Slot slot, std::string_view subkey);
  Cell* FindToEdit(Slot slot, std::string_view subkey);
  Cell& ItemCell(Slot slot, std::string_view subkey);
  std::optional<std::string_view> LoadItem(Slot slot, std::string_view subkey);
  void LoadItems(Slot slot, Collection& collection);
  void ForgetItem(Slot slot, std::string_view subkey);

  // In key_cache_batches.cc: what happens at a batch's end.
  void FreezeEntry(CacheEntry& entry, ChangelogWriter& log);
  void WriteBackEntry(CacheEntry& entry, bool is_crowded, ByteBuffer& changes);
  void Trim(CacheEntry& entry, size_t index);

  StoreReader& store_;
  size_t budget_bytes_;
  std::vector<Space> value_spaces_;
  std::vector<Space> collection_spaces_;

  EntryIndex index_;
  /// Each entry is in one of these two, in no order.
  Entries stored_;
  Entries unstored_;
  /// The index in `stored_` that eviction examined last.
  size_t clock_hand_ = 0;
  std::vector<CacheEntry*> dirty_;
  /// The entries of the last write-back that Release must revisit, because they hold no state, or
  /// have tombstones or too many items.
  std::vector<CacheEntry*> to_trim_;
  uint32_t write_backs_ = 0;
  /// The store may not have the last write-back yet.
  bool is_writing_back_ = false;
  size_t bytes_ = 0;
  size_t dirty_bytes_ = 0;
  size_t unstored_bytes_ = 0;

  bool has_collections_ = false;
  /// Keys tend to have the same items, as they do the same open windows. So where one key's edit
  /// found its item, the next key's mostly will.
  struct {
    uint32_t collection = 0;
    SortedItems::Position position{};
    /// How often that held since the last Prefetch.
    size_t repeats = 0;
  } last_edit_;
  uint64_t preloads_ = 0;
  size_t sampled_keys_ = 0;

  CacheEntry* entry_ = nullptr;
  std::vector<UndoRecord> undo_log_;
  std::string loaded_;
};

}  // namespace tailrace
