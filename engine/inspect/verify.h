#pragma once

#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

/// Reads every file of a checkpoint against its checksum, and checks that no retained or pinned
/// batch lacks one. Returns how many it read. It is safe beside a running daemon.
/// Errors: kCorrupt names the first file that is damaged or missing.
Result<size_t> VerifyCheckpoint(const CheckpointLog& log);

}  // namespace tailrace
