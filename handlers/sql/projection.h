#pragma once

#include "handlers/sql/expression.h"

namespace tailrace::sql {

/// Makes a tuple of named expressions.
class Projection {
 public:
  explicit Projection(Expressions columns) {
    for (Expression& column : columns) {
      layout_.push_back({column.name, column.type});
      columns_.emplace_back(column);
    }
  }

  const Layout& GetLayout() const { return layout_; }
  size_t Size() const { return columns_.size(); }

  /// It lasts until the next call.
  TupleView operator()(Frame frame) {
    tuple_.Reset(columns_.size());
    WriteTo(tuple_, 0, frame);
    return tuple_.View();
  }
  TupleView operator()(TupleView row) { return (*this)(&row); }

  /// Fills the fields of another tuple, from `first` on.
  [[gnu::flatten]] void WriteTo(TupleWriter& tuple, size_t first, Frame frame) const {
    for (const Operand& column : columns_) column(frame).Write(tuple, first++, column.GetKind());
  }

 private:
  Layout layout_;
  std::vector<Operand> columns_;
  TupleWriter tuple_;
};

}  // namespace tailrace::sql
