#pragma once

#include <string_view>

#include "state/call_clock.h"
#include "state/key_cache.h"
#include "state/timers.h"
#include "state/variables.h"

namespace tailrace {

struct KeyedStateOptions {
  StateLayout layout;
  size_t worker = 0;
  size_t workers = 1;
  size_t memory_bytes = 0;
  /// How many times the usual bound a write-back may have.
  size_t slack = 1;
};

/// What the end of a batch takes from one KeyedState.
struct FrozenState {
  /// The batch's net changes, as a frame of the changelog.
  ByteBuffer logged;
  /// With a write-back: all stored changes since the last one.
  ByteBuffer written_back;
};

/// The variables and timers of one operator, for the key groups of one worker. Not thread-safe. The
/// store and the clock must outlive it.
///
/// The changelog makes a batch durable, so the store may lag. It catches up in a write-back, of all
/// workers at once. Freeze returns the changes, the commit thread applies them to the store, and
/// Release lets the cache evict them. Calls of the next batch may run from Freeze on.
class KeyedState {
 public:
  KeyedState(const Store& store, const WallClock& clock, const KeyedStateOptions& options);
  KeyedState(const KeyedState&) = delete;
  KeyedState& operator=(const KeyedState&) = delete;

  void Prefetch(std::span<const HashedKey> keys) { cache_.Prefetch(keys); }

  /// Starts a handler's call on `key`. Commit keeps all of the call's changes, and Rollback undoes
  /// them all.
  void Begin(std::string_view key, uint64_t hash) {
    clock_.Reset();
    cache_.Enter(key, hash);
  }
  void Commit() {
    variables_.Commit();
    timers_.Commit();
    cache_.Commit();
  }
  void Rollback();
  /// After the Commit of a call on a key whose timer was just taken. See KeyCache.
  void DiscardIfEmptied() { cache_.DiscardIfEmptied(); }

  Variables& GetVariables() { return variables_; }
  Timers& GetTimers() { return timers_; }
  /// The wall clock, fixed for the call.
  Micros Now() { return clock_.Now(); }
  /// Later calls see this time, instead of the wall clock's.
  void FixClock(Micros time) { clock_.Fix(time); }

  /// Nothing expires before this. kNever when nothing does.
  Micros NextExpiry() { return expiries_.NextTime(); }
  /// Removes state that has expired by `now`, and returns how many values it removed. It stops
  /// after about `steps` index entries. Call it only between handler calls.
  size_t Sweep(Micros now, size_t steps);

  /// Ends the open batch. Release must come before the next Freeze.
  FrozenState Freeze(bool writes_back);
  /// Call it once the batch is committed, and the store has applied its write-back, if any.
  void Release();
  /// Frees the cached keys. No other call may follow.
  void Close() { cache_.Close(); }

  /// Whether the open batch must end, because the changes have outgrown their share of memory.
  bool IsFull() const;
  /// Whether the last Freeze has left so much in memory that the next should write back.
  bool WantsWriteBack() const { return wants_write_back_; }
  /// The memory of what waits for a write-back.
  size_t UnstoredBytes() const;
  size_t CachedBytes() const { return cache_.Bytes(); }
  StoreReader::Reads TakeStoreReads() { return store_.TakeReads(); }
  /// The first error in reading the store. A failed read looks like absent state, so nothing that
  /// was computed after it may be emitted or committed.
  const Status& StoreOutcome() const { return store_.Outcome(); }

 private:
  StateLayout layout_;
  /// The most memory for what the store lacks.
  size_t unstored_share_;
  /// The most for what one batch has changed.
  size_t batch_share_;
  bool wants_write_back_ = false;
  /// The size of the last batch's frame, to reserve room for the next.
  size_t logged_bytes_ = 0;
  StoreReader store_;
  CallClock clock_;
  KeyCache cache_;
  TimerIndex processing_timers_;
  TimerIndex event_timers_;
  ExpiryIndex expiries_;
  Variables variables_;
  Timers timers_;
};

}  // namespace tailrace
