#pragma once

#include <atomic>
#include <cstdint>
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
struct RunControl {
  /// The open batch is committed and published first.
  void RequestStop() {
    stop_requested = true;
    commit_thread.Wake();
  }

  std::atomic<bool> stop_requested = false;
  /// From when state is restored and rows flow, until the run starts to end.
  std::atomic<bool> ready = false;
  Waker commit_thread;
};

}  // namespace tailrace
