#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/run/execution.h"

namespace tailrace {

/// Runs a pipeline step by step on the calling thread, with a clock that only the caller moves.
/// Workers, operators, state, batches and the checkpoint are the daemon's own. Sources are logs in
/// memory that outlast a restart, and sinks collect their rows at once.
///
/// After an error the pipeline has stopped, as the daemon would have: Start it again.
class TestDriver {
 public:
  /// A record of a source. Its tuple has the source's schema.
  struct Input {
    std::string tuple;
    size_t partition = 0;
    bool is_tombstone = false;
    /// For messages, and for `.rejected`.
    std::string raw;
    /// Set in place of the tuple, for a record that does not decode.
    std::optional<Rejection> rejection;
  };
  struct Log {
    std::vector<std::vector<Input>> partitions;
    /// Each partition counts as having seen this event time.
    Micros newest_time = kNoTime;
  };
  struct Output {
    size_t sink;
    std::string tuple;
  };

  /// `storage` holds the checkpoint.
  TestDriver(Storage& storage, HandlerLoader load);
  ~TestDriver();

  /// Before Start. A source has one partition unless it is given more. An operator's initial state
  /// is the source that its spec names.
  void SetPartitions(const std::string& source, size_t count);
  /// Puts a record in a source's log, where it waits for the next step.
  void Enqueue(const std::string& source, const Input& input);

  /// Starts or restarts. An open batch is lost, as in a crash, and its records are read again.
  Status Start(PipelineSpec spec);
  void Crash();

  /// Nothing happens until the next step.
  void SetClock(Micros now) { clock_.now = now; }
  /// As if each of the source's partitions had seen a row of that time.
  void SetNewestTime(const std::string& source, Micros time) { logs_[source].newest_time = time; }
  /// Processes what is waiting, with the timers and the sweep that follow rows.
  Status Process();
  /// Like Process, and also runs the timers and the sweep that an idle worker would.
  Status Idle();
  /// Processes what is waiting, then ends and commits the batch.
  Status EndBatch();
  /// Ends and commits the batch without reading, so that the barrier sees what is waiting as a
  /// backlog.
  Status Cut();
  /// Commits batches until all is read, and the watermark has had its effect on every operator.
  /// A batch that fails leaves no output.
  Status Settle();

  /// What the sinks got since the last call, in order.
  std::vector<Output> TakeOutput() { return std::exchange(output_, {}); }
  /// These two are those of the current run, or of the last one.
  const Graph& GetGraph() const;
  const Metrics& GetMetrics() const;

 private:
  struct ManualClock : WallClock {
    Micros now = 0;
    Micros Now() const override { return now; }
  };
  struct Run;

  Status Step(bool is_idle);
  /// Grows with each record that is read, and each row that a sink gets.
  size_t CountWork() const;

  Storage& storage_;
  HandlerLoader load_;
  ManualClock clock_;
  /// By source.
  std::map<std::string, Log> logs_;
  std::vector<Output> output_;
  std::unique_ptr<Run> run_;
};

}  // namespace tailrace
