#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/status/readings.h"
#include "engine/spec/pipeline_spec.h"

namespace tailrace {

/// How much of the workers' time an operator takes, in shares from 0 to 1. For an async
/// operator, each shard's `async.concurrency` counts as one more worker.
struct OperatorLoad {
  double of_all_workers = 0;
  double of_busiest_worker = 0;
  /// Its largest share of a worker that has next to no time left, whichever operators take it.
  double of_saturated_worker = 0;
  /// Empty if no call has ended in the window.
  std::optional<double> seconds_per_call;
};

/// By the operator's name, over all shards. An operator that does not run yet is missing.
std::map<std::string, OperatorLoad> OperatorLoads(const PipelineSpec& spec, const Window& window);

}  // namespace tailrace
