// Commits state that no changelog leads to: seeded, rolled back or erased.
#pragma once

#include "engine/checkpoint/checkpoint_log.h"
#include "state/store.h"

namespace tailrace {

/// Gives `record` new operator metadata.
Status WriteTopology(const CheckpointLog& log, const Topology& topology, CommitRecord& record);

/// Commits `record` with `progress` and a snapshot of the store, which shares what it can with the
/// snapshot that the record names. No store of an earlier batch is used again after that.
/// `is_last_use` is as in HeldFiles.
Result<Commit> CommitStore(const CheckpointLog& log, CommitRecord record, const Progress& progress,
                           Store& store, bool is_last_use = false);

/// Counts the rows of each of the topology's variables.
Result<StateRows> CountStateRows(const Store& store, const Topology& topology);

}  // namespace tailrace
