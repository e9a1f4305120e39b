#include "handlers/sql/functions.h"

#include <format>

namespace tailrace::sql {
namespace {

const Functions& AllFunctions() {
  static const Functions kAll = [] {
    Functions all;
    for (const auto some : {LogicFunctions, NumberFunctions, TextFunctions, PatternFunctions,
                            TimeFunctions, NestedFunctions})
      all.merge(some());
    return all;
  }();
  return kAll;
}

void FitArgument(char letter, std::string_view user, Expression& argument) {
  const Kind kind = argument.GetKind();
  if (letter == 't' && (kind == Kind::kDate || (kind == Kind::kString && argument.is_literal)))
    argument = CastTo(std::move(argument), ColumnType("timestamp"));
  if (letter == 't') Require(argument, Kind::kTimestamp, user);
  if (letter == 'b') Require(argument, Kind::kBool, user);
  if (letter == 'i') Require(argument, Kind::kInteger, user);
  if (letter == 's') Require(argument, Kind::kString, user);
  if (letter == 'n' || letter == 'd') RequireNumber(argument, user);
  if (letter == 'd') argument = CastTo(std::move(argument), ColumnType("double"));
}

}  // namespace

Expression CallFunction(std::string_view name, Expressions arguments) {
  const auto found = AllFunctions().find(name);
  if (found == AllFunctions().end()) {
    std::string known;
    for (const auto& [other, function] : AllFunctions()) {
      if (std::islower(other[0]) != 0) known += (known.empty() ? "" : ", ") + other;
    }
    throw HandlerError(std::format("there is no function '{}'. Choose from: {}", name, known));
  }
  std::string letters(found->second.arguments);
  const size_t least = std::min(letters.find_first_of("|+"), letters.size());
  const bool repeats = letters.ends_with('+');
  std::erase_if(letters, [](char c) { return c == '|' || c == '+'; });
  if (arguments.size() < least || (!repeats && arguments.size() > letters.size()))
    throw HandlerError(std::format("{} cannot take {} arguments", name, arguments.size()));
  for (size_t i = 0; i < arguments.size(); ++i)
    FitArgument(letters[std::min(i, letters.size() - 1)], name, arguments[i]);
  return found->second.make(arguments);
}

}  // namespace tailrace::sql
