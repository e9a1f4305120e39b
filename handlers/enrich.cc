// The handler `enrich`: adds to each row the columns of a row that its key has in another input.

#include <memory>

#include "handlers/arrival.h"
#include "handlers/params.h"
#include "handlers/sql/projection.h"
#include "handlers/tuple_state.h"
#include "handlers/variants.h"

namespace tailrace::builtin {
namespace {

/// What both ways to find the lookup row share.
class Enrichment : public Handler {
 protected:
  explicit Enrichment(Setup& setup)
      : lookup_(setup.Input(setup.Param<std::string>("lookup"))),
        main_(setup.Input(TwoInputs(setup)[setup.Input(TwoInputs(setup)[0]) == lookup_ ? 1 : 0])),
        ttl_(LengthParam(setup, "ttl")),
        added_(ColumnsOf(setup, lookup_, true)),
        drops_unmatched_(ChoiceParam(setup, "unmatched", {"keep", "drop"}) == 1),
        own_(ColumnsOf(setup, main_, false)),
        added_layout_(added_.GetLayout()),
        out_(setup.Output(OutputLayout())),
        unmatched_(setup.OutputLike(main_, "unmatched")) {}

  /// `found` starts with the fields of `added_`.
  void Emit(TupleView row, bool is_tombstone, std::optional<TupleView> found) {
    if (!found && drops_unmatched_ && !is_tombstone) return unmatched_.EmitTuple(row);
    tuple_.Reset(own_.Size() + added_.Size());
    own_.WriteTo(tuple_, 0, &row);
    for (size_t i = 0; found && i < added_.Size(); ++i) {
      const sql::Kind kind = added_layout_[i].type.GetKind();
      sql::Datum::Read(*found, i, kind).Write(tuple_, own_.Size() + i, kind);
    }
    if (!found) unmatched_.EmitTuple(row, is_tombstone);
    out_.EmitTuple(tuple_.View(), is_tombstone);
  }

  Input lookup_;
  Input main_;
  Duration ttl_;
  sql::Projection added_;

 private:
  static sql::Expressions ColumnsOf(const Setup& setup, Input input, bool by_param) {
    sql::Scope scope({sql::Scope::Input::Of(setup, input)});
    return by_param ? ColumnsParam(setup, scope) : scope.BindSelectList(sql::ParseSelectList("*"));
  }

  Layout OutputLayout() const {
    Layout layout = own_.GetLayout();
    for (const ColumnInfo& column : added_layout_) {
      if (std::ranges::contains(own_.GetLayout(), column.name, &ColumnInfo::name)) {
        throw HandlerError(std::format(
            "both inputs have a column '{0}'. List those to add in the param `columns`, as in "
            "`columns: [{0} AS other_{0}]`",
            column.name));
      }
      layout.push_back(column);
    }
    return layout;
  }

  bool drops_unmatched_;
  sql::Projection own_;
  Layout added_layout_;
  Output<Values> out_;
  RowOutput unmatched_;
  TupleWriter tuple_;
};

/// Takes the lookup row that came last.
class EnrichByArrival : public Enrichment {
 public:
  explicit EnrichByArrival(Setup& setup)
      : Enrichment(setup),
        has_event_ttl_(ttl_.count() > 0 && setup.HasClock(Clock::kEvent)),
        latest_(setup.Value("latest", added_.GetLayout(), has_event_ttl_ ? Duration() : ttl_)),
        expiry_(setup.Value<Timestamp>("expiry")) {}

  void OnRow(const Row& row, Context& ctx) override {
    if (row.Input() == main_) {
      const bool has_expired =
          has_event_ttl_ && row.EventTime() >= expiry_.Get().value_or(Timestamp::max());
      return Emit(row.AsTuple(), row.IsTombstone(), has_expired ? std::nullopt : latest_.Find());
    }
    row.IsTombstone() ? latest_.Clear() : latest_.Put(added_(row.AsTuple()));
    if (!has_event_ttl_) return;
    if (row.EventTime() == Timestamp::min()) {
      expiry_.Clear();
      return ctx.SetTimer(ctx.Now() + ttl_, Clock::kProcessing, "ttl");
    }
    expiry_.Set(row.EventTime() + ttl_);
    ctx.SetTimer(row.EventTime() + ttl_, Clock::kEvent, "ttl");
  }

