// A shard's owner erases keys before it restores its state. So a daemon restarts its run for that,
// and `tailrace erase` becomes the owner if there is none.
#pragma once

#include <optional>

#include "common/base/work_progress.h"
#include "engine/checkpoint/checkpoint_log.h"
#include "engine/spec/pipeline_spec.h"

namespace tailrace {

/// Errors: kInvalid if no retained batch has such an operator, or the key does not fit it.
Status CheckErasure(const CheckpointLog& log, const ErasureRequest& request);

/// For the index of a keyed table: whether the key has a row, as of the shard's last batch.
Result<bool> IndexHasRow(const CheckpointLog& log, const ErasureRequest& request);

/// Carries out the shard's pending requests. The owner has just committed `head`, and has no local
/// state open. Returns the last batch, which is `head` if there was nothing to do.
Result<Commit> EraseRequested(const CheckpointLog& log, const Commit& head,
                              const PipelineSpec& spec, Micros now, SharedWorkProgress& bytes);

}  // namespace tailrace
