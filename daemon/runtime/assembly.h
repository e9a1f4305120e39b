#pragma once

#include <memory>
#include <vector>

#include "config/pipeline_config.h"
#include "connectors/kafka/placement.h"
#include "engine/run/pipeline.h"

namespace tailrace {

/// The arguments must outlive it. Errors: kInvalid.
Result<std::unique_ptr<Source>> MakeSource(const SourceConfig& config, const SourceSpec& spec,
                                           const std::string& pipeline, Storage& storage,
                                           Metrics& metrics,
                                           const std::optional<Placement>& placement = {});

/// A pipeline's handlers and connectors, wired together but not yet connected to anything.
struct Assembly {
  /// The arguments must outlive it. Errors: kInvalid.
  static Result<Assembly> For(const PipelineConfig& config, Storage& storage, Metrics& metrics);

  PipelineParts Parts(Storage& storage, Metrics& metrics, const WallClock& clock) const {
    return {graph, sources, sinks, initial_states, storage, metrics, clock, synced_tables};
  }

  Graph graph;
  std::vector<std::unique_ptr<Source>> sources;
  std::vector<Sink> sinks;
  std::vector<SyncedTable> synced_tables;
  /// By operator.
  std::map<std::string, std::unique_ptr<Source>> initial_states;
};

}  // namespace tailrace
