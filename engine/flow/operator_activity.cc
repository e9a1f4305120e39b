#include "engine/flow/operator_activity.h"

namespace tailrace {
namespace {

uint64_t FinishedCalls(const CallTrace& trace) { return trace.Sample().number / 2; }

}  // namespace

OperatorActivity::OperatorActivity(Metrics& metrics, const OperatorNode& node, size_t worker)
    : trace_(node.handlers[worker]->Trace()),
      busy_seconds_(metrics.GetCounter(
          "operator_busy_seconds", "A worker's time in the operator, with calls under way.",
          {{"operator", node.spec->name}, {"worker", std::to_string(worker)}})),
      calls_(metrics.GetCounter("operator_calls", "Calls of the handler that have ended.",
                                {{"operator", node.spec->name}})),
      counted_calls_(FinishedCalls(trace_)) {}

void OperatorActivity::Report() {
  const uint64_t calls = FinishedCalls(trace_);
  calls_.Add(calls - std::exchange(counted_calls_, calls));
  // If the exchange fails, the step has ended and the worker has counted it.
  Micros counted_to = counted_to_;
  const Micros now = SteadyNow();
  if (counted_to < now && counted_to_.compare_exchange_strong(counted_to, now))
    busy_seconds_.AddTime(now - counted_to);
}

}  // namespace tailrace
