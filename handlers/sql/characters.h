#pragma once

// Counts in UTF-8.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <tailrace/tuple.h>

namespace tailrace::sql {

inline bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

inline int64_t CountCharacters(std::string_view text) {
  constexpr uint64_t kLowBits = 0x0101010101010101;
  int64_t count = 0;
  for (; text.size() >= sizeof kLowBits; text.remove_prefix(sizeof kLowBits)) {
    const auto word = LoadBytes<uint64_t>(text.begin());
    const uint64_t starts = ((~word >> 7) | (word >> 6)) & kLowBits;
    count += static_cast<int64_t>((starts * kLowBits) >> 56);
  }
  return count + std::ranges::count_if(text, StartsCharacter);
}

/// How many bytes the first `count` characters have.
inline size_t SizeOfFirst(std::string_view text, int64_t count) {
  size_t size = 0;
  while (size < text.size() && (!StartsCharacter(text[size]) || count-- > 0)) ++size;
  return size;
}

}  // namespace tailrace::sql
