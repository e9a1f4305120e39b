#pragma once

#include "common/json.h"
#include "config/pipeline_config.h"
#include "daemon/status/readings.h"
#include "engine/run_control.h"

namespace tailrace {

/// A running pipeline as the API shows it. docs/monitoring.md describes the fields.
Json ReportStatus(const PipelineConfig& config, const RunControl& control, const Window& window);

}  // namespace tailrace
