#pragma once

#include <string>

#include "common/base/metrics.h"
#include "engine/graph/graph.h"

namespace tailrace {

/// What one worker reports of one operator.
struct OperatorMetrics {
  OperatorMetrics(Metrics& metrics, const OperatorNode& node, size_t worker);

  static Counter LateRows(Metrics& metrics, const OperatorNode& node);

  Counter rows;
  Counter failed_calls;
  Counter retries;
  Counter state_updates;
  Counter state_removals;
  Counter expired_values;
  Counter timers_set;
  Counter timers_deleted;
  Counter timers_fired;
  Counter store_gets;
  Counter store_seeks;
  Counter row_time;
  Counter timer_time;
  Counter sweep_time;
  Counter freeze_time;
  Histogram timer_delay;
  Gauge cache_bytes;
};

/// What an async operator reports of its calls.
struct AsyncMetrics {
  AsyncMetrics(Metrics& metrics, const OperatorNode& node);

  Counter retries;
  Counter timeouts;
  Gauge in_flight;
  Histogram duration;
};

}  // namespace tailrace
