#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "common/clock.h"

namespace tailrace {

/// Lets one thread sleep until others have work for it. A wake-up before the sleep is not lost.
class Waker {
 public:
  void Wake() {
    if (woken_.exchange(true)) return;
    const std::scoped_lock lock(mutex_);
    changed_.notify_one();
  }

  /// Returns when woken or after `timeout`. The caller then looks for work again.
  void Wait(Micros timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::microseconds(std::min(timeout, kHour)),
                      [this] { return woken_.load(); });
    // An exchange, to see all that the waking threads wrote before they called.
    woken_.exchange(false);
  }

 private:
  std::atomic<bool> woken_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace tailrace
