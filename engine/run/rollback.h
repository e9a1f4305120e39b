// Takes a checkpoint and its tables back to a pin. Nothing is rewound: each shard commits a new
// batch that has the pin's state and offsets, and each table a new version with that batch's
// marker. So batches, plans and markers only rise, and still shut out every earlier owner.
//
// A stored request decides it. Shard 0's owner then does the work for all shards, and the others
// wait.
#pragma once

#include <string>
#include <vector>

#include "common/ports/pins.h"
#include "engine/checkpoint/checkpoint_log.h"
#include "engine/run/pipeline_parts.h"
#include "engine/run/run_control.h"

namespace tailrace {

/// Errors: kInvalid if a shard lacks the pin, or an earlier rollback has undone its batch.
Result<PinnedPoint> FindRollbackPoint(const CheckpointLog& log, const std::string& pin);

/// Whether one shard could run from the pin, and its tables can go back. It connects to the sources
/// and starts them, and changes nothing. Returns what will stay in the tables. Errors: kInvalid.
Result<std::vector<std::string>> CheckRollback(const PipelineParts& parts, const CheckpointLog& log,
                                               const PinnedPoint& pin);

/// For shard 0. Takes the checkpoint, stores the request, and carries it out.
Status RollBack(const PipelineParts& parts, CheckpointLog& log, const std::string& name,
                const PinnedPoint& pin, bool take_over);

/// Finishes a rollback that was cut short, or waits until shard 0's owner has. It also returns when
/// a stop is asked for.
Status SettleRollback(const PipelineParts& parts, CheckpointLog& log, bool take_over,
                      RunControl& control);

}  // namespace tailrace
