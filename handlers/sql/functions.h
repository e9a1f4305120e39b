#pragma once

#include <map>

#include "handlers/sql/expression.h"

namespace tailrace::sql {

/// A function or an operator.
struct Function {
  /// A letter for each argument: `b`ool, `i`nteger, `n`umber, `d`ouble from any number, `s`tring,
  /// `t`imestamp from any time, or `a`ny. Those after `|` may be left out, and `+` repeats the
  /// last.
  std::string_view arguments;
  /// It may take from the arguments, which fit those letters.
  std::function<Expression(Expressions&)> make;
};
using Functions = std::map<std::string, Function, std::less<>>;

Functions LogicFunctions();
Functions NumberFunctions();
Functions TextFunctions();
Functions PatternFunctions();
Functions TimeFunctions();
Functions NestedFunctions();

/// `name` is as in a Syntax.
Expression CallFunction(std::string_view name, Expressions arguments);

template <class... Arguments>
Expression Call(std::string_view name, Arguments... arguments) {
  Expressions all;
  (all.push_back(std::move(arguments)), ...);
  return CallFunction(name, std::move(all));
}

inline const ColumnType& BoolType() {
  static const ColumnType kType("bool");
  return kType;
}

/// A function that is Strict in all of its `kCount` arguments.
template <size_t kCount, class Compute>
Function Plain(std::string_view arguments, const char* type, const Compute& compute) {
  return {arguments, [type, compute = std::decay_t<const Compute&>(compute)](Expressions& given) {
            return Strict<kCount>(ColumnType(type), given, compute);
          }};
}

}  // namespace tailrace::sql