  void OnTimer(const Timer& /*timer*/, Context& /*ctx*/) override {
    if (has_event_ttl_) latest_.Clear();
    expiry_.Clear();
  }

 private:
  bool has_event_ttl_;
  TupleValue latest_;
  /// In event time.
  ValueState<Timestamp> expiry_;
};

/// Holds each row until the watermark has passed it, and so all lookup rows up to its time are
/// there.
class EnrichAsOf : public Enrichment {
 public:
  explicit EnrichAsOf(Setup& setup)
      : Enrichment(setup),
        versions_(setup.Map<int64_t>("versions", WithTombstoneField(added_.GetLayout()))),
        waiting_(setup.Map<Arrival>("waiting", sql::Scope::Input::Of(setup, main_).columns)) {
    setup.RequireClock(Clock::kEvent);
  }

  void OnRow(const Row& row, Context& ctx) override {
    const Timestamp time = RequireEventTime(row);
    const TupleView whole = row.AsTuple();
    if (row.Input() == lookup_) {
      version_.Reset(added_.Size() + 1);
      row.IsTombstone() ? version_.SetInt(added_.Size(), 1) : added_.WriteTo(version_, 0, &whole);
      versions_.Put(NewestFirst(time), version_.View());
    } else {
      Arrival arrival = arrivals_.At(time);
      // The lowest bit marks a tombstone.
      arrival.number = (arrival.number * 2) | (row.IsTombstone() ? 1 : 0);
      waiting_.Put(arrival, whole);
    }
    ctx.SetTimer(JustAfter(time));
  }

  void OnTimer(const Timer& timer, Context& ctx) override {
    due_.clear();
    rows_.Clear();
    waiting_.ForEach({}, [&](const Arrival& arrival, TupleView row) {
      if (arrival.time >= timer.time) return false;
      due_.push_back(arrival);
      rows_.Add(row);
      return true;
    });
    for (size_t i = 0; i < due_.size(); ++i) {
      waiting_.Remove(due_[i]);
      Emit(rows_[i], (due_[i].number & 1) != 0, VersionAt(due_[i].time));
    }
    ForgetVersionsBefore(timer.time, ctx);
  }

 private:
  static Layout WithTombstoneField(Layout layout) {
    layout.push_back({"_tailrace_deleted", ColumnType("bool")});
    return layout;
  }

  static int64_t NewestFirst(Timestamp time) { return -time.time_since_epoch().count(); }

  bool Holds(int64_t key, TupleView version, Timestamp time) const {
    return version.IsNull(added_.Size()) &&
           (ttl_.count() == 0 || time < Timestamp(Duration(-key)) + ttl_);
  }

  std::optional<TupleView> VersionAt(Timestamp time) {
    found_.Clear();
    versions_.ForEach(NewestFirst(time) - 1, [&](int64_t key, TupleView version) {
      if (Holds(key, version, time)) found_.Add(version);
      return false;
    });
    return found_.Size() == 0 ? std::nullopt : std::optional(found_[0]);
  }

  // Of the versions before that time, only the newest can still be asked for.
  void ForgetVersionsBefore(Timestamp time, Context& ctx) {
    std::optional<int64_t> kept;
    old_.clear();
    versions_.ForEach(NewestFirst(time), [&](int64_t key, TupleView version) {
      if (!kept && old_.empty() && Holds(key, version, time)) {
        kept = key;
      } else {
        old_.push_back(key);
      }
      return true;
    });
    for (const int64_t key : old_) versions_.Remove(key);
    if (kept && ttl_.count() > 0) ctx.SetTimer(Timestamp(Duration(-*kept)) + ttl_);
  }

  /// By their negated times.
  TupleMap<int64_t> versions_;
  TupleMap<Arrival> waiting_;
  ArrivalCounter arrivals_;

  // These only keep their memory between calls.
  TupleWriter version_;
  TupleList rows_;
  TupleList found_;
  std::vector<Arrival> due_;
  std::vector<int64_t> old_;
};

std::unique_ptr<Handler> MakeEnrich(Setup& setup) {
  if (ChoiceParam(setup, "as_of", {"arrival", "event_time"}) == 1)
    return std::make_unique<EnrichAsOf>(setup);
  return std::make_unique<EnrichByArrival>(setup);
}

TAILRACE_HANDLER("enrich", Chosen<MakeEnrich>);

}  // namespace
}  // namespace tailrace::builtin
