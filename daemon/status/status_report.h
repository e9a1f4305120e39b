#pragma once

#include "common/base/json.h"
#include "config/pipeline_config.h"
#include "daemon/runtime/shard_registry.h"
#include "daemon/status/monitor.h"
#include "daemon/status/shard_poller.h"

namespace tailrace {

/// A running pipeline as the API shows it. docs/monitoring.md describes the fields.
Json ReportStatus(const PipelineConfig& config, const ShardRegistry& registry,
                  const Monitor& monitor, const ShardPoller& shards);

}  // namespace tailrace
