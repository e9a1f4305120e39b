// The handler `join`: pairs the rows that two inputs have for a key.

#include "handlers/arrival.h"
#include "handlers/params.h"
#include "handlers/slot_editor.h"
#include "handlers/sql/projection.h"
#include "handlers/state_names.h"
#include "handlers/tuple_state.h"

namespace tailrace::builtin {
namespace {

// The first field of a stored row. The others are the columns that the expressions read.
constexpr const char* kMatchedField = "_tailrace_matched";

/// Each row is paired with those that the other side has stored, and is then stored itself. So each
/// pair is made once, by its later row.
class Join : public Handler {
 public:
  explicit Join(Setup& setup)
      : scope_(ScopeOfBoth(setup)),
        condition_(ConditionParam(setup, "where", "TRUE", scope_)),
        columns_(UniqueColumns(setup, scope_)),
        out_(setup.Output(columns_.GetLayout())) {
    const std::optional<Duration> within = SpanParam(setup, "within");
    const std::optional<Duration> before = SpanParam(setup, "before");
    const Duration ttl = LengthParam(setup, "ttl");
    if (within && ttl.count() > 0)
      throw HandlerError("params.ttl: `within` bounds the state already. Remove one of the two");
    if (before && !within) throw HandlerError("params.before: add `within`, which may be 0s");
    if (within) time_of_.emplace(setup);
    const size_t type = ChoiceParam(setup, "type", {"inner", "left", "full"});
    sides_.reserve(2);
    sides_.push_back(MakeSide(setup, 0, type >= 1, within.value_or(Duration()), ttl));
    sides_.push_back(MakeSide(setup, 1, type == 2, before.value_or(Duration()), ttl));
  }

  void OnRow(const Row& row, Context& ctx) override {
    if (row.IsTombstone()) return;
    const size_t own = row.Input() == sides_[0].input ? 0 : 1;
    Side& side = sides_[own];
    const Timestamp time = time_of_ ? (*time_of_)(row, ctx) : Timestamp();
    stored_.Reset(1 + side.kept.Size());
    const TupleView whole = row.AsTuple();
    side.kept.WriteTo(stored_, 1, &whole);
    const bool is_matched = EmitPairs(own, time);
    // In a backfill, the other input is often so far ahead that the row need not wait for it.
    const bool is_complete = time_of_ && time_of_->IsEvent() &&
                             time + side.reach < ctx.LateBefore(sides_[1 - own].input);
    if (!is_complete) {
      stored_.SetInt(0, is_matched ? 1 : 0);
      side.rows.Put(arrivals_.At(time), stored_.View());
    }
    if (time_of_ && !is_complete) {
      ctx.SetTimer(ExpiryOf(side, time));
    } else if (side.is_outer && !is_matched) {
      out_.EmitTuple(Alone(own, stored_.View()));
    }
  }

  void OnTimer(const Timer& timer, Context& ctx) override {
    for (size_t own = 0; time_of_ && own < sides_.size(); ++own) {
      const Side& side = sides_[own];
      std::optional<Timestamp> next;
      emitted_.Clear();
      touched_.clear();
      side.rows.ForEach({}, [&](const Arrival& arrival, TupleView row) {
        if (arrival.time + side.reach >= timer.time) {
          next = arrival.time;
          return false;
        }
        touched_.push_back(arrival);
        if (side.is_outer && row.Int(0) == 0) emitted_.Add(Alone(own, row));
        return true;
      });
      for (const Arrival& arrival : touched_) side.rows.Remove(arrival);
      for (size_t i = 0; i < emitted_.Size(); ++i) out_.EmitTuple(emitted_[i]);
      // The span may have grown since the timers were set.
      if (next) ctx.SetTimer(ExpiryOf(side, *next));
    }
  }

 private:
  struct Side {
    Input input;
    /// Whether its rows are emitted without a partner too.
    bool is_outer;
    /// How much later than its row a partner may be.
    Duration reach;
    sql::Projection kept;
    TupleMap<Arrival> rows;
    TupleWriter nulls;
  };

  static sql::Scope ScopeOfBoth(const Setup& setup) {
    std::vector<sql::Scope::Input> inputs;
    for (const std::string& name : TwoInputs(setup)) {
      inputs.push_back(sql::Scope::Input::Of(setup, setup.Input(name), name));
      inputs.back().kept = Layout{{kMatchedField, ColumnType("bool")}};
    }
    return sql::Scope(std::move(inputs));
  }

