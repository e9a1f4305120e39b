// The handler `enrich`: adds to each row the columns of its key's latest row in another input.

#include "handlers/params.h"
#include "handlers/sql/parser.h"

namespace tailrace::builtin {
namespace {

class Enrich : public Handler {
 public:
  explicit Enrich(Setup& setup)
      : lookup_(setup.Input(setup.Param<std::string>("lookup"))),
        drops_unmatched_(DropsUnmatched(setup)),
        own_(ParseColumns("*", setup, OtherInput(setup, lookup_))),
        added_(ParseColumns(sql::JoinedParam(setup, "columns"), setup, lookup_)),
        latest_(setup.Value("latest", sql::LayoutOf(added_), LengthParam(setup, "ttl"))),
        out_(setup.Output(OutputLayout())),
        unmatched_(setup.OutputLike(OtherInput(setup, lookup_), "unmatched")) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (row.Input() == lookup_)
      return row.IsTombstone() ? latest_.Clear() : latest_.Set(sql::Evaluate(added_, row));
    const std::optional<Values> latest = latest_.Get();
    if (!latest) unmatched_.Emit(row);
    if (!latest && drops_unmatched_ && !row.IsTombstone()) return;
    Values values = sql::Evaluate(own_, row);
    if (latest) values.insert(values.end(), latest->begin(), latest->end());
    values.resize(own_.size() + added_.size());
    row.IsTombstone() ? out_.Delete(values) : out_.Emit(values);
  }

 private:
  static bool DropsUnmatched(const Setup& setup) {
    const auto choice = setup.Param<std::string>("unmatched", "keep");
    if (choice != "keep" && choice != "drop")
      throw HandlerError("params.unmatched: choose from: keep, drop");
    return choice == "drop";
  }

  static Input OtherInput(const Setup& setup, Input lookup) {
    const std::vector<std::string> names = setup.InputNames();
    if (names.size() != 2) {
      throw HandlerError(
          "it needs two named inputs, as in `input: {orders: {key: sku}, products: {key: sku}}`");
    }
    return setup.Input(names[setup.Input(names[0]) == lookup ? 1 : 0]);
  }

  static sql::Expressions ParseColumns(const std::string& text, const Setup& setup, Input input) {
    return sql::ParseParam("columns", text.empty() ? "*" : text, setup.Columns(input),
                           &sql::Parser::ReadSelectList);
  }

  Layout OutputLayout() const {
    Layout layout = sql::LayoutOf(own_);
    for (const sql::Expression& column : added_) {
      if (std::ranges::contains(own_, column.name, &sql::Expression::name)) {
        throw HandlerError(std::format(
            "both inputs have a column '{0}'. List those to add in the param `columns`, as in "
            "`columns: [{0} AS other_{0}]`",
            column.name));
      }
      layout.push_back({column.name, column.type});
    }
    return layout;
  }

  Input lookup_;
  bool drops_unmatched_;
  sql::Expressions own_;
  sql::Expressions added_;
  ValueState<Values> latest_;
  Output<Values> out_;
  RowOutput unmatched_;
};

TAILRACE_HANDLER("enrich", Enrich);

}  // namespace
}  // namespace tailrace::builtin
