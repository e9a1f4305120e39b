#pragma once

#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

/// Deletes what no batch committed since `keep_from`, no pinned or unpublished batch and not `head`
/// needs, leftovers of failed attempts included. No snapshot of this owner may be under way.
Status DeleteExpired(const CheckpointLog& log, const Commit& head, Micros keep_from);

}  // namespace tailrace
