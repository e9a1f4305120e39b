#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "handlers/sql/scope.h"
#include "handlers/tuple_state.h"

namespace tailrace::builtin {

/// The values that a key's DISTINCT aggregates have seen in each group, which is a window or a part
/// of a session. Each value is an entry of its own, so that a row costs the same however many there
/// are. Aggregates of the same argument share that entry, and have a field of it each.
class DistinctValues {
 public:
  /// What an aggregate reads in place of its argument.
  struct Admitted {
    sql::Expression value;
    /// Whether it counts.
    const bool* is_new;
  };

  explicit DistinctValues(bool is_for_sessions)
      : stem_(is_for_sessions ? "session_distinct" : "distinct") {}

  /// `filter` may be null.
  Admitted Add(const std::string& aggregate, const sql::Syntax& syntax, sql::Scope& scope,
               const bool* filter);
  /// After the last Add.
  void Declare(const Setup& setup);
  bool IsUsed() const { return !arguments_.empty(); }

  /// After the filters. None of the row's values is new until Admit has found it so.
  void Evaluate(TupleView row);
  void Admit(Timestamp group);
  /// These two take the groups from `first` to `last`. `visit` is called with each of their values
  /// admitted in turn, once.
  void Replay(Timestamp first, Timestamp last, const std::function<void()>& visit);
  void Forget(Timestamp first, Timestamp last);

 private:
  struct Reader {
    const bool* filter;
    bool is_new = false;

    bool TakesRow() const { return filter == nullptr || *filter; }
  };
  struct Argument {
    std::string variable;
    sql::Expression expression;
    Layout fields;
    /// One for each field.
    std::vector<std::unique_ptr<Reader>> readers;
    std::unique_ptr<TupleMap<TupleView>> seen;
    sql::Datum value;
  };

  TupleView KeyOf(const Argument& argument, Timestamp group, sql::Datum value);
  /// Fills `keys_` and `marks_`.
  void Collect(const Argument& argument, Timestamp first, Timestamp last);
  void AdmitNone();

  std::string_view stem_;
  std::deque<Argument> arguments_;

  // These only keep their memory between calls.
  TupleWriter key_;
  TupleWriter mark_;
  TupleList keys_;
  TupleList marks_;
};

}  // namespace tailrace::builtin
