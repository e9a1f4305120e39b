#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/ports/source.h"
#include "engine/spec/operator_time.h"
#include "engine/spec/shuffle_progress.h"
#include "state/variables.h"

namespace tailrace {

/// The shards before a rescale, whose watermarks differed. The new ones start at the slowest. A
/// faster one has fired its keys' timers up to its own, so rows that were late there must stay
/// late.
struct EarlierShards {
  /// By shard.
  std::vector<Micros> late_before;
  /// Without it, a row's own partition says which shard would have had it.
  std::optional<KeyHashing> hashing;

  Micros Latest() const { return std::ranges::max(late_before); }
  bool operator==(const EarlierShards&) const = default;
};

struct SourceProgress {
  std::vector<PartitionProgress> partitions;
  TimeBounds time;
  /// Those that `time` has yet to pass.
  std::vector<EarlierShards> earlier_shards;
  /// It has started, and none of its partitions fell to this shard.
  bool had_no_partitions = false;

  bool operator==(const SourceProgress&) const = default;
};

/// Where the batch after a boundary starts: the checkpoint's offsets entry.
struct Progress {
  std::map<std::string, SourceProgress> sources;
  std::map<std::string, OperatorTime> operators;
  StateRows state_rows;
  /// Input was declared ended, and these operators' watermarks were moved to their last timers.
  bool drained = false;
  std::set<std::string> drained_operators;
  /// By sink: the last of its publisher's files of rejected rows that `SINK.rejected` has had.
  std::map<std::string, std::string> rejected_through;
  /// By source and log: where a rescale has found the partitions that a shard of this number once
  /// had. This shard's markers take the place of that one's, so they repeat these offsets.
  std::map<std::string, std::map<std::string, int64_t>> inherited_offsets;
  /// It keeps those that the pipeline has lost, for the shards that still have them.
  ShufflesProgress shuffles;

  bool operator==(const Progress&) const = default;
};

}  // namespace tailrace
