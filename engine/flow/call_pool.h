#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/thread.h"
#include "engine/flow/channel.h"
#include "engine/flow/flow_context.h"

namespace tailrace {

/// What a call may ask about its worker's batch.
struct CallSetting {
  OperatorTime time;
  std::vector<Micros> late_before;
  TailraceInfo info;
};

/// One row's call, with all of its attempts.
struct AsyncCall {
  /// As in a block.
  std::string row;
  Micros read_at;
  std::shared_ptr<const CallSetting> setting;

  /// The rest is the pool's until this is true.
  std::atomic<bool> is_done = false;
  int64_t attempts = 0;
  /// Of the last attempt.
  std::optional<std::string> failure;
  std::vector<EmittedRow> emitted;
};

/// Makes the calls of an async operator for all of its workers. Each call at a time has a thread
/// and an instance of the handler. Thread-safe.
///
/// Nothing can end a handler's call. One that passes its timeout is given up, and keeps its thread
/// until it returns. That may be after the run, so the threads own all that they use.
class CallPool {
 public:
  CallPool(const FlowContext& context, const OperatorNode& node);
  CallPool(const CallPool&) = delete;
  CallPool& operator=(const CallPool&) = delete;
  ~CallPool();

  /// The call's worker is woken when it is done.
  void Submit(std::shared_ptr<AsyncCall> call);
  /// Calls whose next attempt has not begun.
  size_t Waiting() const;
  /// Gives up the attempts that are overdue, and begins the retries that are due. Call it once in
  /// each interval while a call is not done. Fails if the run cannot go on.
  Status Tend();
  static constexpr Micros kTendInterval = 10 * kMillisecond;

 private:
  class Lanes;

  std::shared_ptr<Lanes> lanes_;
  std::vector<Thread> threads_;
};

}  // namespace tailrace
