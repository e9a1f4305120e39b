#pragma once

#include <string>
#include <vector>

#include "handlers/sql/scope.h"

namespace tailrace::builtin {

/// Appends bytes that sort as the values of a simple type do, and that none of another value starts
/// with. They are stored in keys, so they must not change.
void AppendSortable(sql::Datum value, sql::Kind kind, std::string& bytes);

/// A list such as `price DESC, id`. Nulls come last in both directions.
class SortKey {
 public:
  SortKey(std::string text, sql::Scope& scope);

  void Append(TupleView row, std::string& bytes) const;
  /// Equal for two lists whose bytes can be compared.
  const std::string& Spelling() const { return spelling_; }

 private:
  std::vector<std::pair<sql::Expression, bool>> parts_;
  std::string spelling_;
};

}  // namespace tailrace::builtin
