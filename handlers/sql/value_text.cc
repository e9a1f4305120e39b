#include "handlers/sql/value_text.h"

#include <format>
#include <spanstream>

#include "handlers/sql/exact.h"

namespace tailrace::sql {

void AppendText(Datum value, const ColumnType& type, std::string& text) {
  const auto out = std::back_inserter(text);
  const size_t start = text.size();
  switch (type.GetKind()) {
    case Kind::kBool:
      text += value.IsTrue() ? "true" : "false";
      break;
    case Kind::kInteger:
      std::format_to(out, "{}", value.Int());
      break;
    case Kind::kReal:
      std::format_to(out, "{}", value.Real());
      if (text.find_first_of(".en", start) == std::string::npos) text += ".0";
      break;
    case Kind::kDecimal:
      text += Decimal(value.Unscaled(), type.Scale()).ToString();
      break;
    case Kind::kDate:
      std::format_to(out, "{:%F}", Date(std::chrono::days(value.Int())));
      break;
    case Kind::kTimestamp:
      std::format_to(out, "{:%F %T}", value.Time());
      text.resize(text.find_last_not_of('0') + 1);
      if (text.ends_with('.')) text.pop_back();
      break;
    default:
      text += value.Text();
  }
}

std::optional<Int128> ReadDecimal(std::string_view text, int scale) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  const auto is_digits = [](std::string_view part) {
    return part.find_first_not_of("0123456789") == std::string_view::npos;
  };
  if (point + fraction.size() == 0 || !is_digits(text.substr(0, point)) || !is_digits(fraction))
    return std::nullopt;
  const auto digit = [&](size_t at) {
    if (at < point) return text[at] - '0';
    return at - point < fraction.size() ? fraction[at - point] - '0' : 0;
  };
  Int128 unscaled = 0;
  for (size_t at = 0; at < point + scale; ++at) {
    if (!HasAtMost(unscaled, Decimal::kMaxDigits - 1)) return std::nullopt;
    unscaled = (unscaled * 10) + digit(at);
  }
  unscaled += digit(point + scale) >= 5 ? 1 : 0;
  return is_negative ? -unscaled : unscaled;
}

std::optional<Int128> DecimalOf(double real, int scale) {
  std::array<char, 400> text{};
  const char* end = std::to_chars(text.begin(), text.end(), real, std::chars_format::fixed).ptr;
  return ReadDecimal({text.data(), end}, scale);
}

std::optional<Timestamp> ReadTime(std::string_view text, const char* format) {
  std::ispanstream stream(text);
  Timestamp time;
  const bool is_read = std::chrono::from_stream(stream, format, time) && stream.peek() == EOF;
  return is_read ? std::optional(time) : std::nullopt;
}

std::optional<Timestamp> ReadTime(std::string_view text) {
  if (text.ends_with('Z')) text.remove_suffix(1);
  for (const char* format : {"%F %T", "%FT%T", "%F", "%F %T%Ez", "%FT%T%Ez", "%F %R", "%FT%R"}) {
    if (const std::optional<Timestamp> time = ReadTime(text, format)) return time;
  }
  return std::nullopt;
}

}  // namespace tailrace::sql
