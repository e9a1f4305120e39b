// Comparisons, logic and choices.

#include <memory>

#include "handlers/sql/functions.h"

namespace tailrace::sql {
namespace {

template <class Holds>
Expression Comparison(Expressions& both) {
  const Kind kind = UnifyComparable(both);
  if (kind == Kind::kInteger || kind == Kind::kTimestamp)
    return Strict<2>(BoolType(), both, [](Datum a, Datum b) { return Holds()(a.Int(), b.Int()); });
  return Strict<2>(BoolType(), both, [kind](Datum a, Datum b) {
    const std::strong_ordering order = Compare(kind, a, b);
    return Holds()(int{std::is_gt(order)}, int{std::is_lt(order)});
  });
}

bool AreEqual(Kind kind, Datum a, Datum b) {
  return !a.IsNull() && !b.IsNull() && std::is_eq(Compare(kind, a, b));
}

Expression IsDistinct(Expressions& both) {
  const Kind kind = UnifyComparable(both);
  return {BoolType(), [kind, both = std::move(both)](Frame frame) {
            const Datum a = both[0].evaluate(frame);
            const Datum b = both[1].evaluate(frame);
            return Datum((!a.IsNull() || !b.IsNull()) && !AreEqual(kind, a, b));
          }};
}

Expression Between(Expressions& parts) {
  const Kind kind = UnifyComparable(parts);
  return {BoolType(), [kind, parts = std::move(parts)](Frame frame) {
            const Datum value = parts[0].evaluate(frame);
            if (value.IsNull()) return value;
            const Datum low = parts[1].evaluate(frame);
            if (!low.IsNull() && std::is_lt(Compare(kind, value, low))) return Datum(false);
            const Datum high = parts[2].evaluate(frame);
            if (!high.IsNull() && std::is_gt(Compare(kind, value, high))) return Datum(false);
            return low.IsNull() || high.IsNull() ? Datum() : Datum(true);
          }};
}

Expression In(Expressions& parts) {
  const Kind kind = UnifyComparable(parts);
  return {BoolType(), [kind, parts = std::move(parts)](Frame frame) {
            const Datum sought = parts[0].evaluate(frame);
            if (sought.IsNull()) return sought;
            Datum result(false);
            for (const Expression& part : std::span(parts).subspan(1)) {
              const Datum value = part.evaluate(frame);
              if (AreEqual(kind, sought, value)) return Datum(true);
              if (value.IsNull()) result = value;
            }
            return result;
          }};
}

template <bool kIsAnd>
Expression Logic(Expressions& parts) {
  return {BoolType(), [parts = std::move(parts)](Frame frame) {
            Datum result(kIsAnd);
            for (const Expression& part : parts) {
              const Datum value = part.evaluate(frame);
              if (!value.IsNull() && value.IsTrue() != kIsAnd) return value;
              if (value.IsNull()) result = value;
            }
            return result;
          }};
}

Expression IsNullTest(Expressions& operand) {
  return {BoolType(), [operand = std::move(operand[0].evaluate)](Frame frame) {
            return Datum(operand(frame).IsNull());
          }};
}

// The tests are the operand, and then a value for each WHEN. A plain CASE has the operand TRUE.
Expression Case(Expression operand, std::span<Expression> parts) {
  Expressions tests;
  Expressions results;
  tests.push_back(std::move(operand));
  for (size_t i = 0; i < parts.size(); ++i)
    (i % 2 == 0 && i + 1 < parts.size() ? tests : results).push_back(std::move(parts[i]));
  const Kind kind = UnifyComparable(tests);
  ColumnType type = Unify(results);
  return {std::move(type),
          [kind, tests = std::move(tests), results = std::move(results)](Frame frame) {
            const Datum sought = tests[0].evaluate(frame);
            size_t test = 1;
            while (test < tests.size() && !AreEqual(kind, sought, tests[test].evaluate(frame)))
              ++test;
            return results[test - 1].evaluate(frame);
          }};
}

Expression PlainCase(Expressions& parts) {
  for (size_t i = 0; i + 1 < parts.size(); i += 2) Require(parts[i], Kind::kBool, "WHEN");
  return Case(Literal(BoolType(), Datum(true)), parts);
}

Expression CaseOf(Expressions& parts) {
  return Case(std::move(parts[0]), std::span(parts).subspan(1));
}

Expression Coalesce(Expressions& arguments) {
  ColumnType type = Unify(arguments);
  return {std::move(type), [arguments = std::move(arguments)](Frame frame) {
            for (const Expression& argument : arguments) {
              if (const Datum value = argument.evaluate(frame); !value.IsNull()) return value;
            }
            return Datum();
          }};
}

// The first argument keeps its type, so its value is cast only for the comparison.
Expression NullIf(Expressions& both) {
  const auto held = std::make_shared<Datum>();
  Expression is_equal = Call(
      "=", both[0].is_literal ? both[0] : Expression{both[0].type, [held](Frame) { return *held; }},
      std::move(both[1]));
  return {both[0].type, [held, first = std::move(both[0].evaluate),
                         is_equal = std::move(is_equal.evaluate)](Frame frame) {
            *held = first(frame);
            return is_equal(frame).IsTrue() ? Datum() : *held;
          }};
}

template <bool kIsGreatest>
Expression Extreme(Expressions& arguments) {
  const Kind kind = UnifyComparable(arguments);
  ColumnType type = arguments[0].type;
  return {std::move(type), [kind, arguments = std::move(arguments)](Frame frame) {
            Datum best;
            for (const Expression& argument : arguments) {
              const Datum value = argument.evaluate(frame);
              if (value.IsNull()) continue;
              if (best.IsNull() || std::is_gt(Compare(kind, value, best)) == kIsGreatest)
                best = value;
            }
            return best;
          }};
}

}  // namespace

Functions LogicFunctions() {
  return {{"=", {"aa", Comparison<std::equal_to<>>}},
          {"==", {"aa", Comparison<std::equal_to<>>}},
          {"<>", {"aa", Comparison<std::not_equal_to<>>}},
          {"!=", {"aa", Comparison<std::not_equal_to<>>}},
          {"<", {"aa", Comparison<std::less<>>}},
          {"<=", {"aa", Comparison<std::less_equal<>>}},
          {">", {"aa", Comparison<std::greater<>>}},
          {">=", {"aa", Comparison<std::greater_equal<>>}},
          {"IS DISTINCT", {"aa", IsDistinct}},
          {"IS NULL", {"a", IsNullTest}},
          {"BETWEEN", {"aaa", Between}},
          {"IN", {"a+", In}},
          {"AND", {"b+", Logic<true>}},
          {"OR", {"b+", Logic<false>}},
          {"NOT", Plain<1>("b", "bool", [](Datum value) { return !value.IsTrue(); })},
          {"CASE", {"a+", PlainCase}},
          {"CASE OF", {"a+", CaseOf}},
          {"if", {"baa", PlainCase}},
          {"coalesce", {"a+", Coalesce}},
          {"nullif", {"aa", NullIf}},
          {"greatest", {"a+", Extreme<true>}},
          {"least", {"a+", Extreme<false>}}};
}

}  // namespace tailrace::sql
