#pragma once

#include <algorithm>
#include <optional>

#include <tailrace/tailrace.h>

#include "handlers/sql/tokens.h"

namespace tailrace::sql {

/// The column of that very name, or else one that differs only in its letters' case.
inline std::optional<size_t> FindName(const Layout& columns, const std::string& name) {
  auto found = std::ranges::find(columns, name, &ColumnInfo::name);
  if (found == columns.end()) {
    found = std::ranges::find(columns, Lowercase(name),
                              [](const ColumnInfo& column) { return Lowercase(column.name); });
  }
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

inline std::string ListNames(const Layout& columns) {
  std::string names;
  for (const ColumnInfo& column : columns) names += (names.empty() ? "" : ", ") + column.name;
  return names;
}

}  // namespace tailrace::sql
