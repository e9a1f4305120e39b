#include "state/stored_index.h"

#include <algorithm>

#include "common/base/units.h"
#include "state/key_codec.h"

namespace tailrace {
namespace {

// Limits one read, because no timer fires while it runs.
constexpr size_t kMaxHeadBytes = kMiB;
constexpr size_t kBytesForReadEntry = 96;

}  // namespace

std::string IndexEntry::Encode() const {
  const uint64_t ordered = ToOrdered(time);
  std::string encoded;
  encoded.reserve(sizeof ordered + payload.size() + 1);
  encoded.append(reinterpret_cast<const char*>(&ordered), sizeof ordered);
  encoded += payload;
  encoded += static_cast<char>(group);
  return encoded;
}

IndexEntry IndexEntry::Decode(std::string_view encoded) {
  return {FromOrdered(encoded.begin()), static_cast<uint8_t>(encoded.back()),
          encoded.substr(sizeof(Micros), encoded.size() - sizeof(Micros) - 1)};
}

void IndexEntry::AppendChangeTo(ChangeKind kind, SpaceId space, ByteBuffer& changes) const {
  AppendChange(kind, {space, group, {}}, Encode(), {}, changes);
}

// The store sorts entries by key group first, so each group needs its own seek. Keys spread evenly,
// so each group gets an equal share of the bytes. The horizon is the earliest entry that any group
// left unread, because the head is complete only up to there.
StoredIndex::Head StoredIndex::ReadHead(const std::string& from, size_t bytes) const {
  const size_t share = std::min(bytes, kMaxHeadBytes) / groups.size();
  Head head;
  const auto is_beyond = [&](std::string_view entry) {
    return head.horizon && entry >= *head.horizon;
  };
  for (const uint8_t group : groups) {
    StoreCursor& cursor = store.Seek({space, group, {}}, from);
    for (size_t read = 0; cursor.Valid() && !is_beyond(cursor.Subkey()); cursor.Next()) {
      if (read > share) {
        head.horizon = cursor.Subkey();
        break;
      }
      read += head.entries.emplace_back(cursor.Subkey()).size() + kBytesForReadEntry;
    }
    store.Finish(cursor);
  }
  std::erase_if(head.entries, is_beyond);
  return head;
}

}  // namespace tailrace
