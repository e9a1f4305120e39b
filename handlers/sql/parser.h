#pragma once

#include <format>

#include "handlers/sql/expression.h"
#include "handlers/sql/tokens.h"

namespace tailrace::sql {

/// Reads expressions over the columns of one input. A mistake throws HandlerError.
class Parser {
 public:
  Parser(std::string text, std::vector<AnyColumn> columns)
      : tokens_(std::move(text)), columns_(std::move(columns)) {}

  Tokens& GetTokens() { return tokens_; }
  Expression ReadExpression();
  /// As after SELECT. Each has its name, and `*` stands for the columns outside the key.
  Expressions ReadSelectList();

 private:
  Expression ReadLogic(bool is_and);
  Expression ReadNot();
  Expression ReadPredicate();
  Expression ReadMembership(Expression operand);
  Expression ReadArithmetic(size_t level = 0);
  Expression ReadSigned();
  Expression ReadPrimary();
  Expression ReadNumber();
  Expression ReadCase();
  Expression ReadCast();
  Expression ReadColumn();
  Expressions ReadArguments();

  Tokens tokens_;
  std::vector<AnyColumn> columns_;
  int depth_ = 0;
};

/// The items of a param as one text. YAML cuts a list at commas within brackets too.
std::string JoinedParam(const Setup& setup, std::string_view name);

/// Has `read` take all of a param's text, and puts the param's name before a mistake.
template <class Read>
auto ParseParam(std::string_view name, std::string text, std::vector<AnyColumn> columns,
                Read read) {
  try {
    Parser parser(std::move(text), std::move(columns));
    auto parsed = std::invoke(read, parser);
    if (parser.GetTokens().Peek().kind != Token::Kind::kEnd) parser.GetTokens().Wanted("its end");
    return parsed;
  } catch (const HandlerError& error) {
    throw HandlerError(std::format("params.{}: {}", name, error.what()));
  }
}

/// The text of the param `name`, as a condition on the only input's rows.
Expression ParseCondition(const Setup& setup, std::string_view name, std::string text);

Layout LayoutOf(const Expressions& named);
Values Evaluate(const Expressions& expressions, const Row& row);

}  // namespace tailrace::sql
