#pragma once

#include <memory>

#include "handlers/sql/expression.h"

namespace tailrace::builtin {

/// An aggregate whose partial result is a struct. What a method returns lasts until its next call.
class Summary {
 public:
  Summary(ColumnType partial, ColumnType result)
      : partial_type(std::move(partial)), result_type(std::move(result)) {}
  virtual ~Summary() = default;

  /// Null if the row does not count.
  virtual sql::Datum OfRow(TupleView row) = 0;
  virtual sql::Datum Merge(TupleView earlier, TupleView later) = 0;
  virtual sql::Datum ResultOf(TupleView partial) const = 0;

  const ColumnType partial_type;
  const ColumnType result_type;
};

/// Null if there is no such function. Wrong arguments throw HandlerError.
std::unique_ptr<Summary> MakeSummary(const std::string& function, sql::Expressions& arguments);

}  // namespace tailrace::builtin
