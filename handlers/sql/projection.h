#pragma once

#include "handlers/sql/expression.h"

namespace tailrace::sql {

/// Makes a tuple of named expressions.
class Projection {
 public:
  explicit Projection(Expressions columns) : columns_(std::move(columns)) {}

  Layout GetLayout() const {
    Layout layout;
    for (const Expression& column : columns_) layout.push_back({column.name, column.type});
    return layout;
  }
  size_t Size() const { return columns_.size(); }

  /// It lasts until the next call.
  TupleView operator()(Frame frame) {
    tuple_.Reset(columns_.size());
    WriteTo(tuple_, 0, frame);
    return tuple_.View();
  }
  TupleView operator()(TupleView row) { return (*this)(&row); }

  /// Fills the fields of another tuple, from `first` on.
  void WriteTo(TupleWriter& tuple, size_t first, Frame frame) const {
    for (const Expression& column : columns_)
      column.evaluate(frame).Write(tuple, first++, column.GetKind());
  }

 private:
  Expressions columns_;
  TupleWriter tuple_;
};

}  // namespace tailrace::sql
