#pragma once

#include <array>
#include <optional>

#include "state/changelog.h"
#include "state/key_codec.h"
#include "state/store.h"

namespace tailrace {

/// Brings a store forward by the changelogs of the batches that it lacks. It nets them in memory
/// first, so the store gets each entry once, and nothing that was set and removed on the way.
///
/// It adds an index entry for each timer and each expiring value that it stores. It removes none:
/// an index entry with nothing behind it is dropped when it comes due.
class ChangelogReplay {
 public:
  /// `store` must outlive it.
  ChangelogReplay(Store& store, size_t memory_bytes) : store_(store), memory_bytes_(memory_bytes) {}

  /// Call it for the batches in order. `stamp` names the batch.
  Status Add(Changelog changelog, const Stamp& stamp);
  /// Gives the store what is left. No batch up to `stamp` may be missing.
  Status Finish(const Stamp& stamp);

 private:
  void Net(std::optional<SpaceId> dropped = std::nullopt);

  Store& store_;
  size_t memory_bytes_;
  /// The changes in their order, by key group. One group at a time is netted within the CPU's
  /// cache.
  std::array<ByteBuffer, kKeyGroups> groups_;
  /// Of all groups: now, and just after they were last netted.
  size_t bytes_ = 0;
  size_t netted_bytes_ = 0;
  ByteBuffer drops_;
};

}  // namespace tailrace
