#pragma once

// Values as text, in both directions. No result depends on the machine's zone or locale.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/row/tuple.h"

namespace tailrace {

/// Timestamps lie in the years 1 to 9999.
constexpr Micros kFirstTime = -62'135'596'800 * kSecond;
constexpr Micros kEndOfTime = 253'402'300'800 * kSecond;

/// What a bare number counts since 1970. The value is its power of ten in microseconds.
enum class EpochUnit : int8_t { kSeconds = 6, kMillis = 3, kMicros = 0, kNanos = -3 };

/// Which of the first two numbers of `01/02/2024` is the day.
enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };

/// How a column reads the times that are ambiguous as text: bare numbers, and dates such as
/// `01/02/2024`.
struct TimeSpelling {
  TimeSpelling(EpochUnit epoch_unit = EpochUnit::kMillis) : unit(epoch_unit) {}

  EpochUnit unit;
  DateOrder order = DateOrder::kUnknown;
  /// Whether a date that is a number counts days since 1970.
  bool counts_days = false;
};

/// The unscaled value of a number such as `-12.50` or `1e3`, if `precision` digits with `scale`
/// after the point hold it exactly.
std::optional<Int128> ParseDecimal(std::string_view text, int precision, int scale);
/// Also reads `1.0` and `1e3`, but never rounds.
std::optional<int64_t> ParseInteger(std::string_view text);
std::optional<double> ParseReal(std::string_view text);
std::optional<bool> ParseBool(std::string_view text);
/// Days since 1970, from `2024-02-29`, `29.2.2024`, `Feb 29, 2024` and the like, alone or with the
/// time of midnight. A date that could be either of two is refused.
std::optional<int64_t> ParseDate(std::string_view text, DateOrder order = DateOrder::kUnknown);
/// ISO 8601 and its everyday spellings, UTC unless a zone is named; or a number of `unit`s since
/// 1970. Only the years 1 to 9999. Digits below a microsecond are dropped.
std::optional<Micros> ParseTimestamp(std::string_view text, TimeSpelling spelling);
std::optional<Micros> TimestampFromCount(int64_t count, EpochUnit unit);
std::optional<std::string> ParseBase64(std::string_view text);

std::string FormatDecimal(Int128 unscaled, int scale);
std::string FormatDate(int64_t days);
/// `2024-02-29T12:30:00Z`, with a fraction only where there is one.
std::string FormatTimestamp(Micros time);
std::string FormatBase64(std::string_view bytes);

}  // namespace tailrace
