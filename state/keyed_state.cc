#include "state/keyed_state.h"

#include <algorithm>

#include "common/base/units.h"
#include "state/key_codec.h"

namespace tailrace {
namespace {

// The cache gets half of the memory. Within that, what the store lacks may pin a quarter of the
// total, and the batch after a write-back a sixth. The rest is for the encoded changes of a
// write-back, and for a batch's changelog before and after its compression.
constexpr size_t CacheShare(size_t memory_bytes) { return memory_bytes / 2; }
// Rows wait while a write-back is encoded, so its size is bounded however much memory there is.
constexpr size_t UnstoredShare(size_t memory_bytes, size_t slack) {
  return std::min(memory_bytes / 4, slack * 256 * kMiB);
}
constexpr size_t IndexShare(size_t memory_bytes) { return memory_bytes / 24; }

// A full batch alone calls for no write-back, since the next batch may remove all that it has made.
constexpr size_t BatchShare(size_t unstored_share) { return unstored_share / 3 * 2; }
constexpr size_t CarriedShare(size_t unstored_share) { return unstored_share / 5 * 4; }

StoredIndex IndexIn(StoreReader& store, SpaceId space, const KeyedStateOptions& options) {
  std::vector<uint8_t> groups;
  for (uint8_t group = 0; group < kKeyGroups; ++group) {
    if (OwnerOf(group, options.workers) == options.worker) groups.push_back(group);
  }
  return {store, space, std::move(groups)};
}

}  // namespace

KeyedState::KeyedState(const Store& store, const WallClock& clock, const KeyedStateOptions& options)
    : layout_(options.layout),
      unstored_share_(UnstoredShare(options.memory_bytes, options.slack)),
      batch_share_(BatchShare(UnstoredShare(options.memory_bytes, 1))),
      store_(store),
      clock_(clock),
      cache_(store_, CacheShare(options.memory_bytes)),
      processing_timers_(IndexIn(store_, layout_.TimerIndexSpace(TimerClock::kProcessing), options),
                         IndexShare(options.memory_bytes)),
      event_timers_(IndexIn(store_, layout_.TimerIndexSpace(TimerClock::kEvent), options),
                    IndexShare(options.memory_bytes)),
      expiries_(DueQueue(IndexIn(store_, layout_.ExpiryIndexSpace(), options),
                         IndexShare(options.memory_bytes))),
      variables_(options.layout, cache_, expiries_, clock_),
      timers_(options.layout, cache_, processing_timers_, event_timers_) {}

void KeyedState::Rollback() {
  variables_.Rollback();
  timers_.Rollback();
  cache_.Rollback();
}

size_t KeyedState::Sweep(Micros now, size_t steps) {
  Variables::Swept swept;
  while (swept.steps < steps && expiries_.NextTime() <= now) variables_.SweepRun(now, swept);
  return swept.removed;
}

FrozenState KeyedState::Freeze(bool writes_back) {
  const size_t dirty_bytes = cache_.DirtyBytes();
  const bool is_crowded = cache_.UnstoredBytes() > BatchShare(unstored_share_);
  ChangelogWriter log(layout_, logged_bytes_ + (logged_bytes_ / 8));
  cache_.Freeze(log);
  expiries_.Seal();
  FrozenState frozen{log.Finish()};
  logged_bytes_ = frozen.logged.Size();
  if (writes_back) {
    ByteBuffer& changes = frozen.written_back;
    // Encoded changes are smaller than cached ones. Room that is not used takes no memory.
    changes.Reserve(UnstoredBytes());
    cache_.WriteBack(changes, is_crowded, [&] { timers_.PrepareWriteBack(); });
    processing_timers_.WriteBack(changes);
    event_timers_.WriteBack(changes);
    expiries_.WriteBack(changes);
  }
  // Keys with large collections fill each batch with few changes, until a write-back has shed them.
  constexpr size_t kMostCachedPerLogged = 32;
  const bool is_bloated = is_crowded && !writes_back && dirty_bytes > batch_share_ &&
                          dirty_bytes > kMostCachedPerLogged * logged_bytes_;
  wants_write_back_ = is_bloated || UnstoredBytes() > CarriedShare(unstored_share_);
  return frozen;
}

void KeyedState::Release() {
  store_.Refresh();
  cache_.Release();
  processing_timers_.Release();
  event_timers_.Release();
  expiries_.Release();
}

size_t KeyedState::UnstoredBytes() const {
  return cache_.UnstoredBytes() + processing_timers_.UnstoredBytes() +
         event_timers_.UnstoredBytes() + expiries_.UnstoredBytes();
}

bool KeyedState::IsFull() const {
  return cache_.DirtyBytes() > batch_share_ || UnstoredBytes() > unstored_share_;
}

}  // namespace tailrace
