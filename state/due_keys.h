#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/row/short_bytes.h"
#include "state/cell.h"
#include "state/store.h"

namespace tailrace {

/// No encoded key starts with another, so these sort as the store's index entries do.
struct DueKey {
  DueKey(Micros at, std::string_view bytes) : time(at), key(bytes) {}

  Micros time;
  InlineBytes<20> key;

  bool IsBefore(Micros other_time, std::string_view other_key) const {
    return time != other_time ? time < other_time : CompareBytes(key.View(), other_key) < 0;
  }
  bool operator<(const DueKey& other) const { return IsBefore(other.time, other.key.View()); }
};

/// A priority queue of keys in memory, by time and then by key. It may hold one twice.
///
/// A large binary heap misses the CPU's cache at each level. So new keys gather in a buffer, which
/// is sorted into a run when it is full or one of them is next. Only the runs are in a heap. A run
/// also shows which keys come next, so that their state can be prefetched.
class DueKeys {
 public:
  /// Whether the store's index has a key too.
  enum class Origin : uint8_t { kMemory, kWriteBack, kStore };
  using KeyTest = FunctionRef<bool(const DueKey&)>;

  void Push(Micros time, std::string_view key);
  void AddRun(std::vector<DueKey> keys, Origin origin);

  /// kNever if it is empty.
  Micros NextTime() const {
    return runs_.empty() ? earliest_buffered_ : std::min(earliest_buffered_, runs_[0].Front().time);
  }
  /// For the next three, it must not be empty.
  const DueKey& Front() { return FirstRun().Front(); }
  std::pair<DueKey, Origin> Pop();
  /// Up to `count` keys that are due by `time`, from the front on. Empty while the front is one
  /// that an earlier call has returned.
  std::span<const DueKey> TakeUpcoming(Micros time, size_t count);

  void EraseIf(Origin origin, KeyTest is_unwanted);
  void ChangeOrigin(Origin from, Origin to);
  /// Null if no key has that origin.
  const DueKey* EarliestOf(Origin origin) const;

  size_t CountOf(Origin origin) const { return counts_.at(static_cast<size_t>(origin)).keys; }
  size_t BytesOf(Origin origin) const { return counts_.at(static_cast<size_t>(origin)).bytes; }

 private:
  struct Run {
    /// The latest first. Never empty.
    std::vector<DueKey> keys;
    Origin origin;
    /// The keys from this index on were returned as upcoming.
    size_t announced_from = SIZE_MAX;

    const DueKey& Front() const { return keys.back(); }
  };
  struct Count {
    size_t keys = 0;
    size_t bytes = 0;
  };

  static constexpr auto kIsLater = [](const Run& a, const Run& b) { return b.Front() < a.Front(); };

  Run& FirstRun();
  void Seal();
  void Insert(Run run);
  void Tally(Origin origin, const DueKey& key, int sign);

  std::vector<DueKey> buffer_;
  Micros earliest_buffered_ = kNever;
  /// A heap.
  std::vector<Run> runs_;
  std::array<Count, 3> counts_;
};

}  // namespace tailrace
