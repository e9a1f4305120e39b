#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "common/base/waker.h"
#include "common/ports/direct_sink.h"
#include "engine/flow/staged_output.h"
#include "engine/flow/uncommitted_rows.h"
#include "engine/spec/progress.h"
#include "state/keyed_state.h"

namespace tailrace {

/// What the commit thread asks of one barrier.
struct BarrierOrder {
  /// This is the run's last barrier, and no stage runs after it.
  bool last = false;
  /// The batch ends before its interval is over, because all remaining input is waiting for a
  /// barrier.
  bool is_early = false;
  /// The batch has no commit of its own. Its changes and its output wait for the next one's.
  bool defers_commit = false;
  /// The store catches up with this batch.
  bool writes_back = false;
  /// Operators fire their due event-time timers before they pass it, within bounds.
  bool fires_timers_first = false;
  /// In a drain: the time to which each operator's watermark is forced, by operator index.
  std::map<size_t, Micros> drain_to;
  /// This operator reports its event-time timers.
  std::optional<size_t> counts_timers_of;
};

/// Which partition holds a source's watermark back, and for how long.
struct WatermarkHold {
  /// The partition with the earliest event time. Empty if all are idle or have ended.
  std::string partition;
  /// How long the watermark has not advanced. Zero unless a partition is ahead of it.
  Micros held_for = 0;
};

/// The offsets and watermarks at the boundary between two batches. They are computed once, while
/// the sources of all workers are stopped, so they describe one consistent cut of the input.
struct Boundary {
  BarrierOrder order;
  Micros time = 0;
  std::vector<SourceProgress> sources;
  std::vector<WatermarkHold> holds;
  /// By source: what this shard tells the others of its partitions.
  std::vector<SourceShare> shares;
  /// By shuffle. What is sent is up to date only once the batch is sealed.
  std::vector<ShuffleProgress> shuffles;
  /// How many records this run has read so far.
  uint64_t records = 0;
  /// By source: how many bytes of files that was.
  std::vector<int64_t> bytes_read;
  /// By source: whether it has caught up once in this run, and whether it must still wait for a
  /// `load_first` source to do so.
  std::vector<bool> has_loaded;
  std::vector<bool> held;
  /// A source is held or a partition is paused, and only a later barrier can let it continue.
  bool has_waiting_input = false;
  /// By operator: the combined watermark of the source partitions that feed it.
  std::vector<Micros> offered;
};

/// What one worker's instance of an operator hands over at a barrier.
struct OperatorReport {
  size_t node;
  FrozenState state;
  StateRows rows_gained;
  OperatorTime time;
  Micros next_event_timer;
  Micros next_processing_timer;
  /// Timers or expiries of a micro-batch are still due, and will run only at the next barrier.
  bool has_work_left;
  bool wants_write_back;
  /// The memory of what the store lacks.
  size_t unstored_bytes;
  /// Only if they were asked for, and its cache has them all.
  std::optional<Timers::Summary> event_timers;
};

/// What one worker's stream has given a shuffle in a batch.
struct ShuffleReport {
  size_t shuffle;
  TimeBounds time;
  /// By receiver.
  std::vector<int64_t> rows;
};

/// What one stage hands over as the barrier passes it.
struct StageReport {
  std::optional<OperatorReport> op;
  /// The rows for exactly-once sinks, by sink index.
  std::multimap<size_t, StagedOutput> staged;
  std::vector<ShuffleReport> shuffled;
  std::vector<UncommittedRows::Arrival> arrivals;
  std::vector<SinkWriter::Acknowledgement> acknowledgements;
};

struct FrozenBatch {
  Boundary boundary;
  std::vector<StageReport> stages;

  /// The stored changes of all operators, if the batch writes back.
  std::vector<std::string_view> WrittenBack() const;
};

/// Coordinates the workers and the commit thread. It carries one barrier at a time, in these steps:
///
///   1. The commit thread calls RequestCut.
///   2. Each worker stops its sources and calls Arrive. The last one resolves the Boundary.
///   3. The sources send the barrier downstream and resume. An operator stage freezes its state
///      once all its inputs have delivered the barrier. Every stage calls Report.
///   4. AwaitCut returns the reports. The commit thread commits the batch and calls Release.
///
/// Thread-safe, if each thread calls only the methods that are marked for it below.
class BatchControl {
 public:
  using ResolveBoundary = std::function<void(Boundary&)>;

