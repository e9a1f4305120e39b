#pragma once

#include <mutex>
#include <vector>

#include "engine/flow/dataflow.h"
#include "engine/publish/sync_runner.h"
#include "engine/run/committer.h"
#include "engine/run/pipeline_parts.h"

namespace tailrace {

/// Reports how far files, sinks and target formats are behind. It is called on a timer too, since
/// a lag matters most while nothing commits. Thread-safe.
class LagMetrics {
 public:
  /// `syncs` has one for each target of each synced table, in their order.
  LagMetrics(const PipelineParts& parts, const Dataflow& flow, const Publishers& publishers,
             std::span<const std::unique_ptr<SyncRunner>> syncs);

  void NoteCommit(const Boundary& boundary);
  void Report();

 private:
  void ReportFiles();
  void ReportOutput() const;
  void ReportAge(const char* name, const char* help, Metrics::Labels labels, Micros since) const;

  const PipelineParts& parts_;
  const Dataflow& flow_;
  const Publishers& publishers_;
  std::span<const std::unique_ptr<SyncRunner>> syncs_;
  std::mutex mutex_;
  /// By source.
  std::vector<int64_t> committed_bytes_;
  Micros next_file_report_ = kNoTime;
};

}  // namespace tailrace
