#include "connectors/formats/flat_column.h"

#include <charconv>

#include "common/row/field_text.h"
#include "connectors/formats/json_types.h"

namespace tailrace {

bool SetInteger(int64_t integer, const Member& member, TupleWriter& tuple, size_t field) {
  const TypeKind kind = member.type->kind;
  if (kind == TypeKind::kTimestamp) {
    const std::optional<int64_t> time = TimestampFromCount(integer, member.time.unit);
    if (time) tuple.SetInt(field, *time);
    return time.has_value();
  }
  if (kind != TypeKind::kInt64 && (kind != TypeKind::kInt32 || !std::in_range<int32_t>(integer)))
    return false;
  tuple.SetInt(field, integer);
  return true;
}

FlatColumn::FlatColumn(const Member& member) : member_(&member), field_(member.field) {
  if (member.type == nullptr) return;
  const TypeKind kind = member.type->kind;
  if (kind == TypeKind::kString) usual_kind_ = FlatKind::kString;
  if (kind == TypeKind::kInt32 || kind == TypeKind::kInt64) usual_kind_ = FlatKind::kInteger;
  if (kind == TypeKind::kInt32) most_ = INT32_MAX;
  if (kind == TypeKind::kTimestamp && member.time.unit != EpochUnit::kNanos && !member.is_strict) {
    usual_kind_ = FlatKind::kInteger;
    factor_ = TimestampFromCount(1, member.time.unit).value_or(1);
    most_ = (kEndOfTime - 1) / factor_;
  }
}

[[gnu::noinline]] bool FlatColumn::Convert(FlatKind kind, std::string_view text,
                                           TupleWriter& row) const {
  if (text.front() == 'n') return true;
  const Type* type = member_->type;
  if (type == nullptr || type->IsNested()) return false;
  if (member_->is_strict && !IsSpelledAs(type->kind, text)) return false;
  if (kind == FlatKind::kString) text = text.substr(1, text.size() - 2);
  if (kind == FlatKind::kInteger && type->kind != TypeKind::kDouble) {
    int64_t integer = 0;
    if (std::from_chars(text.begin(), text.end(), integer).ec == std::errc() &&
        SetInteger(integer, *member_, row, field_)) {
      return true;
    }
  }
  if (kind == FlatKind::kInteger || kind == FlatKind::kOtherNumber) {
    double real = 0;
    if (std::from_chars(text.begin(), text.end(), real).ec != std::errc()) return false;
    if (type->kind == TypeKind::kDouble) {
      row.SetReal(field_, real);
      return true;
    }
  }
  return SetFieldFromText(text, *type, member_->time, row, field_);
}

}  // namespace tailrace
