#include <cstdint>

#include <tailrace/tailrace.h>

struct Total {
  int64_t count = 0;
  int64_t sum = 0;
};
TAILRACE_FIELDS(Total, count, sum);

/// Adds up each key's amounts, and forgets a key that has fallen silent.
class Totals : public tailrace::Handler {
 public:
  explicit Totals(tailrace::Setup& setup)
      : forget_after_(setup.Param<tailrace::Duration>("forget_after")),
        amount_(setup.Column<int64_t>("amount")),
        total_(setup.Value<Total>("total")),
        out_(setup.Output<Total>()) {}

  void OnRow(const tailrace::Row& row, tailrace::Context& ctx) override {
    Total total = total_.Get().value_or(Total{});
    total.count += 1;
    total.sum += row[amount_].value_or(0);
    total_.Set(total);
    out_.Emit(total);  // The key's columns come first.
    // A timer with a tag replaces the last one.
    ctx.SetTimer(ctx.Now() + forget_after_, tailrace::Clock::kProcessing, "forget");
  }

  void OnTimer(const tailrace::Timer& /*timer*/, tailrace::Context& /*ctx*/) override {
    total_.Clear();
  }

 private:
  tailrace::Duration forget_after_;
  tailrace::Column<int64_t> amount_;
  tailrace::ValueState<Total> total_;
  tailrace::Output<Total> out_;
};

TAILRACE_HANDLER("totals", Totals);
