#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/graph/graph.h"

namespace tailrace {

/// Decides when a backfill ends a batch between two commits. The watermark then moves, and state
/// that a timer removes before the commit is never logged.
class BackfillPace {
 public:
  explicit BackfillPace(const Graph& graph) : is_enabled_(Suits(graph)) {}

  void BeginBatch(Micros now, uint64_t records_read) {
    looked_at_ = now;
    records_read_ = records_read;
  }
  bool IsBatchDue(Micros now, Micros time_to_commit, uint64_t records_read) {
    if (TimeToNextLook(now) > 0) return false;
    looked_at_ = now;
    if (records_read - records_read_ < kLeastRecords || time_to_commit < kBatchLength / 2)
      return false;
    records_read_ = records_read;
    return true;
  }
  Micros TimeToNextLook(Micros now) const {
    return is_enabled_ ? std::max<Micros>(looked_at_ + kBatchLength - now, 0) : kNever;
  }

 private:
  static constexpr Micros kBatchLength = 50 * kMillisecond;
  static constexpr uint64_t kLeastRecords = 20'000;

  // In a micro-batch, and under `late: batch`, the length of a batch is part of the result.
  static bool Suits(const Graph& graph) {
    const auto has_event_timers = [](const OperatorNode& op) {
      return op.spec->time == TimeMode::kEvent;
    };
    const auto has_grace = [](const SourceNode& source) {
      return source.spec->event_time && source.spec->event_time->late == LateRule::kBatch;
    };
    return graph.spec->mode != BatchMode::kMicroBatch &&
           std::ranges::any_of(graph.operators, has_event_timers) &&
           std::ranges::none_of(graph.sources, has_grace);
  }

  bool is_enabled_;
  Micros looked_at_ = 0;
  uint64_t records_read_ = 0;
};

}  // namespace tailrace
