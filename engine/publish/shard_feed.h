#pragma once

#include "engine/publish/output_queue.h"

namespace tailrace {

/// What shard 0's owner knows of another shard's rows for a shared destination: only what that
/// shard's commit records say.
class ShardFeed {
 public:
  /// `columns` are the sink's, as the operator metadata has them. If the pipeline `learns_columns`,
  /// rows with more of them wait in silence, since shard 0 is about to have those too.
  ShardFeed(CheckpointLog log, const std::string& sink, std::string columns, bool learns_columns)
      : log_(std::move(log)),
        sink_(sink),
        columns_(std::move(columns)),
        learns_columns_(learns_columns),
        queue_(log_, sink) {}

  OutputQueue& Queue() { return queue_; }

  /// Queues what the shard has committed since the last call.
  Status CatchUp();

 private:
  Status CheckColumns(const Commit& commit);

  CheckpointLog log_;
  std::string sink_;
  std::string columns_;
  bool learns_columns_;
  OutputQueue queue_;
  BatchId seen_ = kNoBatch;
  std::optional<FileRef> checked_metadata_;
};

}  // namespace tailrace
