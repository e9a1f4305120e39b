#include "engine/flow/operator_metrics.h"

#include <algorithm>

namespace tailrace {
namespace {

Counter CounterOf(Metrics& metrics, const OperatorNode& node, const char* name, const char* help) {
  return metrics.GetCounter(std::string("operator_") + name, help, {{"operator", node.spec->name}});
}

Counter RetriesOf(Metrics& metrics, const OperatorNode& node) {
  return CounterOf(metrics, node, "retries", "Calls made again after they had failed.");
}

void CountVariables(Metrics& metrics, const OperatorNode& node) {
  for (const VariableKind kind : {VariableKind::kValue, VariableKind::kList, VariableKind::kMap}) {
    for (const bool has_ttl : {false, true}) {
      const auto count =
          std::ranges::count_if(node.Declared().variables, [&](const auto& variable) {
            return variable.kind == kind && (variable.ttl != 0) == has_ttl;
          });
      metrics
          .GetGauge("operator_state_variables", "State variables that the handler declares.",
                    {{"operator", node.spec->name},
                     {"kind", std::string(NameOf(kind))},
                     {"ttl", has_ttl ? "true" : "false"}})
          .Set(static_cast<double>(count));
    }
  }
}

}  // namespace

OperatorMetrics::OperatorMetrics(Metrics& metrics, const OperatorNode& node, size_t worker)
    : rows(CounterOf(metrics, node, "rows", "Input rows passed to the handler.")),
      failed_calls(CounterOf(metrics, node, "failed_calls", "Rows and timers routed to .failed.")),
      retries(RetriesOf(metrics, node)),
      state_updates(CounterOf(metrics, node, "state_updates",
                              "Writes of values, list elements and map entries.")),
      state_removals(CounterOf(metrics, node, "state_removals",
                               "Values, whole lists and map entries removed.")),
      expired_values(CounterOf(metrics, node, "expired_values",
                               "Values, list elements and map entries removed by TTL.")),
      timers_set(CounterOf(metrics, node, "timers_set", "Calls that set a timer.")),
      timers_deleted(CounterOf(metrics, node, "timers_deleted",
                               "Calls that delete a timer, and timers fired.")),
      timers_fired(CounterOf(metrics, node, "timers_fired", "Timers that have fired.")),
      store_gets(CounterOf(metrics, node, "store_gets", "Single entries looked up in RocksDB.")),
      store_seeks(CounterOf(metrics, node, "store_seeks", "Iterators opened on RocksDB.")),
      row_time(CounterOf(metrics, node, "row_seconds", "Time spent on rows.")),
      timer_time(CounterOf(metrics, node, "timer_seconds", "Time spent on timers.")),
      sweep_time(
          CounterOf(metrics, node, "ttl_sweep_seconds", "Time spent removing what has expired.")),
      freeze_time(CounterOf(metrics, node, "freeze_seconds",
                            "Time spent handing batches to the commit thread.")),
      timer_delay(metrics.GetHistogram("operator_timer_delay",
                                       "From when a processing-time timer was due to its firing.",
                                       {{"operator", node.spec->name}})),
      cache_bytes(
          metrics.GetGauge("operator_cache_bytes", "State held in a worker's cache.",
                           {{"operator", node.spec->name}, {"worker", std::to_string(worker)}})) {
  CountVariables(metrics, node);
}

AsyncMetrics::AsyncMetrics(Metrics& metrics, const OperatorNode& node)
    : retries(RetriesOf(metrics, node)),
      timeouts(CounterOf(metrics, node, "async_timeouts", "Attempts given up at `async.timeout`.")),
      in_flight(metrics.GetGauge("operator_async_calls", "Calls that have not returned yet.",
                                 {{"operator", node.spec->name}})),
      duration(metrics.GetHistogram("operator_async_call", "How long each attempt took.",
                                    {{"operator", node.spec->name}})) {}

Counter OperatorMetrics::LateRows(Metrics& metrics, const OperatorNode& node) {
  return CounterOf(metrics, node, "late_rows",
                   "Rows kept from the operator because they were late.");
}

}  // namespace tailrace
