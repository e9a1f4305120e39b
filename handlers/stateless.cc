// The handlers `select` and `filter`. A tombstone passes both, so that a deletion reaches the state
// behind them.

#include "handlers/params.h"
#include "handlers/sql/projection.h"

namespace tailrace::builtin {
namespace {

bool Passes(const sql::Expression& condition, const Row& row) {
  return row.IsTombstone() || condition(row.AsTuple()).IsTrue();
}

class Filter : public Handler {
 public:
  explicit Filter(Setup& setup)
      : condition_(ConditionParam(setup, "where", "")), out_(setup.OutputLike(setup.Input())) {}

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
      : scope_({sql::Scope::Input::Of(setup, setup.Input())},
               [this](const sql::Syntax& syntax) { return BindUnnest(syntax); }),
        columns_(ReadParam(setup, "columns", "",
                           [&](std::string text) {
                             return scope_.BindSelectList(sql::ParseSelectList(std::move(text)));
                           })),
        condition_(ConditionParam(setup, "where", "TRUE")),
        out_(setup.Output(columns_.GetLayout())) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (!Passes(condition_, row)) return;
    size_t count = lists_.empty() || row.IsTombstone() ? 1 : 0;
    for (auto& [list, value] : lists_) {
      value = list(row.AsTuple());
      if (!value.IsNull()) count = std::max(count, value.Nested().Count());
    }
    for (element_ = 0; element_ < count; ++element_)
      out_.EmitTuple(columns_(row.AsTuple()), row.IsTombstone());
  }

 private:
  // Several lists go side by side, and the shorter ones end in nulls.
  std::optional<sql::Expression> BindUnnest(const sql::Syntax& syntax) {
    if (!syntax.IsCall("unnest")) return std::nullopt;
    if (syntax.children.size() != 1) throw HandlerError("unnest takes one list");
    sql::Expression list = sql::Scope(scope_.Inputs()).Bind(syntax.children[0]);
    if (!sql::IsList(list.type))
      throw HandlerError(std::format("unnest needs a list, not {}", list.type.Name()));
    const ColumnType type = sql::ChildrenOf(list.type)[0].type;
    lists_.emplace_back(std::move(list), sql::Datum());
    return sql::Expression{
        type, [this, index = lists_.size() - 1, kind = type.GetKind()](sql::Frame) {
          const sql::Datum value = lists_[index].second;
          const bool has_it = !value.IsNull() && element_ < value.Nested().Count();
          return has_it ? sql::Datum::Read(value.Nested(), element_, kind) : sql::Datum();
        }};
  }

  /// What is unnested, with its value for the row.
  std::vector<std::pair<sql::Expression, sql::Datum>> lists_;
  size_t element_ = 0;
  sql::Scope scope_;
  sql::Projection columns_;
  sql::Expression condition_;
  Output<Values> out_;
};

TAILRACE_HANDLER("filter", Filter);
TAILRACE_HANDLER("select", Select);

}  // namespace
}  // namespace tailrace::builtin
