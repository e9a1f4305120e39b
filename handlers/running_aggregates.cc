// The handler `aggregate`: a key's aggregates over all its rows so far.

#include "handlers/aggregates.h"
#include "handlers/params.h"

namespace tailrace::builtin {
namespace {

class RunningAggregates : public Handler {
 public:
  explicit RunningAggregates(Setup& setup)
      : every_(LengthParam(setup, "every")),
        aggregates_(setup),
        partial_(setup.Value("partial", aggregates_.PartialLayout())),
        out_(setup.Output(aggregates_.ResultLayout())) {
    if (setup.HasClock(Clock::kProcessing) || every_.count() > 0) time_of_.emplace(setup);
  }

  void OnRow(const Row& row, Context& ctx) override { OnRows({&row, 1}, ctx); }

  void OnRows(std::span<const Row> rows, Context& ctx) override {
    const bool emits_now = every_.count() == 0;
    before_.clear();
    if (emits_now && !aggregates_.CountsRows()) {
      if (const std::optional<TupleView> partial = partial_.Find())
        before_ = ResultsOf(*partial).Encoded();
    }
    std::optional<TupleView> partial;
    for (const Row& row : rows) {
      if (row.IsTombstone()) {
        Forget();
        out_.Delete();
        partial.reset();
        before_.clear();
      } else {
        partial = Add(row, ctx);
      }
    }
    if (!emits_now || !partial) return;
    if (const TupleView results = ResultsOf(*partial); results.Encoded() != before_)
      out_.EmitTuple(results);
  }

  void OnTimer(const Timer& /*timer*/, Context& /*ctx*/) override {
    if (const std::optional<TupleView> partial = partial_.Find())
      out_.EmitTuple(ResultsOf(*partial));
  }

 private:
  // The result lasts until the next call to the daemon.
  TupleView Add(const Row& row, Context& ctx) {
    const Timestamp time = time_of_ ? (*time_of_)(row, ctx) : Timestamp();
    if (every_.count() > 0) ctx.SetTimer(NextMultiple(time, every_));
    aggregates_.Distinct().Admit(row.AsTuple(), {});
    const std::span<char> bytes = aggregates_.IsFlat() ? partial_.Edit() : std::span<char>();
    if (!bytes.empty()) {
      aggregates_.AddRow(SlotEditor(bytes), row, time);
      return SlotEditor(bytes).View();
    }
    TupleView partial = aggregates_.OfRow(row, time, of_row_);
    if (const std::optional<TupleView> before = partial_.Find())
      partial = aggregates_.Merge(*before, partial, merged_);
    partial_.Put(partial);
    return partial;
  }

  void Forget() {
    partial_.Clear();
    aggregates_.Distinct().Forget({});
  }

  TupleView ResultsOf(TupleView partial) {
    results_.Reset(aggregates_.ResultLayout().size());
    aggregates_.WriteResults(partial, results_, 0);
    return results_.View();
  }

  Duration every_;
  /// Empty with `time: none`.
  std::optional<RowTime> time_of_;
  Aggregates aggregates_;
  TupleValue partial_;
  Output<Values> out_;

  // These only keep their memory between calls.
  std::string before_;
  TupleWriter of_row_;
  TupleWriter merged_;
  TupleWriter results_;
};

TAILRACE_HANDLER("aggregate", RunningAggregates);

}  // namespace
}  // namespace tailrace::builtin
