// Arithmetic, and the functions of numbers.

#include <cmath>

#include "handlers/sql/exact.h"
#include "handlers/sql/functions.h"
#include "handlers/sql/value_text.h"

namespace tailrace::sql {
namespace {

// Casts them to int64, double or a decimal of 38 digits.
ColumnType Widen(Expressions& numbers) {
  ColumnType type("int64");
  for (const Expression& number : numbers) type = CommonType(type, number.type);
  for (Expression& number : numbers) number = CastTo(std::move(number), type);
  return type;
}

template <char kSign, class OnReals>
Expression Arithmetic(Expressions& both) {
  const bool is_real = both[0].GetKind() == Kind::kReal || both[1].GetKind() == Kind::kReal;
  const bool has_decimal =
      both[0].GetKind() == Kind::kDecimal || both[1].GetKind() == Kind::kDecimal;
  if (is_real || !has_decimal) {
    ColumnType type = Widen(both);
    if (is_real)
      return Strict<2>(type, both, [](Datum a, Datum b) { return OnReals()(a.Real(), b.Real()); });
    return Strict<2>(type, both, [](Datum a, Datum b) { return Exactly<kSign>(a.Int(), b.Int()); });
  }
  ColumnType type =
      kSign == '*' ? DecimalType(both[0].type.Scale() + both[1].type.Scale()) : Widen(both);
  for (Expression& one : both) {
    const ColumnType wide = DecimalType(one.type.Scale());
    one = CastTo(std::move(one), wide);
  }
  return Strict<2>(type, both, [result = Int128()](Datum a, Datum b) mutable {
    result = Exactly<kSign>(a.Unscaled(), b.Unscaled());
    return Datum::OfDecimal(result);
  });
}

Expression Negate(Expressions& operand) {
  const bool is_literal = operand[0].is_literal;
  Expression negated = Call("-", Literal(int64_t{0}), std::move(operand[0]));
  if (is_literal) return Literal(negated.type, negated.evaluate(nullptr));
  return negated;
}

Expression Remainder(Expressions& both) {
  const ColumnType type = Widen(both);
  if (type.GetKind() == Kind::kInteger) {
    return Strict<2>(type, both, [](Datum a, Datum b) {
      return b.Int() == 0 ? Datum() : Datum(b.Int() == -1 ? 0 : a.Int() % b.Int());
    });
  }
  if (type.GetKind() == Kind::kReal) {
    return Strict<2>(type, both, [](Datum a, Datum b) {
      return b.Real() == 0 ? Datum() : Datum(std::fmod(a.Real(), b.Real()));
    });
  }
  return Strict<2>(type, both, [result = Int128()](Datum a, Datum b) mutable {
    if (b.Unscaled() == 0) return Datum();
    result = a.Unscaled() % b.Unscaled();
    return Datum::OfDecimal(result);
  });
}

Datum Quotient(Datum a, Datum b) { return b.Real() == 0 ? Datum() : Datum(a.Real() / b.Real()); }

Datum WholeQuotient(Datum a, Datum b) {
  if (b.Int() == 0) return {};
  return Datum(b.Int() == -1 ? Exactly<'*'>(a.Int(), b.Int()) : a.Int() / b.Int());
}

Expression Abs(Expressions& operand) {
  const ColumnType type = Widen(operand);
  return Strict<1>(type, operand, [kind = type.GetKind(), result = Int128()](Datum value) mutable {
    if (kind == Kind::kReal) return Datum(std::abs(value.Real()));
    if (kind == Kind::kInteger)
      return value.Int() < 0 ? Datum(Exactly<'-'>(int64_t{0}, value.Int())) : value;
    result = value.Unscaled() < 0 ? -value.Unscaled() : value.Unscaled();
    return Datum::OfDecimal(result);
  });
}

Expression Round(Expressions& arguments) {
  constexpr std::string_view kWanted = "round needs its digits as a plain number from 0 to 38";
  const int64_t asked =
      arguments.size() == 1 ? 0 : RequireLiteral(arguments[1], Kind::kInteger, kWanted).Int();
  if (asked < 0 || asked > Decimal::kMaxDigits) throw HandlerError(std::string(kWanted));
  const int digits = static_cast<int>(asked);
  const ColumnType type = arguments[0].type;
  if (type.GetKind() == Kind::kDecimal) {
    const ColumnType rounded = DecimalType(std::min(type.Scale(), digits));
    return {rounded, CastTo(std::move(arguments[0]), rounded).evaluate};
  }
  if (type.GetKind() != Kind::kReal) return {type, std::move(arguments[0].evaluate)};
  const auto one = static_cast<double>(kPowersOfTen[digits]);
  return Strict<1>(type, arguments, [one, digits, is_float = type.Name() == "float"](Datum value) {
    // From this size on, a double has no digits there to round.
    if (std::isnan(value.Real()) || std::abs(value.Real()) >= 1e15 / one) return value;
    const double rounded = static_cast<double>(DecimalOf(value.Real(), digits).value_or(0)) / one;
    return Datum(is_float ? static_cast<double>(static_cast<float>(rounded)) : rounded);
  });
}

template <bool kIsCeil>
Expression ToWhole(Expressions& operand) {
  const ColumnType type = operand[0].type;
  if (type.GetKind() == Kind::kReal) {
    return Strict<1>(type, operand, [](Datum value) {
      return kIsCeil ? std::ceil(value.Real()) : std::floor(value.Real());
    });
  }
  if (type.GetKind() != Kind::kDecimal) return {type, std::move(operand[0].evaluate)};
  const Int128 one = kPowersOfTen[type.Scale()];
  return Strict<1>(DecimalType(0), operand, [one, whole = Int128()](Datum value) mutable {
    const Int128 rest = value.Unscaled() % one;
    whole = (value.Unscaled() / one) + int{kIsCeil && rest > 0} - int{!kIsCeil && rest < 0};
    return Datum::OfDecimal(whole);
  });
}

Function OfReal(double (*compute)(double)) {
  return Plain<1>("d", "double", [compute](Datum value) { return compute(value.Real()); });
}

}  // namespace

Functions NumberFunctions() {
  return {{"+", {"nn", Arithmetic<'+', std::plus<>>}},
          {"-", {"nn", Arithmetic<'-', std::minus<>>}},
          {"*", {"nn", Arithmetic<'*', std::multiplies<>>}},
          {"/", Plain<2>("dd", "double", Quotient)},
          {"%", {"nn", Remainder}},
          {"NEGATE", {"n", Negate}},
          {"mod", {"nn", Remainder}},
          {"div", Plain<2>("ii", "int64", WholeQuotient)},
          {"abs", {"n", Abs}},
          {"round", {"n|a", Round}},
          {"floor", {"n", ToWhole<false>}},
          {"ceil", {"n", ToWhole<true>}},
          {"sign", Plain<1>("d", "int64",
                            [](Datum x) { return int64_t{x.Real() > 0} - int64_t{x.Real() < 0}; })},
          {"power",
           Plain<2>("dd", "double", [](Datum x, Datum y) { return std::pow(x.Real(), y.Real()); })},
          {"sqrt", OfReal([](double x) { return std::sqrt(x); })},
          {"exp", OfReal([](double x) { return std::exp(x); })},
          {"ln", OfReal([](double x) { return std::log(x); })},
          {"log10", OfReal([](double x) { return std::log10(x); })}};
}

}  // namespace tailrace::sql
