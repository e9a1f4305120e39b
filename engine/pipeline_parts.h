#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "common/metrics.h"
#include "common/sink.h"
#include "common/source.h"
#include "engine/graph.h"

namespace tailrace {

/// A table that is kept in other formats too, whoever writes it.
struct WatchedTable {
  std::string name;
  Micros interval = 0;
  std::vector<std::unique_ptr<Follower>> followers;
  /// The sinks whose commits may change it, by their place in the graph.
  std::vector<size_t> sinks;
};

/// A pipeline with all that it touches.
struct PipelineParts {
  const Graph& graph;
  /// These two are in the order of the graph's.
  std::span<const std::unique_ptr<Source>> sources;
  std::span<const Sink> sinks;
  /// By the name of their operator. Each is connected only if it is needed.
  const std::map<std::string, std::unique_ptr<Source>>& initial_states;
  Storage& storage;
  Metrics& metrics;
  const WallClock& clock;
  std::span<const WatchedTable> watched;
};

}  // namespace tailrace
