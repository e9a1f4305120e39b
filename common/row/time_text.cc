#include <array>
#include <chrono>
#include <span>

#include <fmt/compile.h>
#include <fmt/format.h>

#include "common/row/text_scanner.h"
#include "common/row/text_values.h"

namespace tailrace {
namespace {

constexpr auto kMonths =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});
constexpr auto kWeekdays = std::to_array<std::string_view>(
    {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});

// Counts from 1, and takes nothing if it returns 0. Three letters or more stand for a name.
int TakeName(Scanner& scanner, std::span<const std::string_view> names) {
  Scanner after = scanner;
  const std::string_view word = after.TakeLetters();
  for (int i = 0; word.size() >= 3 && i < std::ssize(names); ++i) {
    if (!EqualsIgnoringCase(word, names[i].substr(0, word.size()))) continue;
    scanner = after;
    return i + 1;
  }
  return 0;
}

bool TakeGap(Scanner& scanner) {
  const bool has_mark = scanner.TakeAnyOf("-/.,");
  return scanner.TakeAnyOf(" ") || has_mark;
}

bool TakeDay(Scanner& scanner, int& day) {
  if (!scanner.TakeNumber(1, 2, day)) return false;
  for (const char* ending : {"st", "nd", "rd", "th"}) {
    if (scanner.TakeWord(ending)) break;
  }
  return true;
}

struct DateParts {
  int year = 0;
  int month = 0;
  int day = 0;
};

bool TakeYearFirst(Scanner& scanner, DateParts& date) {
  if (!scanner.TakeNumber(4, 4, date.year)) return false;
  if (!scanner.TakeAnyOf("-/."))
    return scanner.TakeNumber(2, 2, date.month) && scanner.TakeNumber(2, 2, date.day);
  return (scanner.TakeNumber(1, 2, date.month) || (date.month = TakeName(scanner, kMonths)) != 0) &&
         scanner.TakeAnyOf("-/.") && scanner.TakeNumber(1, 2, date.day);
}

bool TakeYearLast(Scanner& scanner, DateOrder order, DateParts& date) {
  if (TakeName(scanner, kWeekdays) != 0) TakeGap(scanner);
  date.month = TakeName(scanner, kMonths);
  if (date.month != 0) TakeGap(scanner);
  if (!TakeDay(scanner, date.day)) return false;
  if (date.month == 0) {
    // Only those who put the day first write dots.
    if (order == DateOrder::kUnknown && Scanner(scanner).TakeAnyOf("."))
      order = DateOrder::kDayFirst;
    if (!TakeGap(scanner)) return false;
    if (!scanner.TakeNumber(1, 2, date.month)) {
      date.month = TakeName(scanner, kMonths);
    } else if (order == DateOrder::kMonthFirst ||
               (order == DateOrder::kUnknown && date.month > 12)) {
      std::swap(date.day, date.month);
    } else if (order == DateOrder::kUnknown && date.day <= 12 && date.day != date.month) {
      return false;
    }
  }
  return TakeGap(scanner) && scanner.TakeNumber(4, 4, date.year);
}

std::optional<int64_t> TakeDate(Scanner& scanner, DateOrder order) {
  DateParts parts;
  const bool starts_with_year = Scanner(scanner).TakeDigits(4).size() == 4;
  if (!(starts_with_year ? TakeYearFirst(scanner, parts) : TakeYearLast(scanner, order, parts)))
    return std::nullopt;
  const std::chrono::year_month_day date = std::chrono::year(parts.year) / parts.month / parts.day;
  if (parts.year == 0 || !date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<Micros> TakeTimeOfDay(Scanner& scanner) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!scanner.TakeNumber(1, 2, hour)) return std::nullopt;
  const bool has_colons = scanner.TakeAnyOf(":");
  if (!scanner.TakeNumber(2, 2, minute)) return std::nullopt;
  Micros fraction = 0;
  if (!has_colons || scanner.TakeAnyOf(":")) {
    if (!scanner.TakeNumber(2, 2, second)) return std::nullopt;
    if (scanner.TakeAnyOf(".,")) {
      Micros weight = kSecond;
      for (const char digit : scanner.TakeDigits()) fraction += (digit - '0') * (weight /= 10);
    }
  }
  // Some locales put a narrow space before AM and PM.
  if (!scanner.TakeAnyOf(" ")) scanner.TakeWord("\u202F");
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

std::optional<Micros> ParseWritten(std::string_view text, DateOrder order) {
  Scanner scanner(text);
  const std::optional<int64_t> days = TakeDate(scanner, order);
  if (!days) return std::nullopt;
  if (scanner.AtEnd()) return *days * kDay;
  if (!scanner.TakeWord(" at ") && !scanner.TakeWord(", ") && !scanner.TakeAnyOf("Tt "))
    return std::nullopt;
  const std::optional<Micros> time_of_day = TakeTimeOfDay(scanner);
  const std::optional<Micros> zone_offset = TakeZoneOffset(scanner);
  if (!time_of_day || !zone_offset || !scanner.AtEnd()) return std::nullopt;
  return WithinYears((*days * kDay) + *time_of_day - *zone_offset);
}

}  // namespace

std::optional<int64_t> ParseDate(std::string_view text, DateOrder order) {
  const std::optional<Micros> time = ParseWritten(text, order);
  if (!time || *time % kDay != 0) return std::nullopt;
  return *time / kDay;
}

std::optional<Micros> ParseTimestamp(std::string_view text, TimeSpelling spelling) {
  const std::optional<Int128> count =
      ParseScaled(text, kMaxDigits, static_cast<int>(spelling.unit), Excess::kDrop);
  return count ? WithinYears(*count) : ParseWritten(text, spelling.order);
}

std::optional<Micros> TimestampFromCount(int64_t count, EpochUnit unit) {
  if (unit == EpochUnit::kNanos) return FloorDivide(count, 1000);
  if (unit == EpochUnit::kMicros) return WithinYears(count);
  return WithinYears(Int128{count} * (unit == EpochUnit::kSeconds ? kSecond : kMillisecond));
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

}  // namespace tailrace
