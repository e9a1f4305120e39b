#pragma once

// How a sink's plans are stored in the checkpoint.

#include <optional>
#include <string>

#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

Status WritePlan(const CheckpointLog& log, const std::string& sink, const Plan& plan);
Result<std::optional<Plan>> ReadLastPlan(const CheckpointLog& log, const std::string& sink);

Status MarkPlanDone(const CheckpointLog& log, const std::string& sink, const Plan& plan);
Result<bool> IsPlanDone(const CheckpointLog& log, const std::string& sink, const Plan& plan);

/// The last batch of a sink that a finished plan has published, or kNoBatch: a plan of this shard,
/// or one that shard 0 made for all. Changes nothing.
Result<BatchId> PublishedThrough(const CheckpointLog& log, const std::string& sink);

/// Whether the last plan was a rollback that found nothing to undo. A sink whose rows choose their
/// table has then committed to none, so no marker shows that plan.
Result<bool> EndsWithIdleRollback(const CheckpointLog& log, const std::string& sink);

/// Deletes the rows of each sink that the committed `topology` lacks, and closes its open plan. So
/// a later sink of the same name starts with nothing. Only the shard's owner calls it.
Status GiveUpDroppedSinks(const CheckpointLog& log, const Topology& topology);

}  // namespace tailrace
