#pragma once

// Where a changed param would make a handler misread its state, the param is part of the variable's
// name. The daemon then refuses the change, as it does for any variable that has gone.

#include <algorithm>
#include <format>
#include <string>

#include <xxhash.h>

namespace tailrace::builtin {

inline std::string NameWithDigest(std::string_view stem, std::string_view meaning) {
  return std::format("{}_{:012x}", stem, XXH3_64bits(meaning.data(), meaning.size()) >> 16);
}

/// With `word` itself, if a variable's name may have it.
inline std::string NameWithWord(std::string_view stem, std::string_view word) {
  constexpr size_t kLongest = 48;
  const auto is_plain = [](char c) {
    return c == '_' || c == '-' || (c > 0 && std::isalnum(c) != 0);
  };
  if (word.size() > kLongest || !std::ranges::all_of(word, is_plain))
    return NameWithDigest(stem, word);
  return std::format("{}_{}", stem, word);
}

}  // namespace tailrace::builtin
