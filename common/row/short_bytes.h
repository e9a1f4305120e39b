#pragma once

// Comparisons that inline. Keys are mostly so short that a call of memcmp costs more than they do.

#include <algorithm>
#include <bit>
#include <compare>
#include <cstdint>
#include <string_view>

#include "common/row/tuple.h"

namespace tailrace {

inline std::strong_ordering CompareBytes(std::string_view a, std::string_view b) {
  const size_t shared = std::min(a.size(), b.size());
  if (shared < sizeof(uint64_t)) {
    for (size_t at = 0; at < shared; ++at) {
      if (a[at] != b[at]) return static_cast<uint8_t>(a[at]) <=> static_cast<uint8_t>(b[at]);
    }
    return a.size() <=> b.size();
  }
  // The last word overlaps the one before.
  const size_t last = shared - sizeof(uint64_t);
  for (size_t at = 0;; at = std::min(at + sizeof(uint64_t), last)) {
    const auto of_a = LoadBytes<uint64_t>(&a[at]);
    const auto of_b = LoadBytes<uint64_t>(&b[at]);
    if (of_a != of_b) return std::byteswap(of_a) <=> std::byteswap(of_b);
    if (at == last) return a.size() <=> b.size();
  }
}

inline bool SameBytes(std::string_view a, std::string_view b) {
  constexpr size_t kWord = sizeof(uint64_t);
  const size_t size = a.size();
  if (size != b.size()) return false;
  if (size < kWord || size > 3 * kWord) return CompareBytes(a, b) == 0;
  const auto differ_at = [&](size_t at) {
    return LoadBytes<uint64_t>(&a[at]) ^ LoadBytes<uint64_t>(&b[at]);
  };
  return (differ_at(0) | differ_at((size - kWord) / 2) | differ_at(size - kWord)) == 0;
}

inline bool IsAscii(std::string_view bytes) {
  using Words [[gnu::vector_size(16)]] = uint64_t;
  if (bytes.size() < sizeof(Words)) {
    char all = 0;
    for (const char byte : bytes) all = static_cast<char>(all | byte);
    return all >= 0;
  }
  // The last words overlap those before.
  const size_t last = bytes.size() - sizeof(Words);
  auto all = LoadBytes<Words>(&bytes[last]);
  for (size_t at = 0; at < last; at += sizeof(Words)) all |= LoadBytes<Words>(&bytes[at]);
  return ((all[0] | all[1]) & 0x8080808080808080U) == 0;
}

struct BytesLess {
  using is_transparent = void;  // NOLINT(readability-identifier-naming): the containers' name
  bool operator()(std::string_view a, std::string_view b) const { return CompareBytes(a, b) < 0; }
};

}  // namespace tailrace
