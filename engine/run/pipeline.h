#pragma once

#include "engine/checkpoint/checkpoint_log.h"
#include "engine/run/pipeline_parts.h"
#include "engine/run/run_control.h"
#include "engine/spec/run_options.h"

namespace tailrace {

/// Errors: kInvalid while a daemon on this machine owns the pipeline's checkpoint.
Status CheckNotRunning(const PipelineSpec& spec, Storage& storage);

/// Checks everything, takes the checkpoint, restores it, and runs, with the calling thread as the
/// commit thread. Whatever the error, all that was committed stays and a later run goes on from it.
/// After a restart was asked for, call it again with the same `log`.
Status RunPipeline(const PipelineParts& parts, const RunOptions& options, RunControl& control,
                   CheckpointLog& log);

}  // namespace tailrace
