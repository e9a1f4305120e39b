#pragma once

#include <atomic>

#include "common/base/metrics.h"
#include "engine/graph/graph.h"

namespace tailrace {

/// Counts the time and the calls that one operator takes on one worker. With a slow handler, one
/// step can last for minutes, so another thread reports on a step while it is under way.
class OperatorActivity {
 public:
  OperatorActivity(Metrics& metrics, const OperatorNode& node, size_t worker);

  /// For the worker, with times of the steady clock.
  void BeginStep(Micros now) { counted_to_ = now; }
  void EndStep(Micros now) { busy_seconds_.AddTime(now - counted_to_.exchange(kNever)); }

  /// For one other thread.
  void Report();

 private:
  const CallTrace& trace_;
  Counter busy_seconds_;
  Counter calls_;
  uint64_t counted_calls_;
  /// kNever between steps.
  std::atomic<Micros> counted_to_ = kNever;
};

}  // namespace tailrace
