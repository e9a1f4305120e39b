#include "state/key_cache.h"

#include <algorithm>
#include <ranges>

namespace tailrace {
namespace {

// A collection up to this size is read whole and kept.
constexpr size_t kSmallCollection = 512;
// How many entries one call looks at for eviction.
constexpr size_t kEvictionSteps = 16;
// What the allocator and the containers add to an entry, and to an item.
constexpr size_t kEntryOverhead = EntryIndex::kBytesPerEntry + 16;
constexpr size_t kItemOverhead = sizeof(Item) / 2;

size_t ItemBytes(const Item& item) {
  return sizeof item + kItemOverhead + item.subkey.HeapBytes() + item.cell.HeapBytes();
}

void FreezeCell(const StoredPrefix& prefix, std::string_view subkey, Cell& cell,
                ByteBuffer& changes) {
  if (!cell.dirty) return;
  if (cell.present || cell.stored) {
    AppendChange(cell.present ? ChangeKind::kPut : ChangeKind::kDelete, prefix, subkey, cell.View(),
                 changes);
  }
  cell.dirty = false;
  // A deletion counts as stored until it is applied, so that its cell goes on hiding the old value.
  cell.stored = cell.stored || cell.present;
}

}  // namespace

KeyCache::KeyCache(StoreReader& store, size_t budget_bytes)
    : store_(store), budget_bytes_(budget_bytes) {}

KeyCache::Slot KeyCache::AddSlot(SpaceId space, bool is_collection) {
  std::vector<Space>& spaces = is_collection ? collection_spaces_ : value_spaces_;
  spaces.push_back({space, store_.IsEmpty(space)});
  return {is_collection, static_cast<uint32_t>(spaces.size() - 1)};
}

StoredPrefix KeyCache::PrefixOf(const CacheEntry& entry, Slot slot) const {
  const Space& space = (slot.is_collection ? collection_spaces_ : value_spaces_)[slot.index];
  return {space.id, GroupOf(entry.hash), entry.Key()};
}

std::span<Collection> KeyCache::CollectionsOf(CacheEntry& entry) const {
  return {entry.collections.get(), entry.collections ? collection_spaces_.size() : 0};
}

void KeyCache::Expect(std::span<const HashedKey> keys) {
  for (const HashedKey& key : keys) index_.Prefetch(key.hash);
  OnePerKey<CacheEntry*> cached;
  OnePerKey<HashedKey> cold;
  for (const HashedKey& key : keys) {
    if (CacheEntry* entry = index_.Guess(key.hash)) {
      cached.push_back(entry);
    } else if (!key.key.empty()) {
      cold.push_back(key);
    }
  }
  PrefetchEntries(cached);
  if (cold.size() > 1) Preload(cold);
}

// One level of pointers at a time, so that the processor waits for all of a level at once.
void KeyCache::PrefetchEntries(std::span<CacheEntry* const> entries) const {
  constexpr size_t kUsualKeySize = 16;
  const size_t size = CacheEntry::SizeWith(value_spaces_.size(), kUsualKeySize);
  for (const CacheEntry* entry : entries) PrefetchBytes(entry, size);
  if (!has_collections_) return;
  for (CacheEntry* entry : entries) {
    const std::span<Collection> collections = CollectionsOf(*entry);
    if (!collections.empty()) PrefetchBytes(collections.data(), collections.size_bytes());
  }
  for (CacheEntry* entry : entries) {
    for (const Collection& collection : CollectionsOf(*entry)) collection.items.Prefetch();
  }
}

// Only the values that most calls read. To learn which those are, a group now and then goes
// without.
void KeyCache::Preload(std::span<const HashedKey> cold_keys) {
  constexpr uint64_t kGroupsPerSample = 64;
  if (preloads_++ % kGroupsPerSample == 0) {
    keys_left_unread_ = cold_keys.size();
    for (Space& space : value_spaces_) space.single_reads = 0;
    return;
  }
  OnePerKey<CacheEntry*> entries;
  for (uint32_t index = 0; index < value_spaces_.size(); ++index) {
    const Space& space = value_spaces_[index];
    if (space.all_cached || 2 * space.single_reads < keys_left_unread_) continue;
    for (const auto& [key, hash] : entries.empty() ? cold_keys : cold_keys.first(0)) {
      if (index_.Find(key, hash) != nullptr) continue;
      Admit(key, hash);
      entries.push_back(entry_);
    }
    OnePerKey<StoredPrefix> prefixes;
    for (const CacheEntry* entry : entries) prefixes.push_back(PrefixOf(*entry, {false, index}));
    store_.GetMany(prefixes, [&](size_t place, std::optional<std::string_view> value) {
      Cell& cell = entries[place]->Values()[index];
      if (value) return Fill(*entries[place], cell, *value);
      cell = Cell::KnownAbsent();
    });
  }
}

void KeyCache::Admit(std::string_view key, uint64_t hash) {
  entry_ = entries_.emplace_back(CacheEntry::Make(key, hash, value_spaces_.size())).get();
  entry_->place = entries_.size() - 1;
  for (const auto& [space, cell] : std::views::zip(value_spaces_, entry_->Values())) {
    if (space.all_cached) cell = Cell::KnownAbsent();
  }
  index_.Insert(*entry_);
  Charge(*entry_, kEntryOverhead + CacheEntry::SizeWith(value_spaces_.size(), key.size()), 0);
}

[[gnu::noinline]] void KeyCache::MarkChanged() {
  entry_->changed_in = open_batch_;
  dirty_.push_back(entry_);
  dirty_bytes_ += entry_->bytes;
}

void KeyCache::Rollback() {
  for (auto& [slot, subkey, before] : std::views::reverse(undo_)) {
    Cell& cell = slot.is_collection ? ItemCell(slot, subkey.View()) : entry_->Values()[slot.index];
    Charge(*entry_, before.HeapBytes(), cell.HeapBytes());
    cell = std::move(before);
    if (!slot.is_collection) continue;
    // A scan since the change may have passed over the stored item that this cell was hiding.
    if (!cell.known) CollectionAt(slot.index).complete = false;
    if (!cell.known || (!cell.present && !cell.stored)) ForgetItem(slot, subkey.View());
  }
  Commit();
}

[[gnu::noinline]] void KeyCache::AddCollections() {
  has_collections_ = true;
  entry_->collections = std::make_unique<Collection[]>(collection_spaces_.size());
  for (const auto& [space, collection] :
       std::views::zip(collection_spaces_, CollectionsOf(*entry_))) {
    collection.complete = space.all_cached;
  }
  Charge(*entry_, collection_spaces_.size() * sizeof(Collection), 0);
}

[[gnu::noinline]] Cell& KeyCache::ItemCell(Slot slot, std::string_view subkey) {
  Collection& collection = CollectionAt(slot.index);
  const SortedItems::Place place = collection.items.LowerBound(subkey);
  if (Item* item = collection.items.At(place, subkey)) return item->cell;
  Item& item = collection.items.Insert(
      place, {InlineBytes<20>(subkey), collection.complete ? Cell::KnownAbsent() : Cell()});
  Charge(*entry_, ItemBytes(item), 0);
  return item.cell;
}

void KeyCache::ForgetItem(Slot slot, std::string_view subkey) {
  SortedItems& items = CollectionAt(slot.index).items;
  const SortedItems::Place place = items.LowerBound(subkey);
  Charge(*entry_, 0, ItemBytes(*items.At(place)));
  items.Erase(place);
}

void KeyCache::Fill(CacheEntry& entry, Cell& cell, std::string_view value) {
  cell = {.value = InlineBytes<32>(value), .known = true, .present = true};
  Charge(entry, cell.HeapBytes(), 0);
}

[[gnu::noinline]] void KeyCache::Load(Slot slot, std::string_view subkey, Cell& cell) {
  if (!slot.is_collection) ++value_spaces_[slot.index].single_reads;
  if (store_.Get(PrefixOf(*entry_, slot), subkey, loaded_)) return Fill(*entry_, cell, loaded_);
  cell = Cell::KnownAbsent();
}

[[gnu::noinline]] std::optional<std::string_view> KeyCache::GetItem(Slot slot,
                                                                    std::string_view subkey) {
  if (Collection& collection = CollectionAt(slot.index); collection.complete) {
    const Item* item = collection.items.At(collection.items.LowerBound(subkey), subkey);
    return item == nullptr ? std::nullopt : ValueOf(item->cell);
  }
  Cell& cell = ItemCell(slot, subkey);
  if (!cell.known) Load(slot, subkey, cell);
  if (cell.present) return cell.View();
  if (!cell.stored) ForgetItem(slot, subkey);
  return std::nullopt;
}

void KeyCache::Remove(Slot slot, std::string_view subkey) {
  Cell& cell = slot.is_collection ? ItemCell(slot, subkey) : entry_->Values()[slot.index];
  SetAside(slot, subkey, cell, false);
  if (slot.is_collection && !cell.stored) ForgetItem(slot, subkey);
}

void KeyCache::LoadItems(Slot slot, Collection& collection) {
  StoreCursor cursor = store_.Seek(PrefixOf(*entry_, slot), {});
  for (size_t count = 0; cursor.Valid() && count < kSmallCollection; cursor.Next(), ++count) {
    Cell& cell = ItemCell(slot, cursor.Subkey());
    if (!cell.known) Fill(*entry_, cell, cursor.Value());
  }
  store_.Finish(cursor);
  collection.large = cursor.Valid();
  collection.complete = !collection.large;
}

void KeyCache::Scan(Slot slot, std::string_view from, ItemVisitor visit) {
  LoadIfSmall(slot);
  auto& [items, complete, large] = CollectionAt(slot.index);
  if (!complete) return ScanThroughStore(slot, from, visit);
  for (auto place = items.LowerBound(from); const Item* item = items.At(place);
       place = items.After(place)) {
    if (item->cell.present && !visit(item->subkey.View(), item->cell.View())) return;
  }
}

void KeyCache::ScanThroughStore(Slot slot, std::string_view from, ItemVisitor visit) {
  SortedItems& items = CollectionAt(slot.index).items;
  SortedItems::Place place = items.LowerBound(from);
  StoreCursor cursor = store_.Seek(PrefixOf(*entry_, slot), from);
  for (bool more = true; more && (cursor.Valid() || items.At(place) != nullptr);) {
    const Item* item = items.At(place);
    if (item == nullptr || (cursor.Valid() && cursor.Subkey() < item->subkey.View())) {
      more = visit(cursor.Subkey(), cursor.Value());
      cursor.Next();
      continue;
    }
    if (cursor.Valid() && cursor.Subkey() == item->subkey.View()) cursor.Next();
    if (item->cell.present) more = visit(item->subkey.View(), item->cell.View());
    place = items.After(place);
  }
  store_.Finish(cursor);
}

void KeyCache::Freeze(ByteBuffer& changes) {
  for (const auto group : std::views::chunk(std::span(dirty_), kMostExpected)) {
    PrefetchEntries(group);
    for (CacheEntry* entry : group) FreezeEntry(*entry, changes);
  }
  dirty_.clear();
  dirty_bytes_ = 0;
  ++open_batch_;
}

void KeyCache::FreezeEntry(CacheEntry& entry, ByteBuffer& changes) {
  for (uint32_t i = 0; i < entry.Values().size(); ++i) {
    FreezeCell(PrefixOf(entry, {false, i}), {}, entry.Values()[i], changes);
  }
  bool needs_trim = false;
  for (uint32_t i = 0; i < CollectionsOf(entry).size(); ++i) {
    const StoredPrefix prefix = PrefixOf(entry, {true, i});
    size_t count = 0;
    entry.collections[i].items.ForEach([&](Item& item) {
      FreezeCell(prefix, item.subkey.View(), item.cell, changes);
      needs_trim |= !item.cell.present || ++count > kSmallCollection;
    });
    needs_trim |= entry.collections[i].large;
  }
  if (needs_trim || !HoldsState(entry)) to_trim_.push_back(&entry);
}

void KeyCache::Release() {
  released_batch_ = open_batch_ - 1;
  for (const auto group : std::views::chunk(std::span(to_trim_), kMostExpected)) {
    PrefetchEntries(group);
    for (const CacheEntry* entry : group) index_.Prefetch(entry->hash);
    for (CacheEntry* entry : group) {
      for (size_t i = 0; i < CollectionsOf(*entry).size(); ++i) Trim(*entry, i);
      if (entry->changed_in == released_batch_ && !HoldsState(*entry)) Discard(*entry);
    }
  }
  to_trim_.clear();
}

// A busy key is never evicted, so what the store now has must leave its collections this way.
void KeyCache::Trim(CacheEntry& entry, size_t index) {
  Collection& collection = entry.collections[index];
  size_t present = 0;
  collection.items.ForEach([&](const Item& item) { present += item.cell.present ? 1 : 0; });
  const bool too_many = present > kSmallCollection;
  collection.items.EraseIf([&](const Item& item) {
    if (item.cell.dirty || (item.cell.present && !too_many)) return false;
    Charge(entry, 0, ItemBytes(item));
    return true;
  });
  collection.large = too_many;
  if (too_many) collection.complete = collection_spaces_[index].all_cached = false;
}

bool KeyCache::HoldsState(CacheEntry& entry) const {
  return std::ranges::any_of(entry.Values(), &Cell::present) ||
         !std::ranges::all_of(CollectionsOf(entry), &SortedItems::IsEmpty, &Collection::items);
}

void KeyCache::Discard(CacheEntry& entry) {
  index_.Erase(entry);
  bytes_ -= entry.bytes;
  const uint32_t place = entry.place;
  entries_.back()->place = place;
  std::swap(entries_[place], entries_.back());
  entries_.pop_back();
}

// The hand goes round, and spares an entry that was used since it last came by.
void KeyCache::Evict() {
  constexpr size_t kLookAhead = 4;
  for (size_t step = 0; step < kEvictionSteps && bytes_ > budget_bytes_; ++step) {
    if (++hand_ >= entries_.size()) hand_ = 0;
    if (hand_ + (2 * kLookAhead) < entries_.size()) {
      PrefetchBytes(entries_[hand_ + (2 * kLookAhead)].get(), CacheEntry::SizeWith(1, 0));
      index_.Prefetch(entries_[hand_ + kLookAhead]->hash);
    }
    CacheEntry& entry = *entries_[hand_];
    const bool was_used = entry.recently_used != 0;
    entry.recently_used = 0;
    if (was_used || entry.changed_in > released_batch_) continue;
    const bool holds_state = HoldsState(entry);
    Discard(entry);
    if (!holds_state) continue;
    for (Space& space : value_spaces_) space.all_cached = false;
    for (Space& space : collection_spaces_) space.all_cached = false;
  }
}

}  // namespace tailrace
