#include "state/key_cache.h"

#include <algorithm>
#include <ranges>

#include "common/base/invariant.h"

namespace tailrace {
namespace {

// The most entries that one Commit examines for eviction, which bounds a row's delay.
constexpr size_t kEvictionSteps = 16;
// A list of more entries than this is too large for the processor's cache.
constexpr size_t kManyEntries = 500'000;
// What the allocator and the containers add to an entry.
constexpr size_t kEntryOverhead = EntryIndex::kBytesPerEntry + 16;

}  // namespace

KeyCache::KeyCache(StoreReader& store, size_t budget_bytes)
    : store_(store), budget_bytes_(budget_bytes) {}

KeyCache::Slot KeyCache::AddSlot(SpaceId space, bool is_collection) {
  Invariant(bytes_ == 0, "all slots are added before the first key is cached");
  std::vector<Space>& spaces = is_collection ? collection_spaces_ : value_spaces_;
  spaces.push_back({space, store_.IsEmpty(space)});
  return {is_collection, static_cast<uint32_t>(spaces.size() - 1)};
}

StoredPrefix KeyCache::PrefixOf(const CacheEntry& entry, Slot slot) const {
  const Space& space = (slot.is_collection ? collection_spaces_ : value_spaces_)[slot.index];
  return {space.id, GroupOf(entry.hash), entry.Key()};
}

void KeyCache::Prefetch(std::span<const HashedKey> keys) {
  for (const HashedKey& key : keys) index_.Prefetch(key.hash);
  OnePerKey<CacheEntry*> cached;
  OnePerKey<HashedKey> cold;
  for (const HashedKey& key : keys) {
    if (CacheEntry* entry = index_.FindByHash(key.hash)) {
      cached.push_back(entry);
    } else if (!key.key.empty()) {
      cold.push_back(key);
    }
  }
  if (2 * std::exchange(last_edit_.repeats, 0) > keys.size()) {
    PrefetchForEdits(cached);
  } else {
    PrefetchEntries(cached);
  }
  if (stored_.size() > kManyEntries) PrefetchListings(cached);
  if (cold.size() > 1) Preload(cold);
}

size_t KeyCache::UsualEntrySize() const {
  constexpr size_t kUsualKeySize = 16;
  return CacheEntry::SizeWith(collection_spaces_.size(), value_spaces_.size(), kUsualKeySize);
}

// Prefetches one level of pointers for all entries before it follows any, so that the cache misses
// of a level overlap.
void KeyCache::PrefetchEntries(std::span<CacheEntry* const> entries) const {
  // Or the compiler drops a call of this function as having no effect.
  asm volatile("");
  const size_t size = UsualEntrySize();
  for (const CacheEntry* entry : entries) PrefetchBytes(entry, size);
  if (!has_collections_) return;
  for (CacheEntry* entry : entries) {
    for (const auto& collection : entry->Collections()) {
      if (collection) PrefetchBytes(collection.get(), sizeof(Collection));
    }
  }
  for (CacheEntry* entry : entries) {
    for (const auto& collection : entry->Collections()) {
      if (collection) collection->items.Prefetch();
    }
  }
}

// What Unlist touches when these entries are changed.
void KeyCache::PrefetchListings(std::span<CacheEntry* const> entries) const {
  asm volatile("");
  for (const auto& last : std::span(stored_).last(entries.size())) __builtin_prefetch(last.get());
  for (const CacheEntry* entry : entries) {
    if (!entry->unstored) __builtin_prefetch(&stored_[entry->index]);
  }
}

// The same as PrefetchEntries, but only the way to the item that most calls will edit.
void KeyCache::PrefetchForEdits(std::span<CacheEntry* const> entries) const {
  asm volatile("");
  const size_t size = UsualEntrySize();
  for (const CacheEntry* entry : entries) PrefetchBytes(entry, size);
  for (CacheEntry* entry : entries) {
    if (const auto& collection = entry->Collections()[last_edit_.collection])
      PrefetchBytes(&collection->items, sizeof(SortedItems));
  }
  for (CacheEntry* entry : entries) {
    if (const auto& collection = entry->Collections()[last_edit_.collection])
      collection->items.Prefetch(last_edit_.position);
  }
}

// Reads the values of uncached keys ahead of their calls, but only for the variables that at least
// half of the calls use. To learn which those are, one group of keys in `kGroupsPerSample` is not
// preloaded, and Load counts the reads that follow.
void KeyCache::Preload(std::span<const HashedKey> cold_keys) {
  constexpr uint64_t kGroupsPerSample = 64;
  if (preloads_++ % kGroupsPerSample == 0) {
    sampled_keys_ = cold_keys.size();
    for (Space& space : value_spaces_) space.single_reads = 0;
    return;
  }
  OnePerKey<CacheEntry*> entries;
  for (uint32_t index = 0; index < value_spaces_.size(); ++index) {
    const Space& space = value_spaces_[index];
    if (space.all_cached || 2 * space.single_reads < sampled_keys_) continue;
    for (const auto& [key, hash] : entries.empty() ? cold_keys : cold_keys.first(0)) {
      if (index_.Find(key, hash) != nullptr) continue;
      Admit(key, hash);
      entries.push_back(entry_);
    }
    OnePerKey<StoredPrefix> prefixes;
    for (const CacheEntry* entry : entries) prefixes.push_back(PrefixOf(*entry, {false, index}));
    store_.GetMany(prefixes, [&](size_t i, std::optional<std::string_view> value) {
      Cell& cell = entries[i]->Values()[index];
      if (value) return Fill(*entries[i], cell, *value);
      cell.NoteAbsent();
    });
  }
}

void KeyCache::Admit(std::string_view key, uint64_t hash) {
  const size_t collections = collection_spaces_.size();
  const size_t values = value_spaces_.size();
  entry_ = stored_.emplace_back(CacheEntry::Make(key, hash, collections, values)).get();
  entry_->index = stored_.size() - 1;
  for (const auto& [space, cell] : std::views::zip(value_spaces_, entry_->Values())) {
    if (space.all_cached) cell.NoteAbsent();
  }
  index_.Insert(*entry_);
  Charge(*entry_, kEntryOverhead + CacheEntry::SizeWith(collections, values, key.size()), 0);
}

CacheEntry::Owner KeyCache::Unlist(CacheEntry& entry) {
  Entries& list = entry.unstored ? unstored_ : stored_;
  list.back()->index = entry.index;
  std::swap(list[entry.index], list.back());
  CacheEntry::Owner owner = std::move(list.back());
  list.pop_back();
  return owner;
}

[[gnu::noinline]] void KeyCache::MarkDirty() {
  MarkUnstored();
  entry_->dirty = true;
  entry_->mark = dirty_.size();
  dirty_.push_back(entry_);
  dirty_bytes_ += entry_->bytes;
}

void KeyCache::MarkUnstored() {
  if (entry_->unstored) return;
  unstored_.push_back(Unlist(*entry_));
  entry_->index = unstored_.size() - 1;
  entry_->unstored = true;
  unstored_bytes_ += entry_->bytes;
}

void KeyCache::Rollback() {
  for (auto& [slot, subkey, before] : std::views::reverse(undo_log_)) {
    Cell& cell = CellAt(slot, subkey.View());
    Charge(*entry_, before.HeapBytes(), cell.HeapBytes());
    cell = std::move(before);
    if (!slot.is_collection) continue;
    Collection& collection = CollectionAt(slot);
    if (cell.present) collection.NotePresent(subkey.View());
    // The cell is unknown again, so the store may have an item for it. If the call loaded or
    // scanned the collection after this write, it skipped that item.
    if (!cell.known) {
      collection.complete = false;
      collection.NoteUncovered();
    }
    if (!cell.known || cell.LeavesNoTrace()) ForgetItem(slot, subkey.View());
  }
  Commit();
}

void KeyCache::Fill(CacheEntry& entry, Cell& cell, std::string_view value) {
  cell = {.value = InlineBytes<32>(value), .known = true, .present = true};
  Charge(entry, cell.HeapBytes(), 0);
}

[[gnu::noinline]] void KeyCache::Load(Slot slot, std::string_view subkey, Cell& cell) {
  if (!slot.is_collection) ++value_spaces_[slot.index].single_reads;
  if (store_.Get(PrefixOf(*entry_, slot), subkey, loaded_)) return Fill(*entry_, cell, loaded_);
  cell.NoteAbsent();
}

[[gnu::noinline, gnu::flatten]] void KeyCache::Remove(Slot slot, std::string_view subkey) {
  Cell& cell = CellAt(slot, subkey);
  SaveForUndo(slot, subkey, cell, false);
  if (slot.is_collection && cell.LeavesNoTrace()) ForgetItem(slot, subkey);
}

// A tombstone counts too, and so does a timer that only the store has but whose index entry is
// here.
bool KeyCache::HoldsState(CacheEntry& entry) {
  return std::ranges::any_of(entry.Values(),
                             [](const Cell& cell) {
                               return cell.present || (cell.IsUnstored() && cell.maybe_stored);
                             }) ||
         std::ranges::any_of(entry.Collections(), [](const auto& collection) {
           return collection && (!collection->items.IsEmpty() ||
                                 std::ranges::min(collection->queued_at) != kNever);
         });
}

void KeyCache::Discard(CacheEntry& entry) {
  index_.Erase(entry);
  Charge(entry, 0, entry.bytes);
  Unlist(entry);
}

void KeyCache::DiscardIfEmptied() {
  const auto needs_delete = [](const Cell& cell) {
    return cell.progress == Cell::Progress::kDirty && cell.maybe_logged;
  };
  // Release may still have to visit an entry of the last write-back.
  if (is_writing_back_ || HoldsState(*entry_) ||
      std::ranges::any_of(entry_->Values(), needs_delete))
    return;
  Invariant(entry_->dirty, "only a changed key is discarded early");
  dirty_.back()->mark = entry_->mark;
  dirty_[entry_->mark] = dirty_.back();
  dirty_.pop_back();
  Discard(*std::exchange(entry_, nullptr));
}

// CLOCK eviction: the hand circles the entries and evicts those that were not used since its last
// pass. It skips those of a write-back that the store may not have yet.
void KeyCache::Evict() {
  constexpr size_t kLookAhead = 4;
  for (size_t step = 0; step < kEvictionSteps && bytes_ > budget_bytes_ && !stored_.empty();
       ++step) {
    if (++clock_hand_ >= stored_.size()) clock_hand_ = 0;
    if (clock_hand_ + (2 * kLookAhead) < stored_.size()) {
      PrefetchBytes(stored_[clock_hand_ + (2 * kLookAhead)].get(), CacheEntry::SizeWith(1, 1, 0));
      index_.Prefetch(stored_[clock_hand_ + kLookAhead]->hash);
    }
    CacheEntry& entry = *stored_[clock_hand_];
    const bool was_used = std::exchange(entry.recently_used, false);
    if (was_used || (is_writing_back_ && entry.mark == write_backs_)) continue;
    const bool holds_state = HoldsState(entry);
    Discard(entry);
    // Once state has been evicted, a miss no longer proves that a key has none.
    if (!holds_state) continue;
    for (Space& space : value_spaces_) space.all_cached = false;
    for (Space& space : collection_spaces_) space.all_cached = false;
  }
}

}  // namespace tailrace