  /// `resolve` runs on the last worker to reach a barrier. A worker that has no stage must report
  /// itself, or the barrier would be over before it was resolved.
  BatchControl(size_t workers, size_t stages_per_worker, Waker& commit_thread,
               ResolveBoundary resolve);

  // For any thread.

  /// Stops the pipeline. The first error is kept.
  void Fail(Error error);
  void Stop();
  bool IsStopped() const { return stopped_; }
  Status Outcome();
  Waker& WakerOf(size_t worker) { return wakers_[worker]; }
  void WakeWorkers();
  Micros ClockStop() const { return clock_stop_.load(std::memory_order_relaxed); }

  // For the commit thread.

  /// Sends a barrier into the pipeline. Release must precede the next one.
  void RequestCut(BarrierOrder order);
  Result<FrozenBatch> AwaitCut();
  /// Tells the workers that the frozen batch is committed, and its write-back applied.
  void Release();
  void PauseInput(bool paused);
  /// While false, timers and the sweep run only after rows and at barriers.
  void AllowIdleWork(bool allowed) { allows_idle_work_ = allowed; }
  /// From then on, no processing-time timer comes due and no partition goes idle. Shards that feed
  /// each other could otherwise never come to rest together.
  void StopClockAt(Micros time) { clock_stop_ = time; }
  /// Whether there is input that only the next barrier can let go on.
  bool HasWaitingInput() const { return has_waiting_input_; }
  bool IsUnderPressure() const { return full_buffers_ > 0; }
  bool IsInputExhausted() const { return exhausted_workers_ == wakers_.size(); }
  bool AreWorkersIdle() const { return idle_workers_ == wakers_.size(); }

  // For workers. Barriers are counted from 1.

  uint64_t Requested() const { return requested_; }
  /// Says that this worker has stopped its sources. They must not read until Resolved equals
  /// Requested.
  void Arrive();
  uint64_t Resolved() const { return resolved_; }
  /// Valid from when the barrier is resolved until the calling stage has reported.
  const Boundary& CurrentBoundary() const { return batch_.boundary; }
  void Report(StageReport report);
  uint64_t Released() const { return released_; }

  /// Whether sources and idle timers are to wait.
  bool IsPaused() const { return full_buffers_ > 0 || input_paused_; }
  bool AllowsIdleWork() const { return allows_idle_work_; }
  void NoteWaitingInput();
  void NoteExhausted();
  /// Sleeps until there is work or the timeout has passed.
  void Idle(size_t worker, Micros timeout);

 private:
  friend class MemoryPressure;

  size_t stage_count_;
  Waker& commit_thread_;
  ResolveBoundary resolve_;
  std::deque<Waker> wakers_;

  std::mutex mutex_;
  FrozenBatch batch_;
  size_t arrived_ = 0;
  Status outcome_;

  std::atomic<uint64_t> requested_ = 0;
  std::atomic<uint64_t> resolved_ = 0;
  std::atomic<uint64_t> released_ = 0;
  std::atomic<size_t> full_buffers_ = 0;
  std::atomic<size_t> exhausted_workers_ = 0;
  std::atomic<size_t> idle_workers_ = 0;
  std::atomic<Micros> clock_stop_ = kNever;
  std::atomic<bool> input_paused_ = false;
  std::atomic<bool> has_waiting_input_ = false;
  std::atomic<bool> allows_idle_work_ = true;
  std::atomic<bool> stopped_ = false;
};

/// Reports whether one buffer is full. While any buffer is, the sources pause and the commit thread
/// ends the batch. Only the buffer's worker calls it.
class MemoryPressure {
 public:
  explicit MemoryPressure(BatchControl& control) : control_(control) {}

  void Set(bool full) {
    if (full != full_) Change(full);
  }

 private:
  void Change(bool full);

  BatchControl& control_;
  bool full_ = false;
};

}  // namespace tailrace
