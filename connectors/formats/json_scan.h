#pragma once

// Steps through the text of simple JSON values. Each Skip function returns where its part ends, or
// null if it is not there. None looks further than two vectors past `end`, but its result may lie
// beyond. Every x86-64 processor has SSE2.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include <emmintrin.h>

#include "common/base/utf8.h"
#include "common/row/tuple.h"

namespace tailrace {

/// `null` counts as kBool.
enum class FlatKind : uint8_t { kString, kInteger, kOtherNumber, kBool, kNone };

namespace json_scan {

constexpr size_t kVectorSize = sizeof(__m128i);

// NOLINTBEGIN(portability-simd-intrinsics)
inline __m128i VectorAt(const char* at) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
}

// These give a bit for each byte. Bytes are signed, so all but ASCII is below any limit.
inline uint32_t BitsOf(__m128i flags) { return _mm_movemask_epi8(flags); }
inline uint32_t Equal(__m128i a, __m128i b) { return BitsOf(_mm_cmpeq_epi8(a, b)); }
inline uint32_t Equal(__m128i bytes, char byte) { return Equal(bytes, _mm_set1_epi8(byte)); }
inline uint32_t Below(__m128i bytes, char limit) {
  return BitsOf(_mm_cmplt_epi8(bytes, _mm_set1_epi8(limit)));
}
// NOLINTEND(portability-simd-intrinsics)

inline const char* SkipSpace(const char* at, const char* end) {
  while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n')) ++at;
  return at;
}

[[gnu::noinline]] inline const char* SkipUtf8String(const char* at, const char* end) {
  const char* stop = std::find_if(
      at, end, [](char c) { return c == '"' || c == '\\' || static_cast<uint8_t>(c) < ' '; });
  return stop < end && *stop == '"' && IsUtf8({at, stop}) ? stop + 1 : nullptr;
}

// From after the opening quote to after the closing one.
inline const char* SkipString(const char* at, const char* end) {
  do {
    const __m128i bytes = VectorAt(at);
    if (const uint32_t stops = Equal(bytes, '"') | Equal(bytes, '\\') | Below(bytes, ' ')) {
      at += std::countr_zero(stops);
      if (*at == '"') return at + 1;
      return at < end ? SkipUtf8String(at, end) : nullptr;
    }
    at += kVectorSize;
  } while (at < end);
  return nullptr;
}

inline const char* SkipDigits(const char* start, const char* end) {
  const char* at = start;
  do {
    const __m128i bytes = VectorAt(at);
    const size_t digits = std::countr_one(Below(bytes, '9' + 1) & ~Below(bytes, '0'));
    at += digits;
    if (digits < kVectorSize) return at == start ? nullptr : at;
  } while (at < end);
  return nullptr;
}

[[gnu::noinline]] inline const char* SkipFractionAndExponent(const char* at, const char* end) {
  if (*at == '.' && at < end) at = SkipDigits(at + 1, end);
  if (at == nullptr || at >= end || (*at != 'e' && *at != 'E')) return at;
  return SkipDigits(at + (at[1] == '+' || at[1] == '-' ? 2 : 1), end);
}

inline const char* SkipNumber(const char* at, const char* end, FlatKind& kind) {
  const char* digits = at + (*at == '-' ? 1 : 0);
  at = SkipDigits(digits, end);
  if (at == nullptr || (*digits == '0' && at > digits + 1)) return nullptr;
  kind = FlatKind::kInteger;
  if (*at == ',' || (*at != '.' && *at != 'e' && *at != 'E')) return at;
  kind = FlatKind::kOtherNumber;
  return SkipFractionAndExponent(at, end);
}

inline const char* SkipLiteral(const char* at) {
  const auto has = [](const char* from, const char* four) {
    return LoadBytes<uint32_t>(from) == LoadBytes<uint32_t>(four);
  };
  if (has(at, "true") || has(at, "null")) return at + 4;
  return *at == 'f' && has(at + 1, "alse") ? at + 5 : nullptr;
}

inline const char* SkipValue(const char* at, const char* end, FlatKind& kind) {
  kind = *at == '"' ? FlatKind::kString : FlatKind::kBool;
  if (*at == '"') return SkipString(at + 1, end);
  return *at > '9' ? SkipLiteral(at) : SkipNumber(at, end, kind);
}

}  // namespace json_scan
}  // namespace tailrace
