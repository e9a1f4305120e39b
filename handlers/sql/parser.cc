#include "handlers/sql/parser.h"

#include <algorithm>
#include <map>

namespace tailrace::sql {
namespace {

constexpr int kMaxDepth = 64;

template <class Signs>
std::optional<std::string_view> TakeOneOf(Tokens& tokens, const Signs& signs) {
  for (const std::string_view sign : signs) {
    if (tokens.Take(sign)) return sign;
  }
  return std::nullopt;
}

ColumnType ReadType(Tokens& tokens) {
  if (tokens.Take("DECIMAL")) {
    std::array<int, 2> digits = {};
    for (int& number : digits) {
      tokens.Expect(&number == digits.data() ? "(" : ",");
      const std::string_view text = tokens.Next().text;
      if (std::from_chars(text.begin(), text.end(), number).ptr != text.end()) number = -1;
    }
    tokens.Expect(")");
    const auto [precision, scale] = digits;
    if (precision < 1 || precision > Decimal::kMaxDigits || scale < 0 || scale > precision)
      throw HandlerError("write decimal(P,S) with 1 to 38 digits P, of which S follow the point");
    return ColumnType(std::format("decimal({},{})", precision, scale));
  }
  const std::map<std::string_view, std::string> in_sql = {
      {"BOOLEAN", "bool"}, {"INT", "int32"},      {"INTEGER", "int32"},
      {"BIGINT", "int64"}, {"VARCHAR", "string"}, {"TEXT", "string"}};
  for (const auto& [name, type] : in_sql) {
    if (tokens.Take(name)) return ColumnType(type);
  }
  const auto own = TakeOneOf(tokens, std::array{"BOOL", "INT32", "INT64", "FLOAT", "DOUBLE",
                                                "STRING", "DATE", "TIMESTAMP"});
  if (!own) tokens.Wanted("a simple type such as int64, double, string or timestamp");
  return ColumnType(Lowercase(std::string(*own)));
}

}  // namespace

Expression Parser::ReadExpression() {
  if (++depth_ > kMaxDepth)
    throw HandlerError(std::format("it nests more than {} levels deep", kMaxDepth));
  Expression expression = ReadLogic(false);
  --depth_;
  return expression;
}

Expressions Parser::ReadSelectList() {
  Expressions list;
  do {
    if (tokens_.Take("*")) {
      for (const AnyColumn& column : columns_) {
        if (!column.IsInKey()) list.push_back(ColumnOf(column));
      }
      continue;
    }
    Expression& item = list.emplace_back(ReadExpression());
    if (tokens_.Take("AS")) item.name = tokens_.TakeName();
    if (item.name.empty()) tokens_.Wanted("AS and a name for the column");
    if (item.type.GetKind() == Kind::kNull)
      throw HandlerError(std::format("'{}' has no type. Write CAST(NULL AS TYPE)", item.name));
  } while (tokens_.Take(","));
  return list;
}

Expression Parser::ReadLogic(bool is_and) {
  Expressions parts;
  do {
    parts.push_back(is_and ? ReadNot() : ReadLogic(true));
  } while (tokens_.Take(is_and ? "AND" : "OR"));
  return parts.size() == 1 ? std::move(parts[0]) : Logic(is_and, std::move(parts));
}

Expression Parser::ReadNot() {
  size_t count = 0;
  while (tokens_.Take("NOT")) ++count;
  Expression operand = ReadPredicate();
  if (count == 0) return operand;
  return count % 2 == 1 ? Not(std::move(operand)) : Not(Not(std::move(operand)));
}

Expression Parser::ReadPredicate() {
  Expression operand = ReadArithmetic();
  if (const auto sign = TakeOneOf(tokens_, std::array{"=", "==", "<>", "!=", "<", "<=", ">", ">="}))
    return Comparison(*sign, std::move(operand), ReadArithmetic());
  if (tokens_.Take("IS")) {
    const bool is_negated = tokens_.Take("NOT");
    tokens_.Expect("NULL");
    return is_negated ? Not(IsNullTest(std::move(operand))) : IsNullTest(std::move(operand));
  }
  if (tokens_.Take("NOT")) return Not(ReadMembership(std::move(operand)));
  if (tokens_.IsAt("IN") || tokens_.IsAt("LIKE") || tokens_.IsAt("BETWEEN"))
    return ReadMembership(std::move(operand));
  return operand;
}

Expression Parser::ReadMembership(Expression operand) {
  if (tokens_.Take("LIKE")) return Like(std::move(operand), ReadArithmetic());
  if (tokens_.Take("IN")) {
    Expressions parts = ReadArguments();
    parts.insert(parts.begin(), std::move(operand));
    return In(std::move(parts));
  }
  if (!tokens_.Take("BETWEEN")) tokens_.Wanted("IN, LIKE or BETWEEN");
  Expressions bounds = {Comparison(">=", operand, ReadArithmetic())};
  tokens_.Expect("AND");
  bounds.push_back(Comparison("<=", std::move(operand), ReadArithmetic()));
  return Logic(true, std::move(bounds));
}

Expression Parser::ReadArithmetic(size_t level) {
  const std::array<std::vector<std::string_view>, 3> signs = {
      {{"||"}, {"+", "-"}, {"*", "/", "%"}}};
  if (level == signs.size()) return ReadSigned();
  Expression result = ReadArithmetic(level + 1);
  while (const auto sign = TakeOneOf(tokens_, signs.at(level)))
    result = Arithmetic(*sign, std::move(result), ReadArithmetic(level + 1));
  return result;
}

Expression Parser::ReadSigned() {
  if (!tokens_.Take("-")) return ReadPrimary();
  return Arithmetic("-", Literal(ColumnType("int64"), int64_t{0}), ReadPrimary());
}

Expression Parser::ReadPrimary() {
  const Token::Kind kind = tokens_.Peek().kind;
  if (kind == Token::Kind::kNumber) return ReadNumber();
  if (kind == Token::Kind::kText) return Literal(ColumnType("string"), tokens_.Next().text);
  if (tokens_.Take("NULL")) return Literal(ColumnType("null"), {});
  if (const auto truth = TakeOneOf(tokens_, std::array{"TRUE", "FALSE"}))
    return Literal(ColumnType("bool"), *truth == "TRUE");
  if (tokens_.Take("CASE")) return ReadCase();
  if (tokens_.Take("(")) {
    Expression inner = ReadExpression();
    tokens_.Expect(")");
    return inner;
  }
  if ((tokens_.IsAt("DATE") || tokens_.IsAt("TIMESTAMP")) &&
      tokens_.Peek(1).kind == Token::Kind::kText) {
    const ColumnType type = ReadType(tokens_);
    return CastTo(ReadPrimary(), type);
  }
  if (kind != Token::Kind::kWord || !tokens_.IsAt("(", 1)) return ReadColumn();
  if (tokens_.Take("CAST")) return ReadCast();
  const std::string function = Lowercase(tokens_.Next().text);
  return CallFunction(function, ReadArguments());
}

Expression Parser::ReadNumber() {
  const std::string& text = tokens_.Next().text;
  const size_t point = text.find('.');
  ColumnType type("int64");
  if (text.find_first_of("eE") != std::string::npos) {
    type = ColumnType("double");
  } else if (point != std::string::npos) {
    type = DecimalType(static_cast<int>(text.size() - point - 1));
  }
  return Literal(type, Cast(text, type));
}

Expression Parser::ReadCase() {
  Expressions conditions;
  Expressions results;
  tokens_.Expect("WHEN");
  do {
    conditions.push_back(ReadExpression());
    tokens_.Expect("THEN");
    results.push_back(ReadExpression());
  } while (tokens_.Take("WHEN"));
  results.push_back(tokens_.Take("ELSE") ? ReadExpression() : Literal(ColumnType("null"), {}));
  tokens_.Expect("END");
  return Case(std::move(conditions), std::move(results));
}

Expression Parser::ReadCast() {
  tokens_.Expect("(");
  Expression operand = ReadExpression();
  tokens_.Expect("AS");
  const ColumnType type = ReadType(tokens_);
  tokens_.Expect(")");
  return CastTo(std::move(operand), type);
}

Expression Parser::ReadColumn() {
  const Token::Kind kind = tokens_.Peek().kind;
  if (kind != Token::Kind::kWord && kind != Token::Kind::kQuotedName) tokens_.Wanted("a value");
  const std::string name = tokens_.Next().text;
  auto found = std::ranges::find(columns_, name, &AnyColumn::Name);
  if (found == columns_.end()) {
    found = std::ranges::find(columns_, Lowercase(name),
                              [](const AnyColumn& column) { return Lowercase(column.Name()); });
  }
  if (found != columns_.end()) return ColumnOf(*found);
  std::string known;
  for (const AnyColumn& column : columns_) known += (known.empty() ? "" : ", ") + column.Name();
  throw HandlerError(std::format(
      "there is no column '{}'. Put a text in single quotes, or choose from: {}", name, known));
}

Expressions Parser::ReadArguments() {
  Expressions arguments;
  tokens_.Expect("(");
  do {
    arguments.push_back(ReadExpression());
  } while (tokens_.Take(","));
  tokens_.Expect(")");
  return arguments;
}

std::string JoinedParam(const Setup& setup, std::string_view name) {
  std::string joined;
  for (const std::string& item : setup.ParamList<std::string>(name))
    joined += (joined.empty() ? "" : "\n, ") + item;
  return joined;
}

Expression ParseCondition(const Setup& setup, std::string_view name, std::string text) {
  return ParseParam(name, std::move(text), setup.Columns(setup.Input()), [](Parser& parser) {
    Expression condition = parser.ReadExpression();
    Require(condition, Kind::kBool, "it");
    return condition;
  });
}

Layout LayoutOf(const Expressions& named) {
  Layout layout;
  for (const Expression& expression : named) layout.push_back({expression.name, expression.type});
  return layout;
}

Values Evaluate(const Expressions& expressions, const Row& row) {
  Values values;
  values.reserve(expressions.size());
  for (const Expression& expression : expressions) values.push_back(expression.evaluate(row));
  return values;
}

}  // namespace tailrace::sql
