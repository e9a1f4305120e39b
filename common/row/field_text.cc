#include "common/row/field_text.h"

#include <cmath>
#include <utility>

#include "common/base/utf8.h"

namespace tailrace {
namespace {

std::optional<int64_t> ParseSlot(std::string_view text, TypeKind kind, TimeSpelling time) {
  if (kind == TypeKind::kBool) return ParseBool(text);
  if (kind == TypeKind::kDate) {
    const std::optional<int64_t> days = time.counts_days ? ParseInteger(text) : std::nullopt;
    if (!days) return ParseDate(text, time.order);
    return *days >= kFirstTime / kDay && *days < kEndOfTime / kDay ? days : std::nullopt;
  }
  if (kind == TypeKind::kTimestamp) return ParseTimestamp(text, time);
  if (kind == TypeKind::kInt32 || kind == TypeKind::kInt64) {
    const std::optional<int64_t> integer = ParseInteger(text);
    return kind == TypeKind::kInt64 || std::in_range<int32_t>(integer.value_or(0)) ? integer
                                                                                   : std::nullopt;
  }
  const std::optional<double> real = ParseReal(text);
  if (!real) return std::nullopt;
  const double stored = kind == TypeKind::kFloat ? static_cast<float>(*real) : *real;
  if (std::isinf(stored) && !std::isinf(*real)) return std::nullopt;
  return std::bit_cast<int64_t>(stored);
}

std::string_view HintFor(TypeKind kind) {
  switch (kind) {
    case TypeKind::kBool:
      return "true or false";
    case TypeKind::kInt32:
    case TypeKind::kInt64:
      return "a whole number within its range";
    case TypeKind::kDate:
      return "such as 2024-01-31, or a count since 1970 if the column has `unit: days`";
    case TypeKind::kTimestamp:
      return "such as 2024-01-31T12:00:00Z, or a count since 1970 in the column's `unit`";
    case TypeKind::kDecimal:
      return "a number that fits without rounding";
    case TypeKind::kString:
      return kEncodingHint;
    case TypeKind::kBinary:
      return "base64";
    default:
      return "a number within its range";
  }
}

}  // namespace

bool SetFieldFromText(std::string_view text, const Type& type, TimeSpelling time,
                      TupleWriter& tuple, size_t field) {
  if (type.FitsSlot()) {
    const std::optional<int64_t> slot = ParseSlot(text, type.kind, time);
    if (slot) tuple.SetInt(field, *slot);
    return slot.has_value();
  }
  if (type.kind == TypeKind::kDecimal) {
    const std::optional<Int128> unscaled = ParseDecimal(text, type.precision, type.scale);
    if (unscaled) tuple.SetUnscaled(field, *unscaled);
    return unscaled.has_value();
  }
  if (type.kind == TypeKind::kBinary) {
    const std::optional<std::string> bytes = ParseBase64(text);
    if (bytes) tuple.SetText(field, *bytes);
    return bytes.has_value();
  }
  if (type.kind != TypeKind::kString || !IsUtf8(text)) return false;
  tuple.SetText(field, text);
  return true;
}

std::string WhyNoValue(std::string_view text, const Type& type) {
  TimeSpelling day_first;
  day_first.order = DateOrder::kDayFirst;
  if ((type.kind == TypeKind::kDate || type.kind == TypeKind::kTimestamp) &&
      ParseSlot(text, type.kind, day_first)) {
    return fmt::format(
        "'{}' does not say which is the day and which the month (give the column `date_order: "
        "dmy` or `mdy`)",
        Excerpt(text));
  }
  return fmt::format("'{}' is no {} ({})", Excerpt(text), ToString(type), HintFor(type.kind));
}

}  // namespace tailrace
