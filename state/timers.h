#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "state/due_queue.h"
#include "state/key_cache.h"
#include "state/layout.h"

namespace tailrace {

struct StoredTimer {
  TimerClock clock;
  Micros time;
  /// Empty for none.
  std::string tag;

  /// From an item of a key's timers, or empty for an item that is no timer. A tagged timer whose
  /// value is missing has the time kNoTime.
  static std::optional<StoredTimer> Of(std::string_view subkey, std::string_view value);

  auto operator<=>(const StoredTimer&) const = default;
};

/// The timers of the cache's current key, and the way to the next due one of any key.
///
/// A key's timers are a collection like any other, listed by time. For each clock the key also has
/// one entry in an index, at or before its first timer; and a tagged timer is listed at or before
/// its time. So moving a timer later, as most handlers do with each row, leaves both alone: they
/// are moved on when they come due.
class Timers {
 public:
  Timers(const StateLayout& layout, KeyCache& cache, DueQueue& processing, DueQueue& event);

  /// A timer with a tag replaces the key's last one with that tag.
  void Set(TimerClock clock, Micros time, std::string_view tag);
  void Delete(TimerClock clock, Micros time);
  void DeleteTagged(std::string_view tag);
  std::vector<StoredTimer> List();

  /// Call one of these before the cache's own.
  void Commit() {
    if (touched_) UpdateIndexes();
  }
  void Rollback();

  /// No timer is earlier than this. kNever when there are none.
  Micros NextTime(TimerClock clock) { return OnClock(clock).index->NextTime(); }
  /// Between calls: deals with the first entry of the index. If a timer is at that time, removes
  /// it and returns it, with its key in `key`.
  std::optional<StoredTimer> TakeNext(TimerClock clock, std::string& key);

  /// The time of the last timer in the store, or kNoTime.
  static Result<Micros> LatestStored(const Store& store, const StateLayout& layout,
                                     TimerClock clock);

 private:
  friend struct StoredTimer;
  struct PerClock {
    DueQueue* index;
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
  Micros IndexedAt(TimerClock clock);
  void MoveIndexEntry(TimerClock clock, Micros from, Micros to);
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
