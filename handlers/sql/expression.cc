#include "handlers/sql/expression.h"

#include <algorithm>
#include <format>

namespace tailrace::sql {

Expression Literal(const ColumnType& type, Datum value) {
  Expression literal{
      .type = type, .evaluate = [value](Frame) { return value; }, .is_literal = true};
  if (!value.IsNull() && !FillsSlot(type.GetKind()))
    literal.evaluate = [bytes = std::string(value.Text())](Frame) { return Datum(bytes); };
  return literal;
}

ColumnType Unify(std::span<Expression> parts) {
  const auto is_text_literal = [](const Expression& part) {
    return part.is_literal && part.GetKind() == Kind::kString;
  };
  ColumnType type("null");
  for (const Expression& part : parts) {
    if (!is_text_literal(part)) type = CommonType(type, part.type);
  }
  if (type.GetKind() != Kind::kDate && type.GetKind() != Kind::kTimestamp &&
      std::ranges::any_of(parts, is_text_literal)) {
    type = CommonType(type, ColumnType("string"));
  }
  for (Expression& part : parts) part = CastTo(std::move(part), type);
  return type;
}

Kind UnifyComparable(std::span<Expression> parts) {
  const ColumnType type = Unify(parts);
  if (type.GetKind() == Kind::kNested)
    throw HandlerError(std::format("values of {} cannot be compared", type.Name()));
  return type.GetKind();
}

void Require(const Expression& given, Kind kind, std::string_view user) {
  constexpr std::array kWanted = {"", "true or false", "a whole number", "", "", "a text", "",
                                  "", "a timestamp"};
  if (given.GetKind() == kind || given.GetKind() == Kind::kNull) return;
  throw HandlerError(std::format("{} needs {}, not {}", user, kWanted.at(static_cast<size_t>(kind)),
                                 given.type.Name()));
}

void RequireNumber(const Expression& given, std::string_view user) {
  if (IsNumber(given.type) || given.GetKind() == Kind::kNull) return;
  throw HandlerError(std::format("{} needs a number, not {}", user, given.type.Name()));
}

Datum RequireLiteral(const Expression& given, Kind kind, std::string_view what) {
  const Datum value = given.is_literal ? given.evaluate(nullptr) : Datum();
  if (value.IsNull() || given.GetKind() != kind) throw HandlerError(std::string(what));
  return value;
}

}  // namespace tailrace::sql
