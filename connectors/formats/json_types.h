#pragma once

// The types that a source with `schema: auto` sees in JSON.

#include <algorithm>
#include <optional>
#include <string_view>

#include "common/row/schema.h"

namespace tailrace {

/// Whether a simple JSON value, with its quotes, has the form of that kind. It may still be out of
/// range.
inline bool IsSpelledAs(TypeKind kind, std::string_view token) {
  constexpr size_t kExactDigits = 15;
  constexpr size_t kQuotedDate = 12;
  constexpr size_t kShortestQuotedTime = 21;
  const char first = token.front();
  const bool is_bool = first == 't' || first == 'f';
  const auto is_whole = [&] {
    return std::ranges::all_of(token, [](char c) { return c == '-' || (c >= '0' && c <= '9'); });
  };
  const auto starts_with_date = [&] { return first == '"' && token[5] == '-' && token[8] == '-'; };
  switch (kind) {
    case TypeKind::kBool:
      return is_bool;
    case TypeKind::kInt32:
    case TypeKind::kInt64:
      return is_whole();
    case TypeKind::kDouble:
      return first != '"' && !is_bool && (token.size() <= kExactDigits || !is_whole());
    case TypeKind::kDate:
      return token.size() == kQuotedDate && starts_with_date();
    case TypeKind::kTimestamp:
      return token.size() >= kShortestQuotedTime && starts_with_date() && token[14] == ':';
    default:
      return kind == TypeKind::kString;
  }
}

/// The fields of a JSON object, without those that are null or empty. Empty if it is not valid. It
/// must be padded as for a Decoder.
std::optional<Schema> FieldsOfJson(std::string_view record);

}  // namespace tailrace
