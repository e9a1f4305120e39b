#pragma once

#include <functional>
#include <mutex>

namespace tailrace {

/// Lets another thread work on a sink's destination between two of its plans. Thread-safe.
class PlanGate {
 public:
  /// For the publisher. `step` returns whether it has left no plan open.
  void RunStep(const std::function<bool()>& step) {
    const std::unique_lock lock = Enter();
    is_between_plans_ = step();
  }

  /// Returns false, without running `work`, while a plan is open.
  bool RunBetweenPlans(const std::function<void()>& work) {
    const std::unique_lock lock = Enter();
    if (is_between_plans_) work();
    return is_between_plans_;
  }

 private:
  // Whoever waits holds `turn_`, so a busy publisher cannot enter again before it.
  std::unique_lock<std::mutex> Enter() {
    const std::scoped_lock turn(turn_);
    return std::unique_lock(mutex_);
  }

  std::mutex turn_;
  std::mutex mutex_;
  bool is_between_plans_ = false;
};

}  // namespace tailrace
