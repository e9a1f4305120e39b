#include "handlers/sql/types.h"

#include <format>

namespace tailrace::sql {

bool IsNumber(const ColumnType& type) {
  return type.GetKind() >= Kind::kInteger && type.GetKind() <= Kind::kDecimal;
}

ColumnType DecimalType(int scale) {
  if (scale > Decimal::kMaxDigits) throw HandlerError("a decimal needs more than 38 digits");
  return ColumnType(std::format("decimal({},{})", Decimal::kMaxDigits, scale));
}

ColumnType CommonType(const ColumnType& a, const ColumnType& b) {
  if (a.Name() == b.Name() || b.GetKind() == Kind::kNull) return a;
  if (a.GetKind() == Kind::kNull) return b;
  const auto has = [&](Kind kind) { return a.GetKind() == kind || b.GetKind() == kind; };
  if (has(Kind::kDate) && has(Kind::kTimestamp)) return ColumnType("timestamp");
  if (!IsNumber(a) || !IsNumber(b)) {
    throw HandlerError(
        std::format("{} and {} do not go together. CAST one of them", a.Name(), b.Name()));
  }
  if (has(Kind::kReal)) return ColumnType("double");
  return has(Kind::kDecimal) ? DecimalType(std::max(a.Scale(), b.Scale())) : ColumnType("int64");
}

// The daemon has written the type's name, so it is well formed and has no spaces outside quotes.
Layout ChildrenOf(const ColumnType& nested) {
  const std::string& text = nested.Name();
  Layout children;
  std::string name;
  std::string word;
  int depth = 0;
  bool is_quoted = false;
  for (size_t at = text.find('<') + 1; at < text.size(); ++at) {
    const char c = text[at];
    is_quoted ^= c == '`';
    if (depth == 0 && c == '`') {
      if (is_quoted && text[at - 1] == '`') word += c;
    } else if (depth == 0 && !is_quoted && c == ':') {
      name = std::exchange(word, {});
    } else if (depth == 0 && !is_quoted && (c == ',' || c == '>')) {
      children.push_back({name, ColumnType(std::exchange(word, {}))});
    } else {
      word += c;
      if (!is_quoted) depth += int{c == '<' || c == '('} - int{c == '>' || c == ')'};
    }
  }
  return children;
}

}  // namespace tailrace::sql
