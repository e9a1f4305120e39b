// The files `rollbacks/N` of shard 0, each of which decides one rollback for all shards. Any
// shard's log will do for these.
#pragma once

#include <optional>

#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

/// The last request, unless it is done.
Result<std::optional<RollbackRequest>> UnfinishedRollback(const CheckpointLog& log);
/// Errors: kAlreadyExists if another has its number.
Status RequestRollback(const CheckpointLog& log, const RollbackRequest& request);
Status MarkRollbackDone(const CheckpointLog& log, const RollbackRequest& request);

}  // namespace tailrace
