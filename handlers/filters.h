#pragma once

#include <deque>

#include "handlers/sql/scope.h"

namespace tailrace::builtin {

/// The conditions after FILTER. One that several aggregates have is worked out once for a row.
class Filters {
 public:
  /// Returns where Evaluate notes whether it holds.
  const bool* Add(const sql::Syntax& syntax, sql::Scope& scope) {
    std::string spelling = syntax.Spelling();
    const auto known = std::ranges::find(all_, spelling, &Filter::spelling);
    if (known != all_.end()) return &known->holds;
    sql::Expression condition = scope.Bind(syntax);
    sql::Require(condition, sql::Kind::kBool, "FILTER");
    return &all_.emplace_back(std::move(spelling), std::move(condition)).holds;
  }

  void Evaluate(TupleView row) {
    for (Filter& filter : all_) filter.holds = filter.condition(row).IsTrue();
  }

 private:
  struct Filter {
    std::string spelling;
    sql::Expression condition;
    bool holds = false;
  };

  std::deque<Filter> all_;
};

}  // namespace tailrace::builtin
