// The handler `aggregate`: a key's aggregates over all its rows so far.

#include "handlers/aggregates.h"
#include "handlers/key_lifetime.h"

namespace tailrace::builtin {
namespace {

class RunningAggregates : public Handler {
 public:
  explicit RunningAggregates(Setup& setup)
      : every_(LengthParam(setup, "every")),
        lifetime_(setup),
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
        continue;
      }
      if (lifetime_.Renew(row, ctx)) Expire(emits_now ? partial.has_value() : TakeEmitTimers(ctx));
      partial = Add(row, ctx);
    }
    if (!emits_now || !partial) return;
    if (const TupleView results = ResultsOf(*partial); results.Encoded() != before_)
      out_.EmitTuple(results);
  }

  void OnTimer(const Timer& timer, Context& ctx) override {
    if (KeyLifetime::Owns(timer)) {
      if (lifetime_.Expire()) Expire(TakeEmitTimers(ctx));
    } else if (TakeEmitTimers(ctx)) {
      Emit();
    }
  }

 private:
  // The result lasts until the next call to the daemon.
  TupleView Add(const Row& row, Context& ctx) {
    const Timestamp time = time_of_ ? (*time_of_)(row, ctx) : Timestamp();
    if (every_.count() > 0) ctx.SetTimer(NextMultiple(time, every_));
    aggregates_.Evaluate(row);
    aggregates_.Distinct().Admit({});
    const std::span<char> bytes = partial_.Edit();
    if (bytes.empty()) {
      aggregates_.OfRow(row, time, sum_);
    } else if (aggregates_.AddRow(SlotEditor(bytes), row, time, sum_)) {
      return SlotEditor(bytes).View();
    }
    partial_.Put(sum_.View());
    return sum_.View();
  }

  void Emit() {
    if (const std::optional<TupleView> partial = partial_.Find())
      out_.EmitTuple(ResultsOf(*partial));
  }

  // Rows may be far ahead of the watermark, and one row with the results covers them all. Returns
  // whether there was such a timer.
  static bool TakeEmitTimers(const Context& ctx) {
    std::vector<Timer> timers = ctx.Timers();
    std::erase_if(timers, KeyLifetime::Owns);
    for (const Timer& timer : timers) ctx.DeleteTimer(timer.time, timer.clock);
    return !timers.empty();
  }

  void Expire(bool has_news) {
    if (has_news) Emit();
    Forget();
  }

  void Forget() {
    partial_.Clear();
    aggregates_.Distinct().Forget({}, {});
    before_.clear();
  }

  TupleView ResultsOf(TupleView partial) {
    results_.Reset(aggregates_.ResultLayout().size());
    aggregates_.WriteResults(partial, results_, 0);
    return results_.View();
  }

  Duration every_;
  /// Empty with `time: none`.
  std::optional<RowTime> time_of_;
  KeyLifetime lifetime_;
  Aggregates aggregates_;
  TupleValue partial_;
  Output<Values> out_;

  // These only keep their memory between calls.
  std::string before_;
  TupleWriter sum_;
  TupleWriter results_;
};

TAILRACE_HANDLER("aggregate", RunningAggregates);

}  // namespace
}  // namespace tailrace::builtin
