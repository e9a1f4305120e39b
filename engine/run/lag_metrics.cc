#include "engine/run/lag_metrics.h"

#include <algorithm>

namespace tailrace {
namespace {

// Each report goes through all files that wait.
constexpr Micros kFileReportInterval = 500 * kMillisecond;

}  // namespace

LagMetrics::LagMetrics(const PipelineParts& parts, const Dataflow& flow,
                       const Publishers& publishers,
                       std::span<const std::unique_ptr<SyncRunner>> syncs)
    : parts_(parts),
      flow_(flow),
      publishers_(publishers),
      syncs_(syncs),
      committed_bytes_(parts.sources.size()) {}

void LagMetrics::NoteCommit(const Boundary& boundary) {
  const std::scoped_lock lock(mutex_);
  committed_bytes_ = boundary.bytes_read;
  ReportFiles();
  ReportOutput();
}

void LagMetrics::Report() {
  const std::scoped_lock lock(mutex_);
  if (SteadyNow() >= next_file_report_) ReportFiles();
  ReportOutput();
}

// What has been read may still wait in a queue for a slow handler, so only a commit lowers the lag.
void LagMetrics::ReportFiles() {
  for (size_t source = 0; source < parts_.sources.size(); ++source) {
    if (!parts_.sources[source]->CountsBytes()) continue;
    const WorkProgress read = parts_.sources[source]->ReadSoFar();
    parts_.metrics
        .GetGauge("source_lag_bytes", "From the checkpoint to the end of the files.",
                  {{"source", parts_.graph.sources[source].spec->name}})
        .Set(static_cast<double>(read.total - std::min(read.done, committed_bytes_[source])));
  }
  next_file_report_ = SteadyNow() + kFileReportInterval;
}

// Rows go from the open batch to a publisher, and on to the syncs. These are asked in that order,
// so that a row that moves on meanwhile is not missed.
void LagMetrics::ReportOutput() const {
  std::map<size_t, Micros> oldest_rows;
  for (const auto& [sink, publisher] : publishers_) {
    const Metrics::Labels labels = {{"sink", parts_.graph.sinks[sink].spec->name}};
    const Micros uncommitted = flow_.UncommittedRowsOf(sink).OldestArrival();
    oldest_rows[sink] = std::min(uncommitted, publisher->OldestPendingRow());
    publisher->ReportBacklog();
    ReportAge("sink_pending_seconds", "The age of the oldest row that the destination lacks.",
              labels, oldest_rows[sink]);
    ReportAge("sink_uncommitted_seconds", "The age of the oldest row that waits for its batch.",
              labels, uncommitted);
  }
  auto sync = syncs_.begin();
  for (const SyncedTable& table : parts_.synced_tables) {
    Micros in_sinks = kNever;
    for (const size_t sink : table.sinks) {
      if (oldest_rows.contains(sink)) in_sinks = std::min(in_sinks, oldest_rows.at(sink));
    }
    for (const std::unique_ptr<SyncTarget>& target : table.targets) {
      ReportAge("sync_pending_seconds", "The age of the oldest row that a target format lacks.",
                {{"table", table.name}, {"target", target->Name()}},
                std::min(in_sinks, (*sync++)->OldestPendingRow()));
    }
  }
}

// Only "none" reads 0, even if the clock has been set back.
void LagMetrics::ReportAge(const char* name, const char* help, Metrics::Labels labels,
                           Micros since) const {
  parts_.metrics.GetGauge(name, help, std::move(labels))
      .Set(since == kNever ? 0 : Seconds(std::max<Micros>(SystemNow() - since, 1)));
}

}  // namespace tailrace
