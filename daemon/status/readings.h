#pragma once

#include <memory>
#include <optional>

#include "common/base/metrics.h"

namespace tailrace {

/// All metrics at one moment. A filter picks the series that have its labels.
class Reading {
 public:
  using Filter = Metrics::Labels;

  explicit Reading(const Metrics& metrics) : snapshot_(metrics.TakeSnapshot()) {}

  std::vector<const Metrics::Series*> Find(const std::string& name, const Filter& filter) const;
  double Sum(const std::string& name, const Filter& filter = {}) const;
  /// These are empty if there is no such series.
  std::optional<double> Total(const std::string& name, const Filter& filter = {}) const;
  std::optional<double> Min(const std::string& name, const Filter& filter = {}) const;
  std::optional<double> Max(const std::string& name, const Filter& filter = {}) const;

 private:
  friend struct Window;

  Metrics::Snapshot snapshot_;
  Micros taken_at_ = SteadyNow();
};

/// What happened between two readings.
struct Window {
  double Growth(const std::string& counter, const Reading::Filter& filter = {}) const;
  /// A counter's growth in a second.
  double Rate(const std::string& name, const Reading::Filter& filter = {}) const;
  /// The same for each of its series, by their labels.
  std::map<Metrics::Labels, double> Rates(const std::string& name) const;
  /// How many lengths of time a histogram has counted.
  double Count(const std::string& histogram, const Reading::Filter& filter) const;
  /// In seconds, as Prometheus estimates it. Empty if nothing was counted.
  std::optional<double> Quantile(double quantile, const std::string& histogram,
                                 const Reading::Filter& filter = {}) const;

  std::shared_ptr<const Reading> before;
  std::shared_ptr<const Reading> now;
};

}  // namespace tailrace
