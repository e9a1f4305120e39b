#pragma once

#include <functional>
#include <memory>

#include "engine/pipeline_spec.h"
#include "engine/publish/plan_runner.h"
#include "engine/publish/retrying_task.h"

namespace tailrace {

/// Publishes one sink's committed rows at its destination's pace, and sees to its upkeep, on a
/// thread of its own. The commit thread calls it.
class Publisher {
 public:
  struct Parts {
    const CheckpointLog& log;
    Destination& destination;
    const PipelineSpec& pipeline;
    const SinkSpec& sink;
    Metrics& metrics;
    size_t memory_bytes;
    std::function<void(Error)> on_fenced;
    /// After each change of the destination.
    std::function<void()> on_commit;
    ResumePoint resumed;
  };

  /// `unpublished` are the commits that the destination may lack.
  Publisher(const Parts& parts, std::span<const Commit> unpublished);

  void Enqueue(const Commit& commit);
  std::optional<int64_t> OldestUnpublished() const { return runner_.GetBacklog().oldest_batch; }
  bool IsBacklogged() const { return runner_.GetBacklog().bytes > max_backlog_bytes_; }

  void ReportBacklog() const;
  /// What is queued does not wait for the interval.
  void Hurry();
  /// Publishes all that is queued.
  Status Finish() { return task_->Finish(); }

 private:
  Result<Micros> Step(bool finishing);

  PlanRunner runner_;
  Micros interval_;
  uint64_t max_backlog_bytes_;
  Gauge backlog_bytes_;
  Gauge lag_;
  Histogram delay_;
  Counter deliveries_;
  Counter compactions_;
  Counter busy_seconds_;
  std::function<void()> on_commit_;
  std::atomic<bool> is_hurried_ = false;
  Micros next_due_ = kNoTime;
  Micros next_upkeep_ = kNoTime;
  std::unique_ptr<RetryingTask> task_;
};

}  // namespace tailrace
