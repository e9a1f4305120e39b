#pragma once

#include <string>
#include <utility>
#include <vector>

#include "common/ports/marker.h"
#include "common/ports/owner_check.h"

namespace tailrace {

/// A pin that every shard of a checkpoint has.
struct PinnedPoint {
  std::string checkpoint;
  /// By shard.
  std::vector<BatchId> batches;
  /// The destination has all rows up to the pin, so those that come now are from after it.
  bool is_reached = false;

  /// Whether the marker is that of a later batch of the same checkpoint.
  bool IsBefore(const Marker& marker) const {
    return marker.checkpoint == checkpoint && std::cmp_less(marker.shard, batches.size()) &&
           marker.batch > batches[marker.shard];
  }
};

/// The points to which a sink's destination must be able to go back. No delivery has rows from both
/// sides of one.
struct Pins {
  /// `PIPELINE.SINK`.
  std::string writer;
  std::vector<PinnedPoint> points;
  OwnerCheck check_owner;
};

}  // namespace tailrace
