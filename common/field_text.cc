#include "common/field_text.h"

#include <cmath>
#include <utility>

#include "common/utf8.h"

namespace tailrace {
namespace {

std::optional<int64_t> ParseSlot(std::string_view text, TypeKind kind, EpochUnit unit) {
  if (kind == TypeKind::kBool) return ParseBool(text);
  if (kind == TypeKind::kDate) return ParseDate(text);
  if (kind == TypeKind::kTimestamp) return ParseTimestamp(text, unit);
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
      return "such as 2024-01-31";
    case TypeKind::kTimestamp:
      return "such as 2024-01-31T12:00:00Z, or a count since 1970 in the column's `unit`";
    case TypeKind::kDecimal:
      return "a number that fits without rounding";
    case TypeKind::kString:
      return "UTF-8 text";
    case TypeKind::kBinary:
      return "base64";
    default:
      return "a number within its range";
  }
}

}  // namespace

bool SetFieldFromText(std::string_view text, const Type& type, EpochUnit unit, TupleWriter& tuple,
                      size_t field) {
  if (type.FitsSlot()) {
    const std::optional<int64_t> slot = ParseSlot(text, type.kind, unit);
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
  return fmt::format("'{}' is no {} ({})", Excerpt(text), ToString(type), HintFor(type.kind));
}

}  // namespace tailrace
