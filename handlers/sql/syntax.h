#pragma once

// The text of expressions, as a tree. A mistake throws HandlerError.

#include <string>
#include <vector>

namespace tailrace::sql {

struct Syntax {
  enum class Kind : uint8_t { kName, kNumber, kText, kCall, kStar };

  Kind kind;
  /// A call names its function in lower case, or an operator by its sign or in upper case.
  std::string text;
  /// A call's arguments, or the names that a star leaves out. A type, a unit and a field's name are
  /// arguments of the kind kText.
  std::vector<Syntax> children;

  bool IsCall(std::string_view name) const { return kind == Kind::kCall && text == name; }
  /// Equal for equal trees, and for no others. Stored names are made from it.
  std::string Spelling() const {
    std::string all =
        std::to_string(static_cast<int>(kind)) + ":" + std::to_string(text.size()) + ":" + text;
    for (const Syntax& child : children) all += "(" + child.Spelling() + ")";
    return all;
  }
};

/// As after SELECT. A star's text is the input in front of it, if there is one.
struct SelectItem {
  Syntax syntax;
  /// Empty without AS.
  std::string name;
};

Syntax ParseExpression(std::string text);
std::vector<SelectItem> ParseSelectList(std::string text);

struct SortItem {
  Syntax syntax;
  bool is_descending;
};
std::vector<SortItem> ParseSortList(std::string text);

}  // namespace tailrace::sql
