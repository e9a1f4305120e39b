#pragma once

#include <format>
#include <memory>

#include "handlers/sql/expression.h"

namespace tailrace::builtin {

/// An aggregate whose partial result is a struct. What a method returns lasts until the next call,
/// and what OfRow returns may be given to Merge.
class Summary {
 public:
  Summary(ColumnType partial, ColumnType result)
      : partial_type(std::move(partial)), result_type(std::move(result)) {}
  virtual ~Summary() = default;

  /// Null if the row does not count.
  virtual sql::Datum OfRow(TupleView row, Timestamp time) = 0;
  virtual sql::Datum Merge(TupleView earlier, TupleView later) = 0;
  virtual sql::Datum ResultOf(TupleView partial) = 0;
  virtual sql::Datum ResultOfNoRows() const { return {}; }

  const ColumnType partial_type;
  const ColumnType result_type;
};

/// These return null if they know no such function. Wrong arguments throw HandlerError.
std::unique_ptr<Summary> MakeExactSummary(const std::string& function, sql::Expressions& arguments);
std::unique_ptr<Summary> MakeSketch(const std::string& function, sql::Expressions& arguments);
/// One of the operator's `functions`.
std::unique_ptr<Summary> MakeUserSummary(const Setup& setup, const std::string& function,
                                         sql::Expressions& arguments);

inline void RequireArguments(const std::string& function, const sql::Expressions& arguments,
                             size_t count) {
  if (arguments.size() != count)
    throw HandlerError(std::format("{} cannot take {} arguments", function, arguments.size()));
}

}  // namespace tailrace::builtin
