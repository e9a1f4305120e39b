#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "common/base/clock.h"

namespace tailrace {

/// Knows since when rows have waited for their batch's commit, for one exactly-once sink.
/// Thread-safe.
class UncommittedRows {
 public:
  /// Whoever holds the rows keeps this, until their commit is queued for the publisher.
  using Arrival = std::shared_ptr<const Micros>;

  /// For the first row that one outlet sends in a batch.
  Arrival NoteArrival() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(arrivals_, [](const auto& arrival) { return arrival.expired(); });
    auto arrival = std::make_shared<const Micros>(SystemNow());
    arrivals_.push_back(arrival);
    return arrival;
  }

  /// kNever if no row waits.
  Micros OldestArrival() const {
    const std::scoped_lock lock(mutex_);
    for (const auto& noted : arrivals_) {
      if (const Arrival arrival = noted.lock()) return *arrival;
    }
    return kNever;
  }

 private:
  mutable std::mutex mutex_;
  std::deque<std::weak_ptr<const Micros>> arrivals_;
};

}  // namespace tailrace
