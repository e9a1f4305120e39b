#pragma once

#include <optional>
#include <string>

#include "config/pipeline_config.h"
#include "daemon/status/readings.h"
#include "daemon/status/shard_poller.h"

namespace tailrace {

/// What a destination, or one format of a table, lacks.
struct Freshness {
  /// The age of the oldest row that has reached a sink and is not there yet, or 0 if there is none.
  /// Empty if that is not known.
  std::optional<double> pending_seconds;
  /// Whether a source that feeds it has input after the checkpoint, which may become rows.
  bool has_waiting_input = false;
};

/// Works out the Freshness of each sink and target format at one moment, over all shards.
class FreshnessSurvey {
 public:
  /// The arguments must outlive it.
  FreshnessSurvey(const PipelineConfig& config, const Reading& now, const ShardPoller& shards)
      : config_(config), now_(now), shards_(shards) {}

  Freshness OfSink(size_t sink) const;
  /// It is never fresher than any of `sinks`, which are those that write the table.
  Freshness OfTarget(const Reading::Filter& target, std::span<const size_t> sinks) const;

 private:
  std::optional<double> PendingInShardedTable(const std::string& sink) const;
  bool HasWaitingInput(std::vector<std::string> streams) const;

  const PipelineConfig& config_;
  const Reading& now_;
  const ShardPoller& shards_;
};

}  // namespace tailrace
