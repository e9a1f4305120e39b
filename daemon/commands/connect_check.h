#pragma once

#include "config/pipeline_config.h"

namespace tailrace {

/// Tries all that a run would touch, prints a line for each, and changes nothing.
/// Errors: kInvalid if one of them needs the pipeline changed; else kFailed if any has failed.
Status CheckConnections(PipelineConfig config);

/// Adapts a pipeline for a trial. A run would let the broker create a missing topic, and register a
/// sink's schema.
void ForbidChanges(PipelineConfig& config);

}  // namespace tailrace
