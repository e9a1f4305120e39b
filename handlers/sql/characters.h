#pragma once

// Counts in UTF-8.

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace tailrace::sql {

inline bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

inline int64_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, StartsCharacter);
}

/// How many bytes the first `count` characters have.
inline size_t SizeOfFirst(std::string_view text, int64_t count) {
  size_t size = 0;
  while (size < text.size() && (!StartsCharacter(text[size]) || count-- > 0)) ++size;
  return size;
}

}  // namespace tailrace::sql
