#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "state/changelog.h"
#include "state/layout.h"
#include "state/store.h"

namespace tailrace {

/// Takes keys out of changelogs and stores: their variables, their timers, and their entries in the
/// timer and expiry indexes. Not thread-safe.
class ErasedKeys {
 public:
  /// `key` is encoded. Of the layout, only the spaces count.
  void Add(const StateLayout& layout, const std::string& key);
  bool Empty() const { return keys_.empty(); }
  /// Whether anything of that key has been left out so far.
  bool WasMet(const std::string& key) const { return met_.contains(key); }

  /// The changelog's new body. Empty if it has none of the keys.
  Result<std::optional<std::string>> Filter(Changelog changelog);
  /// Copies the live entries of the spaces before `end`. A deletion would not do: RocksDB keeps old
  /// values and deleted keys in its files, and names keys in its manifest.
  Status Copy(const Store& from, SpaceId end, Store& to, const Stamp& stamp);

 private:
  bool IsErased(SpaceId space, std::string_view key);
  /// Appends what may stay of a stored change. Returns whether that is all of it.
  bool AppendRest(const Change& change, ByteBuffer& changes);

  /// By the spaces of variables, timers and timer indexes.
  std::map<SpaceId, std::set<std::string, std::less<>>> keys_;
  std::set<SpaceId> timer_indexes_;
  std::set<SpaceId> expiry_indexes_;
  std::set<std::string> met_;
};

}  // namespace tailrace
