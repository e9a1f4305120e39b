#pragma once

#include <string>

#include <boost/unordered/unordered_flat_map.hpp>

#include "common/base/hash.h"
#include "state/changelog.h"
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
  struct Net {
    std::string value;
    SpaceId base = 0;
    bool is_put = false;
    /// The store does not have the entry.
    bool is_new = false;
    bool is_list_header = false;
  };
  struct KeyHash {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the container's name
    size_t operator()(std::string_view key) const { return Hash(key); }
  };

  void Merge(const LoggedChange& change);

  Store& store_;
  size_t memory_bytes_;
  /// By stored key.
  boost::unordered_flat_map<std::string, Net, KeyHash, std::equal_to<>> net_;
  size_t bytes_ = 0;
  ByteBuffer drops_;
};

}  // namespace tailrace
