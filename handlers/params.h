#pragma once

#include <format>

#include <tailrace/tailrace.h>

namespace tailrace::builtin {

/// Zero if it is absent. The upper bound keeps sums of times from overflowing.
inline Duration LengthParam(const Setup& setup, std::string_view name) {
  const std::optional<Duration> length = setup.OptionalParam<Duration>(name);
  if (length && (length->count() <= 0 || *length > std::chrono::years(1000)))
    throw HandlerError(std::format("params.{}: give more than 0, and at most 1000 years", name));
  return length.value_or(Duration::zero());
}

/// A row has none only under `event_time.nulls: keep`.
inline Timestamp RequireEventTime(const Row& row) {
  if (row.EventTime() == Timestamp::min())
    throw HandlerError("the row has no event time. Filter such rows out before this operator");
  return row.EventTime();
}

/// The time that a row counts at: its own if the operator has `time: event`, and else the clock's.
class RowTime {
 public:
  explicit RowTime(const Setup& setup) : is_event_(setup.HasClock(Clock::kEvent)) {
    setup.RequireClock(Clock::kProcessing);
  }

  Timestamp operator()(const Row& row, const Context& ctx) const {
    return is_event_ ? RequireEventTime(row) : ctx.Now();
  }
  bool IsEvent() const { return is_event_; }

 private:
  bool is_event_;
};

}  // namespace tailrace::builtin
