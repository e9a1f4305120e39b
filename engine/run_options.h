#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "common/waker.h"

namespace tailrace {

enum class RunMode : uint8_t {
  kContinuous,
  /// Only what the sources hold at the start.
  kAvailableNow,
  /// The same, and then the event-time timers fire.
  kDrain,
};

struct RunOptions {
  RunMode mode = RunMode::kContinuous;
  bool take_over = false;
  bool after_drain = false;
  /// Another checkpoint, whose state and offsets a new one starts with; and a batch or pin of it.
  std::string from_checkpoint;
  std::string from_batch;
};

/// How other threads watch and stop a run.
class RunControl {
 public:
  /// The open batch is committed and published first.
  void RequestStop() {
    stop_requested = true;
    commit_thread.Wake();
  }

  /// Why the run is not healthy, a line for each cause. Empty if it is.
  std::string Complaints() const {
    const std::scoped_lock lock(mutex_);
    return complaints_;
  }
  void SetComplaints(std::string complaints) {
    const std::scoped_lock lock(mutex_);
    complaints_ = std::move(complaints);
  }

  std::atomic<bool> stop_requested = false;
  /// From when state is restored and rows flow, until the run starts to end.
  std::atomic<bool> ready = false;
  Waker commit_thread;

 private:
  mutable std::mutex mutex_;
  std::string complaints_;
};

}  // namespace tailrace
