// The handler `table_index`, which stands before each keyed table. It gives each version of a row
// an id, remembers the id of each key's row, and tells the table which row a change deletes.
//
// An id is a series and an index within it. Each instance draws its own series at random, so ids
// never repeat, even after a checkpoint was lost or restored. The table relies on the order of the
// output's last five columns, and of the initial state's last two.

#include <algorithm>
#include <random>

#include "handlers/params.h"

namespace tailrace::builtin {
namespace {

// NaN is above all other numbers, as in expressions.
bool IsBelow(const Any& a, const Any& b) {
  const auto* real = std::get_if<double>(&b);
  return real != nullptr && std::isnan(*real) ? !std::isnan(std::get<double>(a)) : a < b;
}

class TableIndex : public Handler {
 public:
  explicit TableIndex(Setup& setup)
      : deletes_(ConditionParam(setup, "delete_when", "FALSE")),
        order_(FindOrder(setup)),
        initial_(setup.Columns(setup.InitialState().value_or(setup.Input()))),
        rows_(setup.Value("rows", RowLayout())),
        out_(setup.Output(OutputLayout(setup))) {
    if (!order_) return;
    deleted_ = setup.Value("deleted", {{order_->Name(), order_->Type()}},
                           LengthParam(setup, "delete_retention"));
  }

  void OnRow(const Row& row, Context& /*ctx*/) override {
    const std::optional<Values> before = rows_.Get();
    Any order = order_ ? row[*order_] : Any();
    if (!Advance(before, order)) return;
    change_.assign(kOutputColumns, Any());
    if (before) std::copy_n(before->begin(), kIdColumns, change_.end() - kIdColumns);
    if (row.IsTombstone() || deletes_(row.AsTuple()).IsTrue()) {
      if (deleted_ && !IsNull(order)) deleted_->Set({order});
      if (!before) return;
      rows_.Clear();
    } else {
      if (++index_ > kLastIndex) StartSeries();
      change_[0] = row.AsStruct();
      change_[1] = series_;
      change_[2] = index_;
      Remember(series_, index_, std::move(order));
    }
    out_.Emit(change_);
  }

  void OnInitialState(const Row& row, Context& /*ctx*/) override {
    const auto id = initial_.end() - kIdColumns;
    Remember(row[id[0]], row[id[1]], order_ ? row[id[-1]] : Any());
  }

 private:
  static constexpr int64_t kLastIndex = UINT32_MAX;
  static constexpr int kIdColumns = 2;
  static constexpr size_t kOutputColumns = 1 + (2 * kIdColumns);

  static std::optional<AnyColumn> FindOrder(const Setup& setup) {
    const auto name = setup.Param<std::string>("order_by", "");
    for (const AnyColumn& column : setup.Columns(setup.Input())) {
      if (column.Name() != name) continue;
      if (column.Type().GetKind() != sql::Kind::kNested) return column;
      throw HandlerError("order_by: a list, map or struct has no order. Name another column");
    }
    return std::nullopt;
  }

  Layout RowLayout() const {
    const ColumnType number("int64");
    Layout layout = {{"_tailrace_series", number}, {"_tailrace_index", number}};
    if (order_) layout.push_back({order_->Name(), order_->Type()});
    return layout;
  }

  // The new row and its id, which are null for a deletion. Then the id of the row that goes, if
  // any.
  static Layout OutputLayout(const Setup& setup) {
    Layout columns;
    for (const AnyColumn& column : setup.Columns(setup.Input()))
      columns.push_back({column.Name(), column.Type()});
    const ColumnType number("int64");
    return {{"_tailrace_new", ColumnType(detail::Whole<Values>(columns).Name())},
            {"_tailrace_series", number},
            {"_tailrace_index", number},
            {"_tailrace_old_series", number},
            {"_tailrace_old_index", number}};
  }

  // Returns false if the change is older than what its key has. A change without a value to order
  // by is never older, and takes the key's.
  bool Advance(const std::optional<Values>& before, Any& order) const {
    if (!deleted_) return true;
    const Any reached = before ? before->back() : deleted_->Get().value_or(Values(1)).front();
    if (IsNull(order)) order = reached;
    return IsNull(reached) || !IsBelow(order, reached);
  }

  void Remember(Any series, Any index, Any order) {
    stored_.clear();
    stored_.push_back(std::move(series));
    stored_.push_back(std::move(index));
    if (order_) stored_.push_back(std::move(order));
    rows_.Set(stored_);
  }

  void StartSeries() {
    std::random_device random;
    series_ = std::uniform_int_distribution<int64_t>()(random);
    index_ = 0;
  }

  sql::Expression deletes_;
  std::optional<AnyColumn> order_;
  std::vector<AnyColumn> initial_;
  ValueState<Values> rows_;
  /// With `order_by`: how far a deleted key had come, so that an older change cannot bring it back.
  std::optional<ValueState<Values>> deleted_;
  Output<Values> out_;

  int64_t series_ = 0;
  /// The last one that was given out. The first row starts a series.
  int64_t index_ = kLastIndex;
  // These only keep their memory between calls.
  Values change_;
  Values stored_;
};

TAILRACE_HANDLER("table_index", TableIndex);

}  // namespace
}  // namespace tailrace::builtin
