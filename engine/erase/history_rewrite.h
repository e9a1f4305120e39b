// Takes keys out of all that a shard retains. No commit record changes, so the checksums that
// markers and later records hold stay true. Each changelog and manifest that is rewritten stands in
// for its original.
#pragma once

#include <string>

#include "common/base/work_progress.h"
#include "engine/checkpoint/checkpoint_log.h"
#include "state/erased_keys.h"

namespace tailrace {

struct HistoryRewrite {
  const CheckpointLog& log;
  ErasedKeys& keys;
  /// A local folder for two copies of the store.
  std::string scratch;
  size_t memory_bytes;
  /// It can call the work off.
  SharedWorkProgress& bytes;
};

/// For the owner, which has just committed `head`. It commits one more batch, which has a snapshot
/// of its own, so that no machine uses its earlier local state again. Then it deletes every
/// changelog and snapshot that no record names. Safe to repeat in a later epoch.
Result<Commit> RewriteHistory(const HistoryRewrite& parts, const Commit& head, Micros now);

}  // namespace tailrace
