// KeyCache's methods for the items of lists, maps and timers.

#include "state/key_cache.h"

namespace tailrace {

[[gnu::noinline]] void KeyCache::AddCollection(Slot slot) {
  has_collections_ = true;
  CacheEntry::CollectionOwner& collection = entry_->Collections()[slot.index];
  collection = std::make_unique_for_overwrite<Collection>();
  collection->complete = collection_spaces_[slot.index].all_cached;
  // It has room for its first item, which is charged as any other.
  Charge(*entry_, sizeof(Collection) - sizeof(Item), 0);
}

[[gnu::noinline, gnu::flatten]] Cell& KeyCache::ItemCell(Slot slot, std::string_view subkey) {
  Collection& collection = CollectionAt(slot);
  return collection.items.Touch(subkey, [&](Item& added) {
    if (collection.complete) added.cell.NoteAbsent();
    Charge(*entry_, ItemBytes(added), 0);
  });
}

[[gnu::noinline]] Cell* KeyCache::FindToEdit(Slot slot, std::string_view subkey) {
  if (!Get(slot, subkey)) return nullptr;
  if (!slot.is_collection) return &CellAt(slot, subkey);
  SortedItems& items = CollectionAt(slot).items;
  last_edit_.collection = slot.index;
  last_edit_.position = items.LowerBound(subkey);
  return items.TouchAt(last_edit_.position, subkey);
}

[[gnu::noinline]] void KeyCache::ForgetItem(Slot slot, std::string_view subkey) {
  SortedItems& items = CollectionAt(slot).items;
  const SortedItems::Position position = items.LowerBound(subkey);
  Charge(*entry_, 0, ItemBytes(*items.At(position)));
  items.Erase(position);
}

[[gnu::noinline, gnu::flatten]] std::optional<std::string_view> KeyCache::GetItem(
    Slot slot, std::string_view subkey) {
  Collection& collection = CollectionAt(slot);
  if (const Item* item = collection.items.At(collection.items.LowerBound(subkey), subkey))
    return ValueOf(item->cell);
  if (collection.complete) return std::nullopt;
  return LoadItem(slot, subkey);
}

[[gnu::noinline]] std::optional<std::string_view> KeyCache::LoadItem(Slot slot,
                                                                     std::string_view subkey) {
  if (!store_.Get(PrefixOf(*entry_, slot), subkey, loaded_)) return std::nullopt;
  Cell& cell = ItemCell(slot, subkey);
  Fill(*entry_, cell, loaded_);
  CollectionAt(slot).NotePresent(subkey);
  return cell.View();
}

[[gnu::noinline]] void KeyCache::LoadItems(Slot slot, Collection& collection) {
  StoreCursor& cursor = store_.Seek(PrefixOf(*entry_, slot), {});
  for (size_t count = 0; cursor.Valid() && count < kMaxItemsLoaded; cursor.Next(), ++count) {
    Cell& cell = ItemCell(slot, cursor.Subkey());
    if (cell.known) continue;
    Fill(*entry_, cell, cursor.Value());
    collection.NotePresent(cursor.Subkey());
  }
  store_.Finish(cursor);
  collection.large = cursor.Valid();
  collection.complete = !collection.large;
}

[[gnu::flatten]] void KeyCache::Scan(Slot slot, std::string_view from, ItemVisitor visit) {
  LoadIfSmall(slot);
  Collection& collection = CollectionAt(slot);
  if (collection.complete) return collection.ScanCached(from, visit);
  collection.ScanWithStore(store_, PrefixOf(*entry_, slot), from, visit);
}

bool KeyCache::ScanAllKeys(Slot slot, ItemVisitor visit) {
  if (!collection_spaces_[slot.index].all_cached) return false;
  for (const Entries* entries : {&stored_, &unstored_}) {
    for (const CacheEntry::Owner& entry : *entries) {
      if (const auto& collection = entry->Collections()[slot.index])
        collection->ScanCached({}, visit);
    }
  }
  return true;
}

void KeyCache::SetUnlogged(Slot slot, std::string_view subkey,
                           std::optional<std::string_view> value) {
  MarkUnstored();
  Cell& cell = ItemCell(slot, subkey);
  Charge(*entry_, 0, cell.HeapBytes());
  cell = {.value = InlineBytes<32>(value.value_or("")),
          .known = true,
          .present = value.has_value(),
          .progress = Cell::Progress::kLogged,
          .maybe_logged = false,
          .maybe_stored = cell.maybe_stored};
  Charge(*entry_, cell.HeapBytes(), 0);
  if (value) CollectionAt(slot).NotePresent(subkey);
  if (cell.LeavesNoTrace()) ForgetItem(slot, subkey);
}

void KeyCache::SetQueuedAt(Slot slot, size_t clock, Micros time) {
  MarkUnstored();
  CollectionAt(slot).queued_at[clock] = time;
}

}  // namespace tailrace
