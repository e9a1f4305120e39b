#include "daemon/status/operator_load.h"

namespace tailrace {
namespace {

constexpr double kSaturatedShare = 0.8;

Metrics::Labels WorkerOf(Metrics::Labels labels) {
  labels.erase("operator");
  return labels;
}

void AddAsyncCalls(const OperatorSpec& op, const Window& window, OperatorLoad& load) {
  const Reading::Filter filter = {{"operator", op.name}};
  for (const Metrics::Series* shard : window.now->Find("operator_async_calls", filter)) {
    // A call's time is counted when it ends. Calls that outlast the window show only in the gauge.
    const double under_way =
        std::max(window.Rate("operator_async_call_seconds", shard->labels),
                 std::min(shard->value, window.before->Sum("operator_async_calls", shard->labels)));
    const double share = std::min(under_way / static_cast<double>(op.Concurrency()), 1.0);
    load.of_busiest_worker = std::max(load.of_busiest_worker, share);
    if (share > kSaturatedShare) load.of_saturated_worker = load.of_busiest_worker;
  }
  if (const double calls = window.Count("operator_async_call_seconds", filter); calls > 0)
    load.seconds_per_call = window.Growth("operator_async_call_seconds", filter) / calls;
}

}  // namespace

std::map<std::string, OperatorLoad> OperatorLoads(const PipelineSpec& spec, const Window& window) {
  const std::map<Metrics::Labels, double> shares = window.Rates("operator_busy_seconds_total");
  std::map<Metrics::Labels, double> workers;
  for (const auto& [labels, share] : shares) workers[WorkerOf(labels)] += share;

  std::map<std::string, OperatorLoad> loads;
  for (const auto& [labels, measured] : shares) {
    const double share = std::min(measured, 1.0);
    OperatorLoad& load = loads[labels.at("operator")];
    load.of_all_workers += share / static_cast<double>(workers.size());
    load.of_busiest_worker = std::max(load.of_busiest_worker, share);
    if (workers.at(WorkerOf(labels)) > kSaturatedShare)
      load.of_saturated_worker = std::max(load.of_saturated_worker, share);
  }
  for (auto& [name, load] : loads) {
    const Reading::Filter op = {{"operator", name}};
    if (const double calls = window.Growth("operator_calls_total", op); calls > 0)
      load.seconds_per_call = window.Growth("operator_busy_seconds_total", op) / calls;
  }
  for (const OperatorSpec& op : spec.operators) {
    if (op.Concurrency() > 0) AddAsyncCalls(op, window, loads[op.name]);
  }
  return loads;
}

}  // namespace tailrace
