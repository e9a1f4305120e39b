#pragma once

#include <vector>

#include "engine/flow/call_window.h"
#include "engine/flow/keyed_operator.h"
#include "engine/flow/micro_batch.h"

namespace tailrace {

/// Schedules one operator on one worker: its rows, its timers, its TTL sweep, and the barrier. Only
/// that worker calls it.
///
/// Barriers are aligned, as in Flink. An input that has delivered its barrier is not read again
/// until all inputs have. Then the stage freezes its state and sends the barrier on.
class OperatorStage {
 public:
  struct Start {
    KeyedStateOptions state;
    OperatorTime time;
    /// One for each input stream and worker.
    std::vector<Channel*> inputs;
    /// What handlers see as the time while the initial state loads.
    Micros started_at = 0;
    /// Null if it has no broadcast input.
    std::shared_ptr<BroadcastFeed> broadcast;
    /// Null unless it is async.
    std::shared_ptr<CallPool> pool;
  };

  /// `outlets` are the handler's outputs in order, then `.failed`.
  OperatorStage(const FlowContext& context, size_t index, const Store& store, const Start& start,
                Outlets outlets);

  /// Does a bounded amount of work without blocking, and returns whether there was any.
  /// `after_input` says that this worker's sources have just read something.
  Result<bool> Step(bool after_input);
  /// How long the worker may sleep before a timer or the sweep is due.
  Micros TimeToNextTask();
  /// Frees the cached state. No other call may follow.
  void Close() { operator_.State().Close(); }

 private:
  struct Input {
    Channel* channel;
    Block block;
    size_t consumed = 0;

    bool HasMore() const { return consumed < block.rows.Size() || !channel->IsEmpty(); }
  };

  Result<bool> Consume(Input& input);
  size_t PrefetchKeys(std::string_view rows);
  Status HandleBlock(Input& input);
  Status HandleWholeBlock(Input& input);
  Status HandleBroadcastBlock(Input& input);
  bool BeginCalls(Input& input);
  Result<bool> FinishCalls();
  bool IsBroadcast(const Input& input) const {
    return node_.inputs.all[input.channel->Input()].is_broadcast;
  }
  Result<bool> HandleMicroBatchKeys();
  Result<bool> StepMicroBatch(Micros now);
  Result<bool> DoIdleWork();
  bool MayDoIdleWork() const;
  Result<bool> ReachBarrier();
  Result<bool> FireBeforeWriteBack();
  Status PassBarrier(Micros now);
  Status EndStep();

  FlowContext context_;
  size_t index_;
  const OperatorNode& node_;
  bool is_micro_batch_;
  /// Whether timers and the sweep run between barriers.
  bool is_real_time_;
  std::vector<Input> inputs_;
  Outlets outlets_;
  KeyedOperator operator_;
  MemoryPressure pressure_;
  /// Null unless it is async.
  std::unique_ptr<CallWindow> window_;

  MicroBatch micro_batch_;
  size_t micro_batch_capacity_bytes_;
  size_t closing_steps_ = 0;
  size_t cached_bytes_at_barrier_ = 0;

  size_t first_input_ = 0;
  uint64_t frozen_batches_ = 0;
  uint64_t released_batches_ = 0;
  bool has_ended_ = false;
  Micros next_sweep_ = kNoTime;
  /// When the current sweep began, or kNoTime between sweeps. State that expires later is left to
  /// the next sweep, so that this one ends.
  Micros sweeping_to_ = kNoTime;
  Micros row_time_ = 0;
  /// When the micro-batch's oldest rows were read, for the latency metric.
  Micros read_at_ = kNoTime;
};

}  // namespace tailrace
