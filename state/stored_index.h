#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "state/store_reader.h"

namespace tailrace {

struct IndexEntry {
  Micros time;
  uint8_t group;
  std::string_view payload;

  /// `time | payload | group`, so that the bytes sort by time. This is its subkey in the store.
  std::string Encode() const;
  /// The result points into `encoded`.
  static IndexEntry Decode(std::string_view encoded);
  /// Appends the change that puts it into the index in `space`, or deletes it there.
  void AppendChangeTo(ChangeKind kind, SpaceId space, ByteBuffer& changes) const;
};

/// One worker's part of an index in the store, which is ordered by time within each key group.
struct StoredIndex {
  struct Head {
    /// Encoded, and in no order.
    std::vector<std::string> entries;
    /// The first entry that was left unread, if any.
    std::optional<std::string> horizon;
  };

  /// Reads the earliest entries from `from` on, about `bytes` of them.
  Head ReadHead(const std::string& from, size_t bytes) const;
  bool IsEmpty() const { return store.IsEmpty(space); }

  StoreReader& store;
  SpaceId space;
  /// The key groups that the worker owns.
  std::vector<uint8_t> groups;
};

}  // namespace tailrace
