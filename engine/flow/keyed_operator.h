#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/flow/flow_context.h"
#include "engine/flow/operator_metrics.h"
#include "engine/flow/outlet.h"

namespace tailrace {

/// One worker's handler with its state. Each call either stands whole and sends its output, or is
/// undone and routed to `.failed`. When to call is the stage's business.
class KeyedOperator {
 public:
  /// `outlets` are the handler's outputs in order, then `.failed`.
  KeyedOperator(const FlowContext& context, const OperatorNode& node, const Store& store,
                const KeyedStateOptions& options, OperatorTime time, Outlets& outlets);

  KeyedState& State() { return state_; }
  const OperatorTime& Time() const { return time_; }
  /// Hold it over a series of HandleRow or HandleRows, and the scans between them.
  HandlerHost::Run BeginRun() { return HandlerHost::Run(handler_); }

  /// A row of an input, or of the initial state.
  Status HandleRow(const KeyedRow& row);
  /// Rows of one key.
  Status HandleRows(std::span<const KeyedRow> rows);
  /// The scan that follows a row: it reads the clock only if a timer waits for it.
  Status FireAfterRow();
  /// These two do a slice of what is due at most, and return the number of steps taken.
  Result<size_t> FireTimers(Micros now, bool stop_when_full);
  size_t Sweep(Micros now);
  bool HasDueTimers(Micros now);

  /// Ends the batch. The next has the event time `time`.
  ByteBuffer Freeze(const OperatorTime& time);
  /// `row_time` includes the timers that fired between the rows.
  void ReportMetrics(Micros row_time);

 private:
  Result<size_t> Fire(TimerClock clock, Micros threshold, size_t steps, bool stop_when_full);
  Status FireNext(TimerClock clock, Micros threshold);
  std::string DescribeCall(const RowInfo& info, const std::string& key_json, bool is_row) const;
  /// The column that the call has changed though it places rows in shards, or null.
  const Field* FindMovedColumn(TupleView input) const;
  Status SendHeldRows(const RowInfo& cause);
  Status RouteUnkeyed(const KeyedRow& row);
  Status RouteFailure(const std::string& reason, const RowInfo& info, std::string_view key,
                      const KeyedRow* row);

  FlowContext context_;
  const OperatorNode& node_;
  HandlerHost& handler_;
  Outlets& outlets_;
  bool is_keyless_;
  OperatorTime time_;
  TailraceInfo info_;
  KeyedState state_;
  HandlerCalls calls_;
  std::vector<TailraceRow> abi_rows_;
  std::string timer_key_;

  OperatorMetrics metrics_;
  ExamplePace examples_;
  /// Not yet in the metrics.
  uint64_t rows_ = 0;
  uint64_t timers_fired_ = 0;
  Durations timer_delays_;
  Micros timer_time_ = 0;
  Micros time_between_rows_ = 0;
};

}  // namespace tailrace
