#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/base/ids.h"
#include "common/base/result.h"

namespace tailrace {

/// Ends the name of a shuffle, which is also that of its sink and its source. No name that a user
/// gives has a dot.
constexpr std::string_view kShuffleEnding = ".shuffle";

inline bool IsShuffle(std::string_view name) { return name.ends_with(kShuffleEnding); }

/// Records which batch a destination has reached. It is stored in the destination, in the same
/// atomic step as the rows.
struct Marker {
  std::string pipeline;
  std::string sink;
  std::string checkpoint;
  int shard = 0;
  BatchId batch;
  /// The checksum of that batch's commit record. Empty where the destination cannot keep it.
  std::string commit;
  /// The source offsets, by source and then by log. A source that cannot resume from offsets alone,
  /// such as files, has none. Shuffles are among the sources, unless no row passes one to get here.
  std::map<std::string, std::map<std::string, int64_t>> offsets;

  bool operator==(const Marker&) const = default;
};

std::string EncodeMarker(const Marker& marker);
Result<Marker> DecodeMarker(std::string_view location, std::string_view text);

}  // namespace tailrace
