#pragma once

#include <memory>
#include <span>

#include "common/ports/sink.h"
#include "common/ports/source.h"
#include "engine/checkpoint/records.h"
#include "engine/graph/graph.h"

// Converts between a pipeline and the operator metadata that describes it in a checkpoint.

namespace tailrace {

/// A pipeline's topology, before its state has been given spaces in the store.
Topology DescribeTopology(const Graph& graph, std::span<const std::unique_ptr<Source>> sources,
                          std::span<const Sink> sinks);

/// From a stored `struct<...>`.
/// Converts rows that were staged for a sink to its new columns. Both are as Topology has them.
/// Empty if that would lose a value.
std::optional<RowConverter> UpgradeOfStaged(const std::string& from, const std::string& to);

Result<Schema> StoredSchema(const std::string& text);
/// Without a TTL, which is the handler's to set.
Result<VariableLayout> LayoutOf(const StoredVariable& variable);
Result<StateLayout> LayoutOf(const OperatorNode& node, const Topology& topology);

}  // namespace tailrace
