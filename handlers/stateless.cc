// The handlers `select` and `filter`. A tombstone passes both, so that a deletion reaches the state
// behind them.

#include "handlers/sql/parser.h"

namespace tailrace::builtin {
namespace {

bool Passes(const sql::Expression& condition, const Row& row) {
  return row.IsTombstone() || sql::IsTrue(condition.evaluate(row));
}

class Filter : public Handler {
 public:
  explicit Filter(Setup& setup)
      : condition_(sql::ParseCondition(setup, "where", setup.Param<std::string>("where"))),
        out_(setup.OutputLike(setup.Input())) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (Passes(condition_, row)) out_.Emit(row);
  }

 private:
  sql::Expression condition_;
  RowOutput out_;
};

class Select : public Handler {
 public:
  explicit Select(Setup& setup)
      : condition_(sql::ParseCondition(setup, "where", setup.Param<std::string>("where", "TRUE"))),
        columns_(ParseColumns(setup)),
        out_(setup.Output(sql::LayoutOf(columns_))) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (row.IsTombstone()) return out_.Delete(sql::Evaluate(columns_, row));
    if (Passes(condition_, row)) out_.Emit(sql::Evaluate(columns_, row));
  }

 private:
  static sql::Expressions ParseColumns(const Setup& setup) {
    std::string text = sql::JoinedParam(setup, "columns");
    if (text.empty()) throw HandlerError("the param 'columns' is missing. Add it under `params`");
    return sql::ParseParam("columns", std::move(text), setup.Columns(setup.Input()),
                           &sql::Parser::ReadSelectList);
  }

  sql::Expression condition_;
  sql::Expressions columns_;
  Output<Values> out_;
};

TAILRACE_HANDLER("filter", Filter);
TAILRACE_HANDLER("select", Select);

}  // namespace
}  // namespace tailrace::builtin
