#include "engine/publish/shard_feed.h"

#include "engine/checkpoint/topology.h"

namespace tailrace {

Status ShardFeed::CatchUp() {
  seen_ = std::max(seen_, queue_.PublishedThrough());
  const std::optional<Commit> head = TRY(log_.ReadHead(seen_));
  if (!head || head->batch <= seen_) return {};
  for (const Commit& commit : TRY(UnpublishedCommits(log_, head, sink_, seen_))) {
    const Status fits = CheckColumns(commit);
    if (FailedWith(fits, ErrorKind::kDeferred)) return {};
    TRY(fits);
    queue_.Enqueue(commit);
    seen_ = commit.batch;
  }
  seen_ = head->batch;
  queue_.NoteSeen(seen_);
  return {};
}

// Its owner may run another version of the pipeline, whose rows would be misread.
Status ShardFeed::CheckColumns(const Commit& commit) {
  if (commit.operators == checked_metadata_) return {};
  const std::string columns = TRY(log_.ReadTopology(commit)).destinations[sink_];
  if (columns != columns_ && !UpgradeOfStaged(columns, columns_)) {
    return Fail(
        learns_columns_ && UpgradeOfStaged(columns_, columns) ? ErrorKind::kDeferred
                                                              : ErrorKind::kFailed,
        "{}its rows have the columns {}, which differ from shard 0's. They wait until all daemons "
        "run the pipeline that wrote them",
        log_.GetShard().Prefix(), columns);
  }
  checked_metadata_ = commit.operators;
  return {};
}

}  // namespace tailrace
