#include "handlers/sql/syntax.h"

#include <algorithm>
#include <format>
#include <functional>

#include <tailrace/tailrace.h>

#include "handlers/sql/tokens.h"

namespace tailrace::sql {
namespace {

constexpr int kMaxDepth = 64;

template <class... Children>
Syntax CallOf(std::string_view name, Children... children) {
  Syntax call{Syntax::Kind::kCall, std::string(name)};
  (call.children.push_back(std::move(children)), ...);
  return call;
}

Syntax TextOf(std::string text) { return {Syntax::Kind::kText, std::move(text)}; }

class Parser {
 public:
  explicit Parser(std::string text) : tokens_(std::move(text)) {}

  template <class Read>
  auto ReadList(Read read) {
    std::vector<std::invoke_result_t<Read, Parser&>> items;
    do {
      items.push_back(std::invoke(read, *this));
    } while (tokens_.Take(","));
    return items;
  }

  void ExpectEnd() const {
    if (tokens_.Peek().kind != Token::Kind::kEnd) tokens_.Wanted("its end");
  }

  Syntax ReadExpression() {
    if (++depth_ > kMaxDepth)
      throw HandlerError(std::format("it nests more than {} levels deep", kMaxDepth));
    Syntax expression = ReadLogic("OR");
    --depth_;
    return expression;
  }

  SelectItem ReadSelectItem() {
    Syntax star{Syntax::Kind::kStar};
    if (tokens_.IsAt(".", 1) && tokens_.IsAt("*", 2)) {
      star.text = tokens_.TakeName();
      tokens_.Next();
    }
    if (tokens_.Take("*")) {
      if (TakeOneOf({"EXCEPT", "EXCLUDE"})) star.children = ReadArguments();
      return {std::move(star)};
    }
    SelectItem item{ReadExpression()};
    if (tokens_.Take("AS")) item.name = tokens_.TakeName();
    return item;
  }

  SortItem ReadSortItem() {
    Syntax syntax = ReadExpression();
    return {std::move(syntax), TakeOneOf({"ASC", "DESC"}) == "DESC"};
  }

 private:
  std::optional<std::string_view> TakeOneOf(std::initializer_list<std::string_view> words) {
    const auto* found =
        std::ranges::find_if(words, [&](std::string_view word) { return tokens_.Take(word); });
    return found == words.end() ? std::nullopt : std::optional(*found);
  }

  Syntax ReadLogic(std::string_view word) {
    Syntax call = CallOf(word);
    do {
      call.children.push_back(word == "AND" ? ReadNot() : ReadLogic("AND"));
    } while (tokens_.Take(word));
    return std::move(call.children.size() == 1 ? call.children[0] : call);
  }

  Syntax ReadNot() {
    size_t count = 0;
    while (tokens_.Take("NOT")) ++count;
    Syntax operand = ReadPredicate();
    if (count > 0 && count % 2 == 0) operand = CallOf("NOT", std::move(operand));
    return count > 0 ? CallOf("NOT", std::move(operand)) : std::move(operand);
  }

  Syntax ReadPredicate() {
    Syntax operand = ReadArithmetic();
    if (const auto sign = TakeOneOf({"=", "==", "<>", "!=", "<", "<=", ">", ">="}))
      return CallOf(*sign, std::move(operand), ReadArithmetic());
    const bool has_is = tokens_.Take("IS");
    const bool is_negated = tokens_.Take("NOT");
    if (has_is) {
      operand = ReadAfterIs(std::move(operand));
    } else if (const auto word = TakeOneOf({"IN", "LIKE", "ILIKE", "BETWEEN"})) {
      operand = ReadMembership(*word, std::move(operand));
    } else if (is_negated) {
      tokens_.Wanted("IN, LIKE or BETWEEN");
    }
    return is_negated ? CallOf("NOT", std::move(operand)) : std::move(operand);
  }

  Syntax ReadAfterIs(Syntax operand) {
    if (tokens_.Take("NULL")) return CallOf("IS NULL", std::move(operand));
    if (!tokens_.Take("DISTINCT")) tokens_.Wanted("NULL or DISTINCT FROM");
    tokens_.Expect("FROM");
    return CallOf("IS DISTINCT", std::move(operand), ReadArithmetic());
  }

