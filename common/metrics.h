#pragma once

#include <map>
#include <memory>
#include <string>

#include "common/clock.h"

namespace prometheus {
class Counter;
class Gauge;
class Registry;
}  // namespace prometheus

namespace tailrace {

/// Thread-safe, but too slow to touch for each row: add a step's sum instead.
class Counter {
 public:
  explicit Counter(prometheus::Counter& counter) : counter_(&counter) {}
  void Add(uint64_t amount = 1) const;
  /// For a counter of seconds.
  void AddTime(Micros length) const;
  uint64_t Value() const;

 private:
  prometheus::Counter* counter_;
};

class Gauge {
 public:
  explicit Gauge(prometheus::Gauge& gauge) : gauge_(&gauge) {}
  void Set(double value) const;

 private:
  prometheus::Gauge* gauge_;
};

/// Asking twice for one name and labels gives the same series. It outlives what it hands out.
class Metrics {
 public:
  using Labels = std::map<std::string, std::string>;

  Metrics();
  /// The series is `tailrace_<name>_total`.
  Counter GetCounter(const std::string& name, const std::string& help, Labels labels = {});
  /// The series is `tailrace_<name>`.
  Gauge GetGauge(const std::string& name, const std::string& help, Labels labels = {});
  /// Prometheus's text format.
  std::string Render() const;

 private:
  std::shared_ptr<prometheus::Registry> registry_;
};

}  // namespace tailrace
