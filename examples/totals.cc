// A running count and sum for each key.
//
//   column  The integer column to add up.
//   ttl     Optional. A key's total expires this long after its last row.
//   idle    Optional. The same by a timer, which each row moves. Needs `time: processing`.
//
// An initial state has the columns `count` and `sum`, which are added to the key's.

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include <tailrace/tailrace.h>

namespace {

struct Total {
  int64_t count = 0;
  int64_t sum = 0;
};
TAILRACE_FIELDS(Total, count, sum);

class Totals : public tailrace::Handler {
 public:
  explicit Totals(tailrace::Setup& setup)
      : amount_(setup.Column<int64_t>(setup.Param<std::string>("column"))),
        idle_(setup.OptionalParam<tailrace::Duration>("idle")),
        total_(setup.Value<Total>("total", setup.Param("ttl", tailrace::Duration::zero()))),
        out_(setup.Output<Total>()) {
    if (idle_) setup.RequireClock(tailrace::Clock::kProcessing);
    if (const auto initial = setup.InitialState()) {
      initial_ = {setup.Column<int64_t>(*initial, "count"), setup.Column<int64_t>(*initial, "sum")};
    }
  }

  void OnRow(const tailrace::Row& row, tailrace::Context& ctx) override {
    out_.Emit(Add({.count = 1, .sum = row[amount_].value_or(0)}, ctx));
  }

  void OnInitialState(const tailrace::Row& row, tailrace::Context& ctx) override {
    Add({.count = row[initial_[0]].value_or(0), .sum = row[initial_[1]].value_or(0)}, ctx);
  }

  void OnTimer(const tailrace::Timer& /*timer*/, tailrace::Context& /*ctx*/) override {
    total_.Clear();
  }

 private:
  Total Add(Total more, tailrace::Context& ctx) {
    Total total = total_.Get().value_or(Total{});
    if (__builtin_add_overflow(total.count, more.count, &total.count) ||
        __builtin_add_overflow(total.sum, more.sum, &total.sum)) {
      throw std::overflow_error("the total no longer fits an int64");
    }
    total_.Set(total);
    if (idle_) ctx.SetTimer(ctx.Now() + *idle_, tailrace::Clock::kProcessing, "idle");
    return total;
  }

  tailrace::Column<int64_t> amount_;
  std::vector<tailrace::Column<int64_t>> initial_;
  std::optional<tailrace::Duration> idle_;
  tailrace::ValueState<Total> total_;
  tailrace::Output<Total> out_;
};

}  // namespace

TAILRACE_HANDLER("totals", Totals);
