// The functions of dates and times.

#include <format>
#include <memory>

#include <unicode/basictz.h>

#include "handlers/sql/functions.h"
#include "handlers/sql/tokens.h"
#include "handlers/sql/value_text.h"

namespace tailrace::sql {
namespace {

namespace chrono = std::chrono;

/// It has either a fixed length or a number of months.
struct TimeUnit {
  std::string_view name;
  Duration length;
  int months = 0;
};

constexpr std::array<TimeUnit, 10> kTimeUnits = {{{"microsecond", Duration(1)},
                                                  {"millisecond", chrono::milliseconds(1)},
                                                  {"second", chrono::seconds(1)},
                                                  {"minute", chrono::minutes(1)},
                                                  {"hour", chrono::hours(1)},
                                                  {"day", chrono::days(1)},
                                                  {"week", chrono::weeks(1)},
                                                  {"month", {}, 1},
                                                  {"quarter", {}, 3},
                                                  {"year", {}, 12}}};

TimeUnit UnitOf(const Expression& given) {
  constexpr std::string_view kWanted =
      "a unit of time must be 'microsecond', 'millisecond', 'second', 'minute', 'hour', 'day', "
      "'week', 'month', 'quarter' or 'year'";
  std::string name = Lowercase(std::string(RequireLiteral(given, Kind::kString, kWanted).Text()));
  if (name.ends_with('s')) name.pop_back();
  const auto* found = std::ranges::find(kTimeUnits, name, &TimeUnit::name);
  if (found == kTimeUnits.end()) throw HandlerError(std::string(kWanted));
  return *found;
}

Timestamp InRange(Int128 micros) {
  constexpr Timestamp kFirst = Date(chrono::year(1) / 1 / 1);
  constexpr Timestamp kEnd = Date(chrono::year(10'000) / 1 / 1);
  if (micros < kFirst.time_since_epoch().count() || micros >= kEnd.time_since_epoch().count())
    throw HandlerError("a time lies outside the years 1 to 9999");
  return Timestamp(Duration(static_cast<int64_t>(micros)));
}

Date DayOf(Timestamp time) { return chrono::floor<chrono::days>(time); }
int64_t FloorOf(int64_t a, int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }

int64_t MonthsSinceYearZero(Timestamp time) {
  const chrono::year_month_day date(DayOf(time));
  return (int64_t{int{date.year()}} * 12) + unsigned{date.month()} - 1;
}

chrono::year_month MonthAt(Int128 months) {
  // Any year outside the range will do for InRange to refuse it.
  const auto near = static_cast<int>(std::clamp<Int128>(months, 0, Int128{12} * 10'000));
  return chrono::year(near / 12) / ((near % 12) + 1);
}

// Weeks start on Mondays.
Duration OriginOf(const TimeUnit& unit) { return chrono::days(unit.name == "week" ? -3 : 0); }

int64_t CountUnits(Timestamp time, const TimeUnit& unit) {
  return unit.months > 0
             ? FloorOf(MonthsSinceYearZero(time), unit.months)
             : FloorOf((time.time_since_epoch() - OriginOf(unit)).count(), unit.length.count());
}

Timestamp Truncated(Timestamp time, const TimeUnit& unit) {
  const int64_t count = CountUnits(time, unit);
  if (unit.months > 0) return Date(MonthAt(Int128{count} * unit.months) / 1);
  return Timestamp(OriginOf(unit) + (count * unit.length));
}

Timestamp Shifted(Timestamp time, int64_t count, const TimeUnit& unit) {
  if (unit.months == 0)
    return InRange(time.time_since_epoch().count() + (Int128{count} * unit.length.count()));
  const chrono::year_month month =
      MonthAt(MonthsSinceYearZero(time) + (Int128{count} * unit.months));
  const chrono::day day =
      std::min(chrono::year_month_day(DayOf(time)).day(), (month / chrono::last).day());
  return InRange((Date(month / day) + (time - DayOf(time))).time_since_epoch().count());
}

class Zone {
 public:
  explicit Zone(const Expression& given) {
    const std::string_view name =
        RequireLiteral(given, Kind::kString, "a time zone must be a plain text").Text();
    zone_.reset(dynamic_cast<icu::BasicTimeZone*>(
        icu::TimeZone::createTimeZone(icu::UnicodeString::fromUTF8(name))));
    if (!zone_ || *zone_ == icu::TimeZone::getUnknown())
      throw HandlerError(
          std::format("there is no time zone '{}'. Give one such as 'Europe/Berlin'", name));
  }

  Timestamp ToLocal(Timestamp time) const { return Moved(time, false); }
  /// A time that a change of the clocks skips or repeats has the offset from before that change.
  Timestamp FromLocal(Timestamp time) const { return Moved(time, true); }

 private:
  Timestamp Moved(Timestamp time, bool is_local) const {
    const auto millis = static_cast<UDate>(FloorOf(time.time_since_epoch().count(), 1000));
    int32_t standard = 0;
    int32_t summer = 0;
    UErrorCode error = U_ZERO_ERROR;
    is_local ? zone_->getOffsetFromLocal(millis, UCAL_TZ_LOCAL_FORMER, UCAL_TZ_LOCAL_FORMER,
                                         standard, summer, error)
             : zone_->getOffset(millis, 0, standard, summer, error);
    const chrono::milliseconds offset(standard + summer);
    return InRange((is_local ? time - offset : time + offset).time_since_epoch().count());
  }

  std::shared_ptr<const icu::BasicTimeZone> zone_;
};

template <auto kConvert>
Expression InZone(Expressions& arguments) {
  return Strict<1>(ColumnType("timestamp"), arguments, [zone = Zone(arguments[1])](Datum time) {
    return (zone.*kConvert)(time.Time());
  });
}

// These take the unit from in front of the arguments.
TimeUnit TakeUnit(Expressions& arguments) {
  const TimeUnit unit = UnitOf(arguments[0]);
  arguments.erase(arguments.begin());
  return unit;
}

Expression DateTrunc(Expressions& arguments) {
  const TimeUnit unit = TakeUnit(arguments);
  const ColumnType type("timestamp");
  if (arguments.size() == 1)
    return Strict<1>(type, arguments, [unit](Datum time) { return Truncated(time.Time(), unit); });
  return Strict<1>(type, arguments, [unit, zone = Zone(arguments[1])](Datum time) {
    const Timestamp local = zone.ToLocal(time.Time());
    const Timestamp start = Truncated(local, unit);
    // An hour that the clocks repeat is two hours.
    const bool is_short = unit.months == 0 && unit.length < chrono::days(1);
    return is_short ? time.Time() - (local - start) : zone.FromLocal(start);
  });
}

Expression DateAdd(Expressions& arguments) {
  const TimeUnit unit = TakeUnit(arguments);
  return Strict<2>(ColumnType("timestamp"), arguments, [unit](Datum count, Datum time) {
    return Shifted(time.Time(), count.Int(), unit);
  });
}

Expression DateDiff(Expressions& arguments) {
  const TimeUnit unit = TakeUnit(arguments);
  return Strict<2>(ColumnType("int64"), arguments, [unit](Datum from, Datum to) {
    return CountUnits(to.Time(), unit) - CountUnits(from.Time(), unit);
  });
}

using TimePart = int64_t (*)(Timestamp);

int64_t DayOfYear(Date day) {
  return (day - Date(chrono::year_month_day(day).year() / 1 / 1)).count() + 1;
}

const std::map<std::string, TimePart>& TimeParts() {
  static const std::map<std::string, TimePart> kParts = {
      {"year", [](Timestamp t) { return MonthsSinceYearZero(t) / 12; }},
      {"quarter", [](Timestamp t) { return (MonthsSinceYearZero(t) % 12 / 3) + 1; }},
      {"month", [](Timestamp t) { return (MonthsSinceYearZero(t) % 12) + 1; }},
      {"day",
       [](Timestamp t) -> int64_t { return unsigned{chrono::year_month_day(DayOf(t)).day()}; }},
      {"hour", [](Timestamp t) { return (t - DayOf(t)) / chrono::hours(1); }},
      {"minute", [](Timestamp t) { return (t - DayOf(t)) / chrono::minutes(1) % 60; }},
      {"second", [](Timestamp t) { return (t - DayOf(t)) / chrono::seconds(1) % 60; }},
      {"isodow", [](Timestamp t) -> int64_t { return chrono::weekday(DayOf(t)).iso_encoding(); }},
      {"dayofyear", [](Timestamp t) { return DayOfYear(DayOf(t)); }},
      // A week belongs to the year of its Thursday.
      {"week", [](Timestamp t) {
         const Date day = DayOf(t);
         const int after_thursday = static_cast<int>(chrono::weekday(day).iso_encoding()) - 4;
         return (DayOfYear(day - chrono::days(after_thursday)) + 6) / 7;
       }}};
  return kParts;
}

Expression DatePart(Expressions& arguments) {
  std::string wanted = "a part of a time must be one of:";
  for (const auto& part : TimeParts()) wanted += " " + part.first;
  const std::string name =
      Lowercase(std::string(RequireLiteral(arguments[0], Kind::kString, wanted).Text()));
  if (!TimeParts().contains(name)) throw HandlerError(wanted);
  return Call(name, std::move(arguments[1]));
}

void AppendDigits(int64_t number, size_t count, std::string& text) {
  text.resize(text.size() + count);
  for (size_t back = 1; back <= count; ++back, number /= 10)
    text[text.size() - back] = static_cast<char>('0' + (number % 10));
}

// The usual fields are written here, in a tenth of the time that the library takes.
void AppendTimeField(char field, Timestamp time, std::string& text) {
  const chrono::year_month_day date(DayOf(time));
  const chrono::hh_mm_ss clock(time - DayOf(time));
  if (field == 'Y') return AppendDigits(int{date.year()}, 4, text);
  if (field == 'm') return AppendDigits(unsigned{date.month()}, 2, text);
  if (field == 'd') return AppendDigits(unsigned{date.day()}, 2, text);
  if (field == 'H') return AppendDigits(clock.hours().count(), 2, text);
  if (field == 'M') return AppendDigits(clock.minutes().count(), 2, text);
  if (field == 'S') return AppendDigits(clock.seconds().count(), 2, text);
  if (field == 'f') return AppendDigits(clock.subseconds().count(), 6, text);
  const std::array format = {'{', ':', '%', field, '}'};
  const auto seconds = chrono::floor<chrono::seconds>(time);
  std::vformat_to(std::back_inserter(text), {format.data(), format.size()},
                  std::make_format_args(seconds));
}

Expression FormatTime(Expressions& arguments) {
  constexpr std::string_view kFields = "%ABFGHIMSTVYabdfjmpuy";
  const std::string format(
      RequireLiteral(arguments[1], Kind::kString, "a time's format must be a plain text").Text());
  for (size_t at = 0; (at = format.find('%', at)) != std::string::npos; at += 2) {
    if (!kFields.contains(format[at + 1]))
      throw HandlerError(std::format("in a time's format, one of {} must follow each %", kFields));
  }
  // Most rows are in the same second as the one before, and so have its text.
  const int64_t step = format.contains("%f") ? 1 : 1'000'000;
  const auto write = [format, step, text = std::string(),
                      from = INT64_MAX - step](Datum time) mutable {
    if (time.Int() >= from && time.Int() < from + step) return Datum(text);
    from = FloorOf(time.Int(), step) * step;
    text.clear();
    for (size_t at = 0; at < format.size(); ++at)
      format[at] == '%' ? AppendTimeField(format[++at], time.Time(), text)
                        : text.push_back(format[at]);
    return Datum(text);
  };
  return Strict<1>(ColumnType("string"), arguments, write);
}

Expression ParseTime(Expressions& arguments) {
  const std::string format(
      RequireLiteral(arguments[1], Kind::kString, "a time's format must be a plain text").Text());
  return Strict<1>(ColumnType("timestamp"), arguments, [format](Datum text) {
    const std::optional<Timestamp> time = ReadTime(text.Text(), format.c_str());
    if (!time)
      throw HandlerError(std::format("'{:.60}' is no time of the form {}", text.Text(), format));
    return InRange(time->time_since_epoch().count());
  });
}

}  // namespace

Functions TimeFunctions() {
  Functions functions = {{"date_trunc", {"st|s", DateTrunc}},
                         {"date_add", {"sit", DateAdd}},
                         {"date_diff", {"stt", DateDiff}},
                         {"date_part", {"st", DatePart}},
                         {"from_utc_timestamp", {"ts", InZone<&Zone::ToLocal>}},
                         {"to_utc_timestamp", {"ts", InZone<&Zone::FromLocal>}},
                         {"strftime", {"ts", FormatTime}},
                         {"strptime", {"ss", ParseTime}}};
  for (const auto& [name, part] : TimeParts())
    functions[name] = Plain<1>("t", "int64", [of = part](Datum time) { return of(time.Time()); });
  for (const auto& [name, micros] :
       {std::pair<std::string, int64_t>("seconds", 1'000'000), {"millis", 1000}, {"micros", 1}}) {
    functions["unix_" + name] =
        Plain<1>("t", "int64", [unit = micros](Datum time) { return FloorOf(time.Int(), unit); });
    functions["timestamp_" + name] = Plain<1>("i", "timestamp", [unit = micros](Datum count) {
      return InRange(Int128{count.Int()} * unit);
    });
  }
  return functions;
}

}  // namespace tailrace::sql
