#include "handlers/sql/tokens.h"

#include <algorithm>
#include <array>
#include <format>

#include <tailrace/link.h>

namespace tailrace::sql {
namespace {

// Expressions are evaluated by recursion, which this bounds.
constexpr size_t kMaxTokens = 4096;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsInWord(char c) {
  return IsDigit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         static_cast<unsigned char>(c) >= 0x80;
}

size_t NumberSize(std::string_view text) {
  size_t size = 0;
  while (size < text.size() &&
         (IsInWord(text[size]) || text[size] == '.' ||
          ((text[size] == '-' || text[size] == '+') && (text[size - 1] | ' ') == 'e'))) {
    ++size;
  }
  return size;
}

size_t SymbolSize(std::string_view text) {
  constexpr std::array<std::string_view, 7> kPairs = {"<=", ">=", "<>", "!=", "==", "||", "::"};
  return std::ranges::contains(kPairs, text.substr(0, 2)) ? 2 : 1;
}

}  // namespace

Tokens::Tokens(std::string text) : text_(std::move(text)) {
  for (size_t at = 0; (at = text_.find_first_not_of(" \t\r\n", at)) != std::string::npos;) {
    const std::string_view rest = std::string_view(text_).substr(at);
    if (rest.starts_with("--")) {
      at = std::min(text_.find('\n', at), text_.size());
      continue;
    }
    if (rest[0] == '\'' || rest[0] == '"' || rest[0] == '`') {
      at = ReadQuoted(at);
      continue;
    }
    Token::Kind kind = Token::Kind::kSymbol;
    size_t size = SymbolSize(rest);
    if (IsDigit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && IsDigit(rest[1]))) {
      kind = Token::Kind::kNumber;
      size = NumberSize(rest);
    } else if (IsInWord(rest[0])) {
      kind = Token::Kind::kWord;
      size = std::ranges::find_if_not(rest, IsInWord) - rest.begin();
    }
    tokens_.push_back({kind, std::string(rest.substr(0, size)), at});
    at += size;
  }
  if (tokens_.size() > kMaxTokens)
    throw HandlerError(std::format("it has over {} words and signs. Split it up", kMaxTokens));
  tokens_.push_back({Token::Kind::kEnd, "", text_.size()});
}

size_t Tokens::ReadQuoted(size_t start) {
  const char quote = text_[start];
  Token token{quote == '\'' ? Token::Kind::kText : Token::Kind::kQuotedName, "", start};
  for (size_t at = start + 1; at < text_.size(); ++at) {
    const bool is_quote = text_[at] == quote;
    if (is_quote) ++at;
    if (is_quote && text_[at] != quote) {
      tokens_.push_back(std::move(token));
      return at;
    }
    token.text += text_[at];
  }
  throw HandlerError(std::format("the quote at character {} is not closed", start + 1));
}

const Token& Tokens::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& Tokens::Next() { return tokens_[std::min(next_++, tokens_.size() - 1)]; }

bool Tokens::IsAt(std::string_view expected, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.kind == Token::Kind::kWord || token.kind == Token::Kind::kSymbol) &&
         Uppercase(token.text) == expected;
}

bool Tokens::Take(std::string_view expected) {
  if (!IsAt(expected)) return false;
  ++next_;
  return true;
}

void Tokens::Expect(std::string_view expected) {
  if (!Take(expected)) Wanted(std::format("'{}'", expected));
}

std::string Tokens::TakeName() {
  if (Peek().kind != Token::Kind::kWord && Peek().kind != Token::Kind::kQuotedName)
    Wanted("a name");
  return Next().text;
}

void Tokens::Wanted(std::string_view what) const {
  if (Peek().kind == Token::Kind::kEnd)
    throw HandlerError(std::format("it ends where {} should come", what));
  throw HandlerError(std::format("{} should come at character {}, before '{:.30}'", what,
                                 Peek().position + 1, text_.substr(Peek().position)));
}

std::string Lowercase(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::string Uppercase(std::string text) {
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

}  // namespace tailrace::sql