  Syntax ReadMembership(std::string_view word, Syntax operand) {
    Syntax call = CallOf(word, std::move(operand));
    if (word == "IN") {
      std::ranges::move(ReadArguments(), std::back_inserter(call.children));
      return call;
    }
    call.children.push_back(ReadArithmetic());
    if (word != "BETWEEN") return call;
    tokens_.Expect("AND");
    call.children.push_back(ReadArithmetic());
    return call;
  }

  std::optional<std::string_view> TakeSign(size_t level) {
    if (level == 0) return TakeOneOf({"||"});
    return level == 1 ? TakeOneOf({"+", "-"}) : TakeOneOf({"*", "/", "%"});
  }

  Syntax ReadArithmetic(size_t level = 0) {
    if (level == 3) return tokens_.Take("-") ? CallOf("NEGATE", ReadPostfix()) : ReadPostfix();
    Syntax result = ReadArithmetic(level + 1);
    while (const auto sign = TakeSign(level))
      result = CallOf(*sign, std::move(result), ReadArithmetic(level + 1));
    return result;
  }

  Syntax ReadPostfix() {
    Syntax operand = ReadPrimary();
    while (const auto sign = TakeOneOf({".", "[", "::", "AT"})) {
      if (sign == ".") {
        operand = CallOf(".", std::move(operand), TextOf(tokens_.TakeName()));
      } else if (sign == "[") {
        operand = CallOf("[]", std::move(operand), ReadExpression());
        tokens_.Expect("]");
      } else if (sign == "::") {
        operand = CallOf("CAST", std::move(operand), ReadType());
      } else {
        tokens_.Expect("TIME");
        tokens_.Expect("ZONE");
        operand = CallOf("from_utc_timestamp", std::move(operand), ReadLiteral());
      }
    }
    return operand;
  }

  bool IsAtLiteral(size_t ahead = 0) const {
    const Token::Kind kind = tokens_.Peek(ahead).kind;
    return kind == Token::Kind::kNumber || kind == Token::Kind::kText;
  }

  Syntax ReadLiteral() {
    if (!IsAtLiteral()) tokens_.Wanted("a plain value");
    const Token& token = tokens_.Next();
    return {token.kind == Token::Kind::kText ? Syntax::Kind::kText : Syntax::Kind::kNumber,
            token.text};
  }

  Syntax ReadPrimary() {
    if (IsAtLiteral()) return ReadLiteral();
    if (const auto word = TakeOneOf({"NULL", "TRUE", "FALSE"})) return CallOf(*word);
    if (tokens_.Take("CASE")) return ReadCase();
    if (tokens_.Take("(")) {
      if (tokens_.IsAt("SELECT") && !tokens_.IsAt(")", 1))
        throw HandlerError("there are no subqueries. Give that query an operator of its own");
      Syntax inner = ReadExpression();
      tokens_.Expect(")");
      return inner;
    }
    if ((tokens_.IsAt("DATE") || tokens_.IsAt("TIMESTAMP")) && IsAtLiteral(1)) {
      Syntax type = ReadType();
      return CallOf("CAST", ReadLiteral(), std::move(type));
    }
    if (tokens_.IsAt("INTERVAL") && (IsAtLiteral(1) || tokens_.IsAt("(", 1))) return ReadInterval();
    const Token::Kind kind = tokens_.Peek().kind;
    if (kind != Token::Kind::kWord && kind != Token::Kind::kQuotedName) tokens_.Wanted("a value");
    if (kind == Token::Kind::kWord && tokens_.IsAt("(", 1)) return ReadCall();
    return {Syntax::Kind::kName, tokens_.Next().text};
  }

  // Gives INTERVAL(unit, count).
  Syntax ReadInterval() {
    tokens_.Next();
    Syntax count = ReadPrimary();
    if (count.kind != Syntax::Kind::kText)
      return CallOf("INTERVAL", TextOf(tokens_.TakeName()), std::move(count));
    const size_t space = count.text.find(' ');
    Syntax unit =
        TextOf(space == std::string::npos ? tokens_.TakeName() : count.text.substr(space + 1));
    return CallOf("INTERVAL", std::move(unit),
                  Syntax{Syntax::Kind::kNumber, count.text.substr(0, space)});
  }

