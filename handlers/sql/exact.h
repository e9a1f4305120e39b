#pragma once

// Arithmetic that throws HandlerError where it would overflow.

#include <array>
#include <format>

#include <tailrace/tailrace.h>

namespace tailrace::sql {

inline constexpr auto kPowersOfTen = [] {
  std::array<Int128, Decimal::kMaxDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

inline bool HasAtMost(Int128 unscaled, int digits) {
  return unscaled < kPowersOfTen[digits] && unscaled > -kPowersOfTen[digits];
}

[[noreturn, gnu::cold, gnu::noinline]] inline void Overflow(int64_t a, char sign, int64_t b) {
  throw HandlerError(std::format("{} {} {} does not fit int64", a, sign, b));
}

/// `kSign` is one of + - *. An Int128 is an unscaled decimal.
template <char kSign, class T>
T Exactly(T a, T b) {
  T result = 0;
  const bool overflows = (kSign == '+' && __builtin_add_overflow(a, b, &result)) ||
                         (kSign == '-' && __builtin_sub_overflow(a, b, &result)) ||
                         (kSign == '*' && __builtin_mul_overflow(a, b, &result));
  if constexpr (std::same_as<T, int64_t>) {
    if (overflows) Overflow(a, kSign, b);
  } else if (overflows || !HasAtMost(result, Decimal::kMaxDigits)) {
    throw HandlerError("a decimal needs more than 38 digits");
  }
  return result;
}

/// Halves go away from zero.
inline Int128 Rescaled(Int128 unscaled, int from, int to) {
  if (to >= from) return Exactly<'*'>(unscaled, kPowersOfTen[to - from]);
  const Int128 divisor = kPowersOfTen[from - to];
  return (unscaled + ((unscaled < 0 ? -divisor : divisor) / 2)) / divisor;
}

}  // namespace tailrace::sql
