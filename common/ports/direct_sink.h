#pragma once

#include <functional>
#include <memory>

#include "common/base/result.h"
#include "common/ports/rejection.h"
#include "common/row/tuple.h"

namespace tailrace {

/// One worker's writer for a DirectSink. Only that worker calls it.
class SinkWriter {
 public:
  /// Waits until the sealed rows are safe. The commit thread calls it.
  using Acknowledgement = std::function<Status()>;

  virtual ~SinkWriter() = default;
  virtual Status Write(SinkRow row) = 0;
  /// Input has paused: send on what is held.
  virtual Status Flush() { return {}; }
  /// While true, the stage that feeds this writer waits.
  virtual bool Congested() const { return false; }
  /// Ends a batch. The result is empty if nothing needs waiting for.
  virtual Acknowledgement Seal() { return {}; }
};

/// An at-least-once sink: it takes rows before their batch commits, so after a crash some may come
/// twice.
class DirectSink : public SinkLimits {
 public:
  /// Checks that the other end is there.
  virtual Status Connect(size_t /*memory_bytes*/) { return {}; }
  /// After Connect: whether it has the rights that a run needs. Changes nothing.
  virtual Status CheckRights() { return {}; }
  /// Call it before NewWriter. The sink calls `wake`, from any thread, when a congested writer may
  /// have cleared.
  virtual void WakeWith(const std::function<void()>& /*wake*/) {}
  /// Whether its writers are congested. Thread-safe.
  virtual bool IsCongested() const { return false; }
  /// The writer must not outlive the sink.
  virtual std::unique_ptr<SinkWriter> NewWriter() = 0;
};

}  // namespace tailrace