  // Gives CASE(condition, result, ..., otherwise). CASE OF has its operand in front.
  Syntax ReadCase() {
    Syntax call = tokens_.IsAt("WHEN") ? CallOf("CASE") : CallOf("CASE OF", ReadExpression());
    tokens_.Expect("WHEN");
    do {
      call.children.push_back(ReadExpression());
      tokens_.Expect("THEN");
      call.children.push_back(ReadExpression());
    } while (tokens_.Take("WHEN"));
    call.children.push_back(tokens_.Take("ELSE") ? ReadExpression() : CallOf("NULL"));
    tokens_.Expect("END");
    return call;
  }

  Syntax ReadCall() {
    const std::string name = Lowercase(tokens_.Next().text);
    tokens_.Expect("(");
    Syntax call = ReadInsideCall(name);
    tokens_.Expect(")");
    if (tokens_.Take("FILTER")) {
      tokens_.Expect("(");
      tokens_.Expect("WHERE");
      call = CallOf("FILTER", std::move(call), ReadExpression());
      tokens_.Expect(")");
    }
    if (tokens_.IsAt("OVER"))
      throw HandlerError("there is no OVER. Use the handler `window`, `aggregate` or `top`");
    return call;
  }

  Syntax ReadInsideCall(const std::string& name) {
    if (name == "cast" || name == "try_cast") {
      Syntax operand = ReadExpression();
      tokens_.Expect("AS");
      return CallOf(Uppercase(name), std::move(operand), ReadType());
    }
    if (name == "extract") {
      Syntax unit = TextOf(tokens_.TakeName());
      tokens_.Expect("FROM");
      return CallOf("date_part", std::move(unit), ReadExpression());
    }
    if (name == "count" && tokens_.Take("*")) return CallOf(name);
    if (name == "now")
      throw HandlerError("there is no now(), since a replay must give the same rows");
    // It may be a column's name too.
    if (!tokens_.IsAt(")", 1) && !tokens_.IsAt(",", 1) && tokens_.Take("DISTINCT"))
      return CallOf(name, CallOf("DISTINCT", ReadExpression()));
    return {Syntax::Kind::kCall, name, ReadList(&Parser::ReadExpression)};
  }

  std::vector<Syntax> ReadArguments() {
    tokens_.Expect("(");
    std::vector<Syntax> arguments = ReadList(&Parser::ReadExpression);
    tokens_.Expect(")");
    return arguments;
  }

  Syntax ReadDecimalType() {
    std::array<int, 2> digits = {};
    for (int& number : digits) {
      tokens_.Expect(&number == digits.data() ? "(" : ",");
      const std::string_view text = tokens_.Next().text;
      if (std::from_chars(text.begin(), text.end(), number).ptr != text.end()) number = -1;
    }
    tokens_.Expect(")");
    const auto [precision, scale] = digits;
    if (precision < 1 || precision > Decimal::kMaxDigits || scale < 0 || scale > precision)
      throw HandlerError("write decimal(P,S) with 1 to 38 digits P, of which S follow the point");
    return TextOf(std::format("decimal({},{})", precision, scale));
  }

  Syntax ReadType() {
    if (tokens_.Take("DECIMAL")) return ReadDecimalType();
    if (tokens_.Take("BOOLEAN")) return TextOf("bool");
    if (tokens_.Take("BIGINT")) return TextOf("int64");
    if (TakeOneOf({"INT", "INTEGER"})) return TextOf("int32");
    if (TakeOneOf({"VARCHAR", "TEXT"})) return TextOf("string");
    const auto own =
        TakeOneOf({"BOOL", "INT32", "INT64", "FLOAT", "DOUBLE", "STRING", "DATE", "TIMESTAMP"});
    if (!own) tokens_.Wanted("a simple type such as int64, double, string or timestamp");
    return TextOf(Lowercase(std::string(*own)));
  }

  Tokens tokens_;
  int depth_ = 0;
};

}  // namespace

Syntax ParseExpression(std::string text) {
  Parser parser(std::move(text));
  Syntax expression = parser.ReadExpression();
  parser.ExpectEnd();
  return expression;
}

std::vector<SelectItem> ParseSelectList(std::string text) {
  Parser parser(std::move(text));
  std::vector<SelectItem> items = parser.ReadList(&Parser::ReadSelectItem);
  parser.ExpectEnd();
  return items;
}

std::vector<SortItem> ParseSortList(std::string text) {
  Parser parser(std::move(text));
  std::vector<SortItem> items = parser.ReadList(&Parser::ReadSortItem);
  parser.ExpectEnd();
  return items;
}

}  // namespace tailrace::sql
