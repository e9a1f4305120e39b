#include <algorithm>
#include <format>

#include "handlers/sql/exact.h"
#include "handlers/sql/expression.h"
#include "handlers/sql/value_text.h"

namespace tailrace::sql {
namespace {

bool CanCast(const ColumnType& from, const ColumnType& to) {
  const auto is_time = [](const ColumnType& type) {
    return type.GetKind() == Kind::kDate || type.GetKind() == Kind::kTimestamp;
  };
  const auto has_text = [](const ColumnType& type) {
    return type.GetKind() != Kind::kBinary && type.GetKind() != Kind::kNested;
  };
  return from.GetKind() == Kind::kNull || (is_time(from) && is_time(to)) ||
         ((IsNumber(from) || from.GetKind() == Kind::kBool) && IsNumber(to)) ||
         (has_text(from) && to.Name() == "string") || (from.Name() == "string" && has_text(to));
}

class Conversion {
 public:
  Conversion(ColumnType from, const ColumnType& to, bool is_lenient)
      : from_(std::move(from)),
        to_(to),
        is_narrow_(to.Name() == "int32" || to.Name() == "float"),
        is_lenient_(is_lenient) {}

  Datum operator()(Datum value) {
    const Datum result = to_.GetKind() == Kind::kString ? Datum(TextOf(value)) : Convert(value);
    if (!result.IsNull() || is_lenient_) return result;
    throw HandlerError(std::format("'{:.60}' is no {}", TextOf(value), to_.Name()));
  }

 private:
  std::string_view TextOf(Datum value) {
    text_.clear();
    AppendText(value, from_, text_);
    return text_;
  }

  // These give a null for a value that does not fit.
  Datum Convert(Datum value) {
    const bool is_to_real = to_.GetKind() == Kind::kReal;
    switch (from_.GetKind()) {
      case Kind::kString:
        return FromText(value.Text());
      case Kind::kDate:
        return FromTime(Date(std::chrono::days(value.Int())));
      case Kind::kTimestamp:
        return FromTime(value.Time());
      case Kind::kReal:
        return is_to_real ? ToReal(value.Real()) : ToExact(DecimalOf(value.Real(), to_.Scale()));
      case Kind::kDecimal:
        return is_to_real ? ToReal(static_cast<double>(value.Unscaled()) /
                                   static_cast<double>(kPowersOfTen[from_.Scale()]))
                          : FromExact(value.Unscaled());
      default:
        return is_to_real ? ToReal(static_cast<double>(value.Int())) : FromExact(value.Int());
    }
  }

  Datum FromText(std::string_view text) {
    text = text.substr(0, text.find_last_not_of(' ') + 1);
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    if (text.starts_with('+')) text.remove_prefix(1);
    if (to_.GetKind() == Kind::kReal) {
      double real = 0;
      const auto [end, error] = std::from_chars(text.begin(), text.end(), real);
      return error == std::errc() && end == text.end() ? ToReal(real) : Datum();
    }
    if (IsNumber(to_)) return ToExact(ReadDecimal(text, to_.Scale()));
    if (to_.GetKind() != Kind::kBool) {
      const std::optional<Timestamp> time = ReadTime(text);
      return time ? FromTime(*time) : Datum();
    }
    const auto is = [&](std::string_view word) {
      return std::ranges::equal(text, word, {}, [](char c) { return c | ' '; });
    };
    return is("true") || is("false") ? Datum(is("true")) : Datum();
  }

  Datum FromTime(Timestamp time) const {
    if (to_.GetKind() == Kind::kTimestamp) return Datum(time);
    return Datum(int64_t{std::chrono::floor<std::chrono::days>(time).time_since_epoch().count()});
  }

  Datum FromExact(Int128 unscaled) {
    const int added_digits = std::max(to_.Scale() - from_.Scale(), 0);
    if (!HasAtMost(unscaled, Decimal::kMaxDigits - added_digits)) return {};
    return ToExact(Rescaled(unscaled, from_.Scale(), to_.Scale()));
  }

  Datum ToReal(double real) const {
    return Datum(is_narrow_ ? static_cast<double>(static_cast<float>(real)) : real);
  }

  Datum ToExact(std::optional<Int128> unscaled) {
    if (!unscaled) return {};
    exact_ = *unscaled;
    if (to_.GetKind() == Kind::kDecimal)
      return HasAtMost(exact_, to_.Precision()) ? Datum::OfDecimal(exact_) : Datum();
    const Int128 most = is_narrow_ ? INT32_MAX : INT64_MAX;
    return exact_ <= most && exact_ >= -most - 1 ? Datum(static_cast<int64_t>(exact_)) : Datum();
  }

  ColumnType from_;
  ColumnType to_;
  bool is_narrow_;
  bool is_lenient_;
  std::string text_;
  Int128 exact_ = 0;
};

}  // namespace

Expression CastTo(Expression from, const ColumnType& type, bool is_lenient) {
  if (from.type.Name() == type.Name()) return from;
  if (!CanCast(from.type, type))
    throw HandlerError(
        std::format("there is no CAST from {} to {}", from.type.Name(), type.Name()));
  const bool keeps_form = from.GetKind() == type.GetKind() && from.type.Scale() == type.Scale() &&
                          from.type.Precision() <= type.Precision() && type.Name() != "int32" &&
                          type.Name() != "float";
  const bool is_literal = from.is_literal;
  if (keeps_form) return {type, std::move(from.evaluate), "", from.field, is_literal, from.input};
  Conversion conversion(from.type, type, is_lenient);
  Expressions operand;
  operand.push_back(std::move(from));
  Expression cast = Strict<1>(type, operand, std::move(conversion));
  if (is_literal) return Literal(type, cast.evaluate(nullptr));
  return cast;
}

}  // namespace tailrace::sql
