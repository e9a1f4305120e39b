// LIKE, and regular expressions.

#include <format>
#include <memory>

#include <re2/re2.h>

#include "handlers/sql/characters.h"
#include "handlers/sql/functions.h"

namespace tailrace::sql {
namespace {

// On a mismatch it is enough to backtrack to the last `%`, and let that take one more character.
bool IsLike(Datum given, Datum wanted) {
  std::string_view text = given.Text();
  std::string_view pattern = wanted.Text();
  std::optional<std::pair<std::string_view, std::string_view>> retry;
  while (!text.empty()) {
    if (pattern.starts_with('%')) {
      pattern.remove_prefix(1);
      retry = {text, pattern};
    } else if (pattern.starts_with('_') || pattern.starts_with(text[0])) {
      text.remove_prefix(pattern[0] == '_' ? SizeOfFirst(text, 1) : 1);
      pattern.remove_prefix(1);
    } else if (retry) {
      retry->first.remove_prefix(SizeOfFirst(retry->first, 1));
      std::tie(text, pattern) = *retry;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('%') == std::string_view::npos;
}

Expression LikeInAnyCase(Expressions& both) {
  return Call("LIKE", Call("lower", std::move(both[0])), Call("lower", std::move(both[1])));
}

std::shared_ptr<const RE2> CompilePattern(const Expression& pattern) {
  auto compiled = std::make_shared<const RE2>(
      RequireLiteral(pattern, Kind::kString, "a regular expression must be a plain text").Text(),
      RE2::Quiet);
  if (!compiled->ok())
    throw HandlerError(std::format("the regular expression is wrong: {}", compiled->error()));
  return compiled;
}

Expression RegexpMatches(Expressions& arguments) {
  return Strict<1>(BoolType(), arguments, [pattern = CompilePattern(arguments[1])](Datum text) {
    return RE2::PartialMatch(text.Text(), *pattern);
  });
}

Expression RegexpExtract(Expressions& arguments) {
  const std::shared_ptr<const RE2> pattern = CompilePattern(arguments[1]);
  const std::string wanted =
      std::format("regexp_extract needs its group as a plain number from 0 to {}",
                  pattern->NumberOfCapturingGroups());
  const int64_t group =
      arguments.size() < 3 ? 0 : RequireLiteral(arguments[2], Kind::kInteger, wanted).Int();
  if (group < 0 || group > pattern->NumberOfCapturingGroups()) throw HandlerError(wanted);
  return Strict<1>(
      ColumnType("string"), arguments,
      [pattern, groups = std::vector<std::string_view>(group + 1)](Datum text) mutable {
        const bool matches = pattern->Match(text.Text(), 0, text.Text().size(), RE2::UNANCHORED,
                                            groups.data(), static_cast<int>(groups.size()));
        return matches ? Datum(groups.back()) : Datum();
      });
}

Expression RegexpReplace(Expressions& arguments) {
  const std::shared_ptr<const RE2> pattern = CompilePattern(arguments[1]);
  const std::string rewrite(
      RequireLiteral(arguments[2], Kind::kString, "a replacement must be a plain text").Text());
  if (std::string error; !pattern->CheckRewriteString(rewrite, &error))
    throw HandlerError(std::format("the replacement is wrong: {}", error));
  return Strict<1>(ColumnType("string"), arguments,
                   [pattern, rewrite, result = std::string()](Datum text) mutable {
                     result = text.Text();
                     RE2::GlobalReplace(&result, *pattern, rewrite);
                     return Datum(result);
                   });
}

}  // namespace

Functions PatternFunctions() {
  return {{"LIKE", Plain<2>("ss", "bool", IsLike)},
          {"ILIKE", {"ss", LikeInAnyCase}},
          {"regexp_matches", {"ss", RegexpMatches}},
          {"regexp_extract", {"ss|i", RegexpExtract}},
          {"regexp_replace", {"sss", RegexpReplace}}};
}

}  // namespace tailrace::sql