  static sql::Expressions UniqueColumns(const Setup& setup, sql::Scope& scope) {
    sql::Expressions columns = ColumnsParam(setup, scope);
    for (const sql::Expression& column : columns) {
      if (std::ranges::count(columns, column.name, &sql::Expression::name) == 1) continue;
      throw HandlerError(
          std::format("two columns are named '{0}'. Rename one in the param `columns`, as in "
                      "`{1}.{0} AS other_{0}`",
                      column.name, scope.Inputs()[1].name));
    }
    return columns;
  }

  // Unlike other lengths, it may be zero.
  static std::optional<Duration> SpanParam(const Setup& setup, std::string_view name) {
    const std::optional<Duration> span = setup.OptionalParam<Duration>(name);
    return span && span->count() != 0 ? LengthParam(setup, name) : span;
  }

  Side MakeSide(const Setup& setup, size_t index, bool is_outer, Duration reach,
                Duration ttl) const {
    const sql::Scope::Input& from = scope_.Inputs()[index];
    const Layout layout = from.kept.value_or(Layout());
    const Input input = setup.Input(from.name);
    sql::Scope whole({sql::Scope::Input::Of(setup, input)});
    sql::Expressions kept;
    for (const ColumnInfo& column : std::span(layout).subspan(1))
      kept.push_back(whole.Bind({sql::Syntax::Kind::kName, column.name}));
    Side side{input, is_outer, reach, sql::Projection(std::move(kept)),
              TupleMap<Arrival>(setup.Map<Arrival>(
                  NameWithWord(time_of_ ? "waiting" : "rows", from.name), layout, ttl))};
    side.nulls.Reset(layout.size());
    return side;
  }

  // Rows that emit nothing at their end may stay a little longer, and so share a timer.
  Timestamp ExpiryOf(const Side& side, Timestamp time) const {
    constexpr int kTimersPerSpan = 8;
    const Duration step = (sides_[0].reach + sides_[1].reach) / kTimersPerSpan;
    if (side.is_outer || step.count() == 0) return JustAfter(time + side.reach);
    return NextMultiple(time + side.reach, step);
  }

  TupleView Alone(size_t own, TupleView row) {
    std::array frame = {sides_[0].nulls.View(), sides_[1].nulls.View()};
    frame[own] = row;
    return columns_(frame.data());
  }

  // For the row in `stored_`. Returns whether it has a partner.
  bool EmitPairs(size_t own, Timestamp time) {
    const Side& other = sides_[1 - own];
    std::array<TupleView, 2> frame;
    frame[own] = stored_.View();
    emitted_.Clear();
    withdrawn_.Clear();
    touched_.clear();
    const Timestamp last = time + sides_[own].reach;
    other.rows.ForEach(Arrival::Before(time - other.reach),
                       [&](const Arrival& arrival, TupleView row) {
                         if (arrival.time > last) return false;
                         frame[1 - own] = row;
                         if (!condition_.evaluate(frame.data()).IsTrue()) return true;
                         emitted_.Add(columns_(frame.data()));
                         if (row.Int(0) != 0) return true;
                         touched_.push_back(arrival);
                         if (other.is_outer && !time_of_) withdrawn_.Add(Alone(1 - own, row));
                         return true;
                       });
    for (const Arrival& arrival : touched_) SlotEditor(other.rows.Edit(arrival)).Replace(0, 1);
    for (size_t i = 0; i < withdrawn_.Size(); ++i) out_.EmitTuple(withdrawn_[i], true);
    for (size_t i = 0; i < emitted_.Size(); ++i) out_.EmitTuple(emitted_[i]);
    return emitted_.Size() > 0;
  }

  sql::Scope scope_;
  sql::Expression condition_;
  sql::Projection columns_;
  Output<Values> out_;
  /// Empty without `within`. All rows then count at one time.
  std::optional<RowTime> time_of_;
  std::vector<Side> sides_;
  ArrivalCounter arrivals_;

  // These only keep their memory between calls.
  TupleWriter stored_;
  TupleList emitted_;
  TupleList withdrawn_;
  std::vector<Arrival> touched_;
};

TAILRACE_HANDLER("join", Join);

}  // namespace
}  // namespace tailrace::builtin
