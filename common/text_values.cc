#include "common/text_values.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <utility>

#include <boost/beast/core/detail/base64.hpp>
#include <fmt/compile.h>
#include <fmt/format.h>
#include <strings.h>

namespace tailrace {
namespace {

namespace base64 = boost::beast::detail::base64;

constexpr int kMaxDigits = 38;
constexpr Micros kFirstTime = -62'135'596'800 * kSecond;
constexpr Micros kEndOfTime = 253'402'300'800 * kSecond;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.begin(), b.begin(), a.size()) == 0;
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool AtEnd() const { return rest_.empty(); }

  bool TakeAnyOf(std::string_view characters) {
    if (rest_.empty() || !characters.contains(rest_.front())) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool TakeWord(std::string_view word) {
    if (!EqualsIgnoringCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view TakeDigits(size_t most = std::string_view::npos) {
    const std::string_view window = rest_.substr(0, most);
    const std::string_view digits(window.begin(), std::ranges::find_if_not(window, IsDigit));
    rest_.remove_prefix(digits.size());
    return digits;
  }

  bool TakeNumber(size_t least_digits, size_t most_digits, int& number) {
    const std::string_view digits = TakeDigits(most_digits);
    number = 0;
    for (const char digit : digits) number = (number * 10) + (digit - '0');
    return digits.size() >= least_digits;
  }

  // Returns -1 after a minus, else 1.
  int TakeSign() {
    if (TakeAnyOf("-")) return -1;
    TakeAnyOf("+");
    return 1;
  }

 private:
  std::string_view rest_;
};

enum class Excess : uint8_t { kRefuse, kDrop };

std::optional<Int128> ParseScaled(std::string_view text, int precision, int scale, Excess excess) {
  Scanner scanner(text);
  const int sign = scanner.TakeSign();
  const std::string_view whole = scanner.TakeDigits();
  const std::string_view fraction = scanner.TakeAnyOf(".") ? scanner.TakeDigits() : "";
  int exponent = 0;
  if (scanner.TakeAnyOf("eE")) {
    const int exponent_sign = scanner.TakeSign();
    if (!scanner.TakeNumber(1, 3, exponent)) return std::nullopt;
    exponent *= exponent_sign;
  }
  if (!scanner.AtEnd() || (whole.empty() && fraction.empty())) return std::nullopt;

  const int64_t kept = std::ssize(whole) + exponent + scale;
  const int64_t written = std::ssize(whole) + std::ssize(fraction);
  Int128 value = 0;
  int significant = 0;
  for (int64_t i = 0; i < std::max(kept, written); ++i) {
    char digit = '0';
    if (i < written) digit = i < std::ssize(whole) ? whole[i] : fraction[i - whole.size()];
    if (i >= kept) {
      if (digit != '0' && excess == Excess::kRefuse) return std::nullopt;
      continue;
    }
    if ((value != 0 || digit != '0') && ++significant > precision) return std::nullopt;
    value = (value * 10) + (digit - '0');
  }
  return sign * value;
}

std::optional<int64_t> TakeDate(Scanner& scanner) {
  int year = 0;
  int month = 0;
  int day = 0;
  if (!scanner.TakeNumber(4, 4, year) || !scanner.TakeAnyOf("-/") ||
      !scanner.TakeNumber(1, 2, month) || !scanner.TakeAnyOf("-/") ||
      !scanner.TakeNumber(1, 2, day)) {
    return std::nullopt;
  }
  const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
  if (year == 0 || !date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<Micros> TakeTimeOfDay(Scanner& scanner) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!scanner.TakeNumber(1, 2, hour) || !scanner.TakeAnyOf(":") ||
      !scanner.TakeNumber(2, 2, minute)) {
    return std::nullopt;
  }
  Micros fraction = 0;
  if (scanner.TakeAnyOf(":")) {
    if (!scanner.TakeNumber(2, 2, second)) return std::nullopt;
    if (scanner.TakeAnyOf(".,")) {
      Micros weight = kSecond;
      for (const char digit : scanner.TakeDigits()) fraction += (digit - '0') * (weight /= 10);
    }
  }
  scanner.TakeAnyOf(" ");
  if (const bool afternoon = scanner.TakeWord("pm"); afternoon || scanner.TakeWord("am")) {
    if (hour < 1 || hour > 12) return std::nullopt;
    hour = (hour % 12) + (afternoon ? 12 : 0);
    scanner.TakeAnyOf(" ");
  }
  if (hour > 23 || minute > 59 || second > 59) return std::nullopt;
  return (hour * kHour) + (minute * kMinute) + (second * kSecond) + fraction;
}

std::optional<Micros> TakeZoneOffset(Scanner& scanner) {
  if (scanner.TakeAnyOf("Zz")) return 0;
  if (!scanner.TakeWord("utc")) scanner.TakeWord("gmt");
  if (scanner.AtEnd()) return 0;
  const bool west = scanner.TakeAnyOf("-");
  int hours = 0;
  int minutes = 0;
  if ((!west && !scanner.TakeAnyOf("+")) || !scanner.TakeNumber(1, 2, hours)) return std::nullopt;
  if ((scanner.TakeAnyOf(":") || !scanner.AtEnd()) && !scanner.TakeNumber(2, 2, minutes)) {
    return std::nullopt;
  }
  if (hours > 18 || minutes > 59) return std::nullopt;
  return ((hours * kHour) + (minutes * kMinute)) * (west ? -1 : 1);
}

std::optional<Micros> WithinYears(Int128 time) {
  if (time < kFirstTime || time >= kEndOfTime) return std::nullopt;
  return static_cast<Micros>(time);
}

}  // namespace

std::optional<Int128> ParseDecimal(std::string_view text, int precision, int scale) {
  return ParseScaled(text, precision, scale, Excess::kRefuse);
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end()) return value;
  const std::optional<Int128> wide = ParseDecimal(text, kMaxDigits, 0);
  if (!wide || *wide != static_cast<int64_t>(*wide)) return std::nullopt;
  return static_cast<int64_t>(*wide);
}

std::optional<double> ParseReal(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<bool> ParseBool(std::string_view text) {
  for (const std::string_view word : {"true", "yes", "t", "y", "1"}) {
    if (EqualsIgnoringCase(text, word)) return true;
  }
  for (const std::string_view word : {"false", "no", "f", "n", "0"}) {
    if (EqualsIgnoringCase(text, word)) return false;
  }
  return std::nullopt;
}

std::optional<int64_t> ParseDate(std::string_view text) {
  Scanner scanner(text);
  const std::optional<int64_t> days = TakeDate(scanner);
  return scanner.AtEnd() ? days : std::nullopt;
}

std::optional<Micros> ParseTimestamp(std::string_view text, EpochUnit unit) {
  Scanner scanner(text);
  const std::optional<int64_t> days = TakeDate(scanner);
  if (!days) {
    return ParseScaled(text, kMaxDigits, static_cast<int>(unit), Excess::kDrop)
        .and_then(WithinYears);
  }
  if (scanner.AtEnd()) return *days * kDay;
  if (!scanner.TakeAnyOf("Tt ")) return std::nullopt;
  const std::optional<Micros> time_of_day = TakeTimeOfDay(scanner);
  const std::optional<Micros> zone_offset = TakeZoneOffset(scanner);
  if (!time_of_day || !zone_offset || !scanner.AtEnd()) return std::nullopt;
  return WithinYears((*days * kDay) + *time_of_day - *zone_offset);
}

std::optional<Micros> TimestampFromCount(int64_t count, EpochUnit unit) {
  if (unit == EpochUnit::kNanos) return FloorDivide(count, 1000);
  if (unit == EpochUnit::kMicros) return WithinYears(count);
  return WithinYears(Int128{count} * (unit == EpochUnit::kSeconds ? kSecond : kMillisecond));
}

std::optional<std::string> ParseBase64(std::string_view text) {
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes(base64::decoded_size(text.size()) + 3, '\0');
  const auto [written, read] = base64::decode(bytes.data(), text.begin(), text.size());
  if (read != text.size() || read % 4 == 1) return std::nullopt;
  bytes.resize(written);
  return bytes;
}

std::string FormatDecimal(Int128 unscaled, int scale) {
  std::string digits = fmt::format("{:0{}}", unscaled < 0 ? -unscaled : unscaled, scale + 1);
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return unscaled < 0 ? "-" + digits : digits;
}

std::string FormatDate(int64_t days) {
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  return fmt::format(FMT_COMPILE("{:04}-{:02}-{:02}"), static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

std::string FormatTimestamp(Micros time) {
  const Micros of_day = ((time % kDay) + kDay) % kDay;
  std::string text =
      fmt::format(FMT_COMPILE("{}T{:02}:{:02}:{:02}"), FormatDate(FloorDivide(time, kDay)),
                  of_day / kHour, of_day % kHour / kMinute, of_day % kMinute / kSecond);
  if (const Micros fraction = of_day % kSecond; fraction % kMillisecond != 0) {
    text += fmt::format(".{:06}", fraction);
  } else if (fraction != 0) {
    text += fmt::format(".{:03}", fraction / kMillisecond);
  }
  return text + 'Z';
}

std::string FormatBase64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

}  // namespace tailrace
