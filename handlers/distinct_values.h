#pragma once

#include <memory>

#include "handlers/sql/expression.h"
#include "handlers/tuple_state.h"

namespace tailrace::builtin {

/// The values that a key's DISTINCT aggregates have seen. Each is an entry of its own, so that a
/// row costs the same however many there are. A window is named by its end.
class DistinctValues {
 public:
  /// Returns what the aggregate `name` reads in place of `value`: a null unless the value was new
  /// to the last Admit.
  sql::Expression Add(const Setup& setup, const std::string& name, sql::Expression value);
  bool IsUsed() const { return seen_ != nullptr; }

  void Admit(TupleView row, Timestamp window);
  void Forget(Timestamp window);

 private:
  struct Argument {
    std::string name;
    sql::Expression value;
    std::shared_ptr<sql::Datum> admitted;
  };

  void StartKey(Timestamp window);

  std::vector<Argument> arguments_;
  std::unique_ptr<TupleMap<Binary>> seen_;
  TupleWriter present_;
  Binary key_;
};

}  // namespace tailrace::builtin
