#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/row/short_bytes.h"

namespace tailrace {

/// Ranges of subkeys in which a scan has found nothing but tombstones. A later scan jumps over
/// them. Otherwise a collection that is used as a queue would cost the square of its length. Only
/// the few ranges that were used last are kept.
class DeadRanges {
 public:
  /// After every subkey: none starts with this byte.
  static constexpr std::string_view kEnd = "\xFF";

  /// The end of the range that `subkey` is in, or null. It lasts until the next call.
  const std::string* EndOf(std::string_view subkey) {
    const auto range = std::ranges::find_if(ranges_, [&](const Range& r) { return r.Has(subkey); });
    if (range == ranges_.end()) return nullptr;
    std::rotate(range, range + 1, ranges_.end());
    return &ranges_.back().end;
  }

  void Add(std::string start, std::string end) {
    std::erase_if(ranges_, [&](const Range& range) {
      if (range.end < start || range.start > end) return false;
      start = std::min(start, range.start);
      end = std::max(end, range.end);
      return true;
    });
    Keep({std::move(start), std::move(end)});
  }

  /// `subkey` has come to life.
  [[gnu::noinline]] void Split(std::string_view subkey) {
    const auto range = std::ranges::find_if(ranges_, [&](const Range& r) { return r.Has(subkey); });
    if (range == ranges_.end()) return;
    Range before = std::move(*range);
    ranges_.erase(range);
    Keep({std::string(subkey) + '\0', std::exchange(before.end, subkey)});
    Keep(std::move(before));
  }

  void Clear() { ranges_.clear(); }

 private:
  static constexpr size_t kMaxRanges = 16;

  /// [start, end). No two overlap.
  struct Range {
    std::string start;
    std::string end;

    bool Has(std::string_view subkey) const {
      return CompareBytes(subkey, end) < 0 && CompareBytes(subkey, start) >= 0;
    }
  };

  void Keep(Range range) {
    if (range.start >= range.end) return;
    if (ranges_.size() == kMaxRanges) ranges_.erase(ranges_.begin());
    ranges_.push_back(std::move(range));
  }

  /// The one that was used last is at the end.
  std::vector<Range> ranges_;
};

}  // namespace tailrace
