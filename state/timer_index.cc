#include "state/timer_index.h"

namespace tailrace {
namespace {

using Origin = DueKeys::Origin;

// Fewer stale entries are not worth a pass over all.
constexpr size_t kLeastStaleEntries = 64;

}  // namespace

TimerIndex::TimerIndex(StoredIndex stored, size_t stored_bytes)
    : stored_(std::move(stored)), stored_bytes_(stored_bytes) {
  if (!stored_.IsEmpty()) horizon_ = IndexEntry{kNoTime, 0, {}}.Encode();
  NoteNewFront();
}

bool TimerIndex::IsBeforeHorizon(const DueKey& key) const {
  if (!horizon_) return true;
  const IndexEntry horizon = IndexEntry::Decode(*horizon_);
  return key.IsBefore(horizon.time, horizon.payload);
}

void TimerIndex::NoteNewFront() {
  next_time_ = keys_.NextTime();
  needs_refill_ = horizon_ && (next_time_ == kNever || !IsBeforeHorizon(keys_.Front()));
}

// It may read entries that were erased since the last write-back. As hints, those do no harm.
void TimerIndex::Refill() {
  for (NoteNewFront(); needs_refill_; NoteNewFront()) {
    StoredIndex::Head read = stored_.ReadHead(horizon_.value_or(""), stored_bytes_);
    horizon_ = std::move(read.horizon);
    std::vector<DueKey> keys;
    keys.reserve(read.entries.size());
    for (const std::string& encoded : read.entries) {
      const IndexEntry entry = IndexEntry::Decode(encoded);
      keys.emplace_back(entry.time, entry.payload);
    }
    keys_.AddRun(std::move(keys), Origin::kStore);
  }
}

std::pair<DueKey, bool> TimerIndex::Pop() {
  auto [key, origin] = keys_.Pop();
  NoteNewFront();
  return {std::move(key), origin != Origin::kMemory};
}

void TimerIndex::NoteStale(DueKeys::KeyTest is_stale) {
  if (++stale_ < kLeastStaleEntries + (keys_.CountOf(Origin::kMemory) / 2)) return;
  stale_ = 0;
  keys_.EraseIf(Origin::kMemory, is_stale);
  NoteNewFront();
}

void TimerIndex::WriteBack(ByteBuffer& changes) {
  changes.Append(std::exchange(changes_, {}).View());
  keys_.ChangeOrigin(Origin::kMemory, Origin::kWriteBack);
  stale_ = 0;
}

// Now that the store has them, entries may leave memory: those that a refill will read anyway, and
// all if there are too many.
void TimerIndex::Release() {
  if (keys_.CountOf(Origin::kWriteBack) == 0) return;
  if (horizon_)
    keys_.EraseIf(Origin::kWriteBack, [&](const DueKey& key) { return !IsBeforeHorizon(key); });
  keys_.ChangeOrigin(Origin::kWriteBack, Origin::kStore);
  if (keys_.BytesOf(Origin::kStore) > stored_bytes_) {
    const DueKey& earliest = *keys_.EarliestOf(Origin::kStore);
    horizon_ = IndexEntry{earliest.time, 0, earliest.key.View()}.Encode();
    keys_.EraseIf(Origin::kStore, [](const DueKey&) { return true; });
  }
  NoteNewFront();
}

}  // namespace tailrace
