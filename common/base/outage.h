#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tailrace {

/// A wait for a service that rows cannot get past. It lasts from the first Warn until it is
/// destroyed, and the pipeline's status is "failing" meanwhile. One thread calls it.
class Outage {
 public:
  /// `subject` is as log::WarnOfRetry takes it.
  explicit Outage(std::string subject) : subject_(std::move(subject)) {}
  Outage(const Outage&) = delete;
  Outage& operator=(const Outage&) = delete;
  ~Outage();

  /// Logs why it goes on.
  void Warn(std::string_view message);

 private:
  std::string subject_;
  bool has_begun_ = false;
};

/// The last warning of each subject that has an outage now. Thread-safe.
std::vector<std::string> CurrentOutages();

}  // namespace tailrace
