#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "state/key_cache.h"
#include "state/layout.h"
#include "state/timer_index.h"

namespace tailrace {

struct StoredTimer {
  TimerClock clock;
  Micros time;
  /// Empty for a timer without a tag.
  std::string tag;

  /// Decodes an item of a key's timer collection. Returns nothing for an item that is only
  /// bookkeeping. A deleted tagged timer comes without a value, and gets the time kNoTime.
  static std::optional<StoredTimer> Of(std::string_view subkey, std::string_view value);

  auto operator<=>(const StoredTimer&) const = default;
};

/// Sets and deletes the timers of the cache's current key, and finds the next due timer of any key.
/// Not thread-safe.
///
/// A key's timers are one collection in the cache, sorted by clock and time. For each clock, a
/// TimerIndex has the keys that have timers. Two rules allow these to be early, but never late:
///
///   - A key has an index entry at or before its first timer.
///   - A tagged timer is listed in the collection at or before its real time.
///
/// Most handlers move a timer later with every row. Under these rules that is one write, of the
/// tag's item. TakeNext corrects an early index entry or listing when it comes due.
///
/// A key knows the time of its entry in memory, and of its entry in the store. It may have others,
/// which it has forgotten or which a replay has added. Those are dropped when they come due.
class Timers {
 public:
  Timers(const StateLayout& layout, KeyCache& cache, TimerIndex& processing, TimerIndex& event);

  /// A timer with a tag replaces the key's last one with that tag.
  void Set(TimerClock clock, Micros time, std::string_view tag);
  void Delete(TimerClock clock, Micros time);
  void DeleteTagged(std::string_view tag);
  std::vector<StoredTimer> List();

  /// End each handler call with one of these, before the cache's own Commit or Rollback. The
  /// indexes have no undo log, so they are updated only in Commit.
  void Commit() {
    if (touched_) UpdateIndexes();
  }
  void Rollback();

  /// A lower bound on the time of every key's timers, or kNever if there are none.
  Micros NextTime(TimerClock clock) { return OnClock(clock).index->NextTime(); }
  /// Processes the first index entry. If a timer is set for that time, removes and returns it, and
  /// sets `key` to its key. If the entry was early, moves it later and returns nothing. Call it
  /// only between handler calls, and only after NextTime has returned a time. `now` tells which
  /// keys are worth prefetching.
  std::optional<StoredTimer> TakeNext(TimerClock clock, Micros now, std::string& key);

  /// Takes the current key's index entries to the store. Call it for each key of a write-back.
  void PrepareWriteBack();
  /// If `subkey` lists a timer of the key of `prefix`, appends an index entry for it.
  static void AppendIndexEntry(const StateLayout& layout, const StoredPrefix& prefix,
                               std::string_view subkey, ByteBuffer& changes);

  struct Summary {
    uint64_t count = 0;
    Micros earliest = kNever;
    Micros latest = kNoTime;

    void Add(const Summary& more) {
      *this = {count + more.count, std::min(earliest, more.earliest),
               std::max(latest, more.latest)};
    }
  };
  /// Nothing if the store may have timers that the cache lacks.
  std::optional<Summary> SummarizeCached(TimerClock clock);
  /// Reads all timers in the store.
  static Result<Summary> SummarizeStored(const Store& store, const StateLayout& layout,
                                         TimerClock clock);

 private:
  friend struct StoredTimer;
  struct PerClock {
    TimerIndex* index;
    /// What the current call has done: the earliest timer that it set, and whether it may have
    /// deleted the key's last one.
    Micros earliest_set = kNever;
    bool may_be_empty = false;
  };

  /// The value of a tag's item.
  struct Tagged {
    TimerClock clock;
    Micros time;
    Micros listed_at;

    static Tagged Unpack(std::string_view value);
  };

  std::optional<Tagged> FindTagged(std::string_view tag);
  void PutTagged(std::string_view tag, const Tagged& timer);
  std::optional<StoredTimer> Take(StoredTimer listed);
  PerClock& OnClock(TimerClock clock) { return clocks_[static_cast<size_t>(clock)]; }
  void Erase(TimerClock clock, Micros time, std::string_view tag);
  std::optional<StoredTimer> First(TimerClock clock, Micros from);
  Micros QueuedAt(TimerClock clock) { return cache_.QueuedAt(slot_, static_cast<size_t>(clock)); }
  Micros IndexedAt(TimerClock clock);
  void Requeue(TimerClock clock, Micros time);
  void Cover(TimerClock clock, Micros time);
  void Unindex(TimerClock clock, Micros time);
  void PrefetchUpcoming(TimerClock clock, Micros now);
  void UpdateIndexes();
  std::string_view TimerSubkey(TimerClock clock, Micros time, std::string_view tag);
  std::string_view TagSubkey(std::string_view tag);

  KeyCache& cache_;
  KeyCache::Slot slot_;
  std::array<PerClock, 2> clocks_;
  bool touched_ = false;
  ByteBuffer subkey_;
};

}  // namespace tailrace
