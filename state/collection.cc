#include "state/collection.h"

namespace tailrace {
namespace {

// Passing fewer tombstones than these costs less than remembering them.
constexpr size_t kLeastCachedTombstones = 64;
constexpr size_t kLeastStoredTombstones = 16;

}  // namespace

Collection::Dead& Collection::GetDead() {
  if (!dead_) dead_ = std::make_unique<Dead>();
  return *dead_;
}

[[gnu::noinline]] SortedItems::Position Collection::SkipTombstones(SortedItems::Position from) {
  SortedItems::Position at = from;
  std::string_view last;
  size_t steps = 0;
  for (const Item* item = items.At(at); item != nullptr && !item->cell.present;
       item = items.At(at), ++steps) {
    last = item->subkey.View();
    const std::string* end = dead_ ? dead_->cached.EndOf(last) : nullptr;
    at = end != nullptr ? items.LowerBound(*end) : items.After(at);
    // Two jumps are enough to join their ranges, so that splits do not crowd the large ones out.
    if (end != nullptr) steps += kLeastCachedTombstones / 2;
  }
  if (steps >= kLeastCachedTombstones)
    GetDead().cached.Add(std::string(items.At(from)->subkey.View()), std::string(last) + '\0');
  return at;
}

const std::string* Collection::EndOfStoredRange(std::string_view subkey) const {
  return dead_ ? dead_->stored.EndOf(subkey) : nullptr;
}

// Moves the cursor on to an item that no cached cell hides. It has just come from `from`.
void Collection::SkipHidden(StoreCursor& cursor, const StoredPrefix& prefix,
                            std::string_view from) {
  size_t steps = cursor.TombstonesPassed();
  for (; cursor.Valid(); steps += 1 + cursor.TombstonesPassed()) {
    const std::string_view subkey = cursor.Subkey();
    if (items.At(items.LowerBound(subkey), subkey) == nullptr) break;
    if (const std::string* end = EndOfStoredRange(subkey)) {
      cursor.Seek(prefix, *end);
      // So that the range grows back to `from`.
      steps += kLeastStoredTombstones;
    } else {
      cursor.Next();
    }
  }
  if (steps < kLeastStoredTombstones) return;
  GetDead().stored.Add(std::string(from),
                       std::string(cursor.Valid() ? cursor.Subkey() : DeadRanges::kEnd));
}

[[gnu::noinline]] void Collection::ScanWithStore(StoreReader& store, const StoredPrefix& prefix,
                                                 std::string_view from, ItemVisitor visit) {
  const std::string* end = EndOfStoredRange(from);
  StoreCursor& cursor = store.Seek(prefix, end != nullptr ? *end : from);
  SkipHidden(cursor, prefix, from);
  std::string next;
  for (SortedItems::Position at = FirstPresentFrom(from);;) {
    const Item* item = items.At(at);
    if (item != nullptr && (!cursor.Valid() || item->subkey.View() < cursor.Subkey())) {
      if (!visit(item->subkey.View(), item->cell.View())) break;
      at = FirstPresent(items.After(at));
      continue;
    }
    if (!cursor.Valid() || !visit(cursor.Subkey(), cursor.Value())) break;
    next.assign(cursor.Subkey()).push_back('\0');
    end = EndOfStoredRange(next);
    if (end != nullptr) {
      cursor.Seek(prefix, *end);
    } else {
      cursor.Next();
    }
    SkipHidden(cursor, prefix, next);
  }
  store.Finish(cursor);
}

}  // namespace tailrace
