#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/base/metrics.h"
#include "engine/checkpoint/history_cleaner.h"
#include "engine/checkpoint/offsets_files.h"
#include "engine/checkpoint/reconcile.h"
#include "engine/checkpoint/snapshotter.h"
#include "engine/flow/batch_control.h"
#include "engine/graph/graph.h"
#include "engine/inspect/key_lookup.h"
#include "engine/publish/publisher.h"

namespace tailrace {

/// By the index of their sink.
using Publishers = std::map<size_t, std::unique_ptr<Publisher>>;

/// Makes frozen batches durable, one at a time, and hands them to the store and the publishers.
class Committer {
 public:
  struct Parts {
    const Graph& graph;
    const CheckpointLog& log;
    const LocalState& local;
    const Publishers& publishers;
    Metrics& metrics;
    const WallClock& clock;
    KeyLookup& lookup;
  };

  struct Start {
    Commit head;
    /// As `head` has it.
    BatchMetadata stored;
    /// What this run's first commit is to record.
    Reconciled wanted;
    OffsetsWriter offsets;
  };

  Committer(const Parts& parts, Start start);

  /// Whether the next batch must bring the store up to date.
  bool WantsWriteBack(bool has_due_timers) const;
  /// Whether so much has changed that it soon must.
  bool IsFarAheadOfStore() const { return full_batches_ > 0 || IsChangelogTooLong(); }
  bool IsChangelogTooLong() const { return snapshotter_.IsChangelogTooLong(); }
  /// Whether the store has the state of Head.
  bool IsStoreCurrent() const { return is_store_current_; }
  /// A batch that changes nothing leaves no record. After an error the run must stop.
  Status CommitBatch(const FrozenBatch& batch, const Progress& progress);
  /// Waits for a snapshot that is under way, records it, and cleans up for a few seconds at most.
  Status FinishSnapshot();

  /// After a batch, and after all other metrics of it.
  void ReportUpToDate();
  const Commit& Head() const { return head_; }
  const Topology& CommittedTopology() const { return topology_; }
  uint64_t BatchesCommitted() const { return batches_.Value(); }

 private:
  void AddSnapshot(bool wait, CommitRecord& record);
  Status WriteChangelog(const FrozenBatch& batch, CommitRecord& record) const;
  Status WriteOutput(const FrozenBatch& batch, CommitRecord& record) const;
  Status WriteMetadata(const Progress& progress, CommitRecord& record);
  void NoteUnpublished(CommitRecord& record) const;
  Status Append(const CommitRecord& record);
  void NoteUnstored(const FrozenBatch& batch);
  bool IsReplayWasteful() const;
  Status UpdateStore(const FrozenBatch& batch, bool has_record);

  Parts parts_;
  Commit head_;
  Progress progress_;
  Topology topology_;
  Topology wanted_topology_;
  std::string dropped_state_;
  bool is_store_current_ = true;
  /// How many batches in a row have left a cache full.
  int full_batches_ = 0;
  /// What the store lacks: as the changelog has it before compression, and as the caches do.
  uint64_t replay_bytes_ = 0;
  uint64_t unstored_bytes_ = 0;
  /// The store's count of background errors before the last write to it.
  uint64_t store_errors_ = 0;
  OffsetsWriter offsets_;
  Snapshotter snapshotter_;
  HistoryCleaner cleaner_;

  Counter batches_;
  Gauge last_batch_;
  Gauge committed_at_;
  Histogram duration_;
};

}  // namespace tailrace
