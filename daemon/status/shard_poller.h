#pragma once

#include <mutex>

#include "common/base/json.h"
#include "common/base/periodic.h"
#include "daemon/runtime/shard_run.h"
#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

/// Reports the status of every shard. This daemon's shards come from the ShardRegistry, and the
/// others from the checkpoint. The checkpoint is polled in the background, and only while reports
/// are being requested. Thread-safe.
class ShardPoller {
 public:
  explicit ShardPoller(const DaemonParts& daemon);

  /// A list with an object for each shard.
  Json Report() const;
  /// When the oldest batch was committed that a table sink has not published, over all shards, or
  /// kNever. Empty if the checkpoint has not been read lately.
  std::optional<Micros> OldestUnpublished(const std::string& sink) const;

 private:
  struct Unpublished {
    BatchId batch = kNoBatch;
    Micros time = kNever;
  };
  struct Stored {
    BatchId batch = kNoBatch;
    Epoch epoch = kNoEpoch;
    Micros time = kNoTime;
    std::string owner;
    Micros read_at = kNoTime;
    /// By table sink.
    std::map<std::string, Unpublished> unpublished;
  };

  void Refresh();
  Result<Stored> Read(const CheckpointLog& log, Stored stored) const;

  DaemonParts daemon_;
  mutable std::mutex mutex_;
  mutable Micros asked_at_ = SteadyNow();
  std::vector<Stored> stored_;
  std::optional<Periodic> refreshes_;
};

}  // namespace tailrace
