#pragma once

// Typed expressions over rows. Types that do not fit throw HandlerError when they are combined,
// before any row comes.

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "handlers/sql/types.h"

namespace tailrace::sql {

/// One row for each input of the expression's Scope.
using Frame = const TupleView*;

struct Expression {
  ColumnType type;
  /// The value points into the rows or into this function, and lasts until its next call. Its
  /// buffers are reused, so it allocates only while they grow.
  std::function<Datum(Frame)> evaluate;
  /// The name of its column or field, if it is nothing more.
  std::string name;
  /// Where that is in its row, if it is a column.
  std::optional<size_t> field;
  /// It then takes a null Frame.
  bool is_literal = false;
  /// Which row of a Frame has `field`.
  size_t input = 0;

  Kind GetKind() const { return type.GetKind(); }
  Datum operator()(TupleView row) const { return evaluate(&row); }
};
using Expressions = std::vector<Expression>;

/// Evaluates an expression, and spares a column or a number the call.
class Operand {
 public:
  Operand() = default;
  /// It takes the expression's function.
  explicit Operand(Expression& from)
      : kind_(from.GetKind()), input_(from.input), field_(from.field.value_or(0)) {
    if (from.field) {
      form_ = FillsSlot(kind_) ? Form::kSlot : Form::kBytes;
    } else if (from.is_literal && FillsSlot(kind_)) {
      form_ = Form::kConstant;
      constant_ = from.evaluate(nullptr);
    }
    evaluate_ = std::move(from.evaluate);
  }

  [[gnu::always_inline]] Datum operator()(Frame frame) const {
    if (form_ == Form::kComputed) return evaluate_(frame);
    if (form_ == Form::kConstant) return constant_;
    const TupleView row = frame[input_];
    if (row.IsNull(field_)) return {};
    return form_ == Form::kSlot ? Datum(row.Int(field_)) : Datum(row.Text(field_));
  }
  Kind GetKind() const { return kind_; }

 private:
  enum class Form : uint8_t { kComputed, kConstant, kSlot, kBytes };

  Form form_ = Form::kComputed;
  Kind kind_ = Kind::kNull;
  size_t input_ = 0;
  size_t field_ = 0;
  Datum constant_;
  std::function<Datum(Frame)> evaluate_;
};

/// It copies the value's bytes.
Expression Literal(const ColumnType& type, Datum value);
inline Expression Literal(int64_t number) { return Literal(ColumnType("int64"), Datum(number)); }
inline Expression Literal(std::string_view text) {
  return Literal(ColumnType("string"), Datum(text));
}
/// Numbers round half away from zero. A value that does not fit throws, or with `is_lenient` gives
/// a null.
Expression CastTo(Expression from, const ColumnType& type, bool is_lenient = false);
/// Casts them all to one type, which it returns. A text literal may stand for a date or a time.
ColumnType Unify(std::span<Expression> parts);
/// The same, for a type that has an order.
Kind UnifyComparable(std::span<Expression> parts);
/// `user` names what needs it, for the message.
void Require(const Expression& given, Kind kind, std::string_view user);
void RequireNumber(const Expression& given, std::string_view user);
/// `what` says what it must be, for the message.
Datum RequireLiteral(const Expression& given, Kind kind, std::string_view what);

/// Null if one of the first `kCount` arguments is, and otherwise what `compute` makes of their
/// Datums. That may be a Datum, or what one is made from.
template <size_t kCount, class Compute>
Expression Strict(ColumnType type, Expressions& arguments, Compute compute) {
  std::array<Operand, kCount> parts;
  for (size_t i = 0; i < kCount; ++i) parts[i] = Operand(arguments[i]);
  return {std::move(type),
          [parts = std::move(parts), compute = std::move(compute)](Frame frame) mutable {
            std::array<Datum, kCount> values;
            for (size_t i = 0; i < kCount; ++i) {
              values[i] = parts[i](frame);
              if (values[i].IsNull()) return Datum();
            }
            return Datum(std::apply(compute, values));
          }};
}

}  // namespace tailrace::sql
