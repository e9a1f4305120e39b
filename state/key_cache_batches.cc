// KeyCache's methods that take changes to the changelog and to the store.

#include <algorithm>
#include <ranges>

#include "common/base/invariant.h"
#include "state/key_cache.h"

namespace tailrace {
namespace {

// One collection may keep the cache's budget divided by this.
constexpr size_t kLargestShare = 16;
constexpr size_t kLeastItemsToShed = 32;

void LogCell(SpaceId space, std::string_view subkey, Cell& cell, ChangelogWriter& log) {
  if (cell.progress != Cell::Progress::kDirty) return;
  if (cell.present) {
    log.Put(space, subkey, cell.View(), !cell.maybe_logged);
  } else if (cell.maybe_logged) {
    log.Delete(space, subkey);
  }
  cell.progress = Cell::Progress::kLogged;
  cell.maybe_logged = cell.present;
}

void WriteBackCell(const StoredPrefix& prefix, std::string_view subkey, Cell& cell,
                   ByteBuffer& changes) {
  if (!cell.IsUnstored()) return;
  if (cell.present || cell.maybe_stored) {
    AppendChange(cell.present ? ChangeKind::kPut : ChangeKind::kDelete, prefix, subkey, cell.View(),
                 changes);
  }
  cell.progress = Cell::Progress::kStored;
  // A removed cell stays `maybe_stored`, because the store has the old value until it applies these
  // changes. The cell must stay cached until then, to hide that value.
  cell.maybe_stored = cell.maybe_stored || cell.present;
}

}  // namespace

void KeyCache::Freeze(ChangelogWriter& log) {
  Invariant(undo_log_.empty(), "no handler call is open at a freeze");
  Invariant(!is_writing_back_, "a write-back is released before the next freeze");
  for (const auto group : std::views::chunk(std::span(dirty_), kMaxPrefetchKeys)) {
    PrefetchEntries(group);
    OnePerKey<CacheEntry*> emptied;
    for (CacheEntry* entry : group) {
      FreezeEntry(*entry, log);
      if (HoldsState(*entry)) continue;
      index_.Prefetch(entry->hash);
      __builtin_prefetch(&unstored_[entry->index]);
      __builtin_prefetch(unstored_[unstored_.size() - 1 - emptied.size()].get());
      emptied.push_back(entry);
    }
    for (CacheEntry* entry : emptied) Discard(*entry);
  }
  dirty_.clear();
  dirty_bytes_ = 0;
}

[[gnu::flatten]] void KeyCache::FreezeEntry(CacheEntry& entry, ChangelogWriter& log) {
  entry.dirty = false;
  log.SetKey(entry.Key());
  for (const auto& [space, cell] : std::views::zip(value_spaces_, entry.Values()))
    LogCell(space.id, {}, cell, log);
  for (size_t i = 0; i < collection_spaces_.size(); ++i) {
    Collection* collection = entry.Collections()[i].get();
    if (collection == nullptr) continue;
    collection->items.EraseTouchedIf([&](Item& item) {
      LogCell(collection_spaces_[i].id, item.subkey.View(), item.cell, log);
      if (!item.cell.LeavesNoTrace()) return false;
      Charge(entry, 0, ItemBytes(item));
      return true;
    });
  }
}

void KeyCache::WriteBack(ByteBuffer& changes, bool is_crowded, FunctionRef<void()> prepare) {
  Invariant(dirty_.empty(), "a write-back takes only what the changelog has");
  ++write_backs_;
  is_writing_back_ = true;
  for (const auto owners : std::views::chunk(std::span(unstored_), kMaxPrefetchKeys)) {
    OnePerKey<CacheEntry*> group;
    for (const CacheEntry::Owner& owner : owners) group.push_back(owner.get());
    PrefetchEntries(group);
    for (CacheEntry::Owner& owner : owners) {
      entry_ = owner.get();
      prepare();
      WriteBackEntry(*entry_, is_crowded, changes);
      entry_->index = stored_.size();
      stored_.push_back(std::move(owner));
    }
  }
  unstored_.clear();
  unstored_bytes_ = 0;
}

void KeyCache::WriteBackEntry(CacheEntry& entry, bool is_crowded, ByteBuffer& changes) {
  entry.unstored = false;
  entry.mark = write_backs_;
  for (uint32_t i = 0; i < value_spaces_.size(); ++i)
    WriteBackCell(PrefixOf(entry, {false, i}), {}, entry.Values()[i], changes);
  bool needs_trim = false;
  for (uint32_t i = 0; i < collection_spaces_.size(); ++i) {
    Collection* collection = entry.Collections()[i].get();
    if (collection == nullptr) continue;
    const StoredPrefix prefix = PrefixOf(entry, {true, i});
    size_t count = 0;
    size_t changed = 0;
    collection->items.ForEach([&](Item& item) {
      changed += item.cell.IsUnstored() ? 1 : 0;
      WriteBackCell(prefix, item.subkey.View(), item.cell, changes);
      needs_trim |= !item.cell.present;
      ++count;
    });
    collection->is_to_shed = is_crowded && count >= kLeastItemsToShed && changed < count / 4;
    needs_trim |= collection->is_to_shed || collection->large || count > kMaxItemsLoaded;
  }
  if (needs_trim || !HoldsState(entry)) to_trim_.push_back(&entry);
}

void KeyCache::Release() {
  is_writing_back_ = false;
  for (const auto group : std::views::chunk(std::span(to_trim_), kMaxPrefetchKeys)) {
    PrefetchEntries(group);
    for (const CacheEntry* entry : group) index_.Prefetch(entry->hash);
    for (CacheEntry* entry : group) {
      for (size_t i = 0; i < collection_spaces_.size(); ++i) {
        if (entry->Collections()[i]) Trim(*entry, i);
      }
      if (!entry->unstored && !HoldsState(*entry)) Discard(*entry);
    }
  }
  to_trim_.clear();
}

// Drops the tombstones that the store has applied, and all stored items if the collection has grown
// too large. Eviction cannot do this, because it never evicts a key that is in constant use.
void KeyCache::Trim(CacheEntry& entry, size_t index) {
  Collection& collection = *entry.Collections()[index];
  size_t present = 0;
  size_t bytes = 0;
  collection.items.ForEach([&](const Item& item) {
    present += item.cell.present ? 1 : 0;
    bytes += ItemBytes(item);
  });
  const bool too_many = std::exchange(collection.is_to_shed, false) ||
                        (present > kMaxItemsLoaded && bytes > budget_bytes_ / kLargestShare);
  collection.items.EraseIf([&](const Item& item) {
    if (item.cell.IsUnstored() || (item.cell.present && !too_many)) return false;
    Charge(entry, 0, ItemBytes(item));
    return true;
  });
  collection.large = too_many;
  if (!too_many) return;
  collection.complete = collection_spaces_[index].all_cached = false;
  collection.NoteUncovered();
}

}  // namespace tailrace
