#pragma once

// The layout of keys in the store, and the encoding of changes on their way there.

#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>

#include "common/row/tuple.h"

namespace tailrace {

/// Identifies a key space within a checkpoint. Each state variable has one, and so do an operator's
/// timers and each of its indexes. Space 0 is reserved for the store's stamp.
using SpaceId = uint16_t;

/// A stored key is `u16 space | u8 key group | u16 key size | key | subkey`, big-endian. The prefix
/// is everything before the subkey. The subkey identifies a list's element, a map's entry or an
/// index entry, and is empty for a value.
struct StoredPrefix {
  static constexpr size_t kHeaderSize = 5;

  SpaceId space;
  uint8_t group;
  std::string_view key;

  size_t Size() const { return kHeaderSize + key.size(); }

  void AppendTo(ByteBuffer& out) const {
    out.AppendRaw(std::byteswap(space));
    out.AppendRaw(group);
    out.AppendRaw(std::byteswap(static_cast<uint16_t>(key.size())));
    out.Append(key);
  }

  static size_t SizeIn(std::string_view stored_key) {
    return kHeaderSize + std::byteswap(LoadBytes<uint16_t>(stored_key.begin() + 3));
  }

  /// Returns the prefix and the subkey, which point into `stored_key`.
  static std::pair<StoredPrefix, std::string_view> Split(std::string_view stored_key) {
    const size_t size = SizeIn(stored_key);
    return {
        {std::byteswap(LoadBytes<SpaceId>(stored_key.begin())), static_cast<uint8_t>(stored_key[2]),
         stored_key.substr(kHeaderSize, size - kHeaderSize)},
        stored_key.substr(size)};
  }
};

enum class ChangeKind : uint8_t { kPut = 1, kDelete = 2, kDropSpace = 3 };

struct Change {
  ChangeKind kind;
  std::string_view key;
  std::string_view value;
};

/// A change is `u8 kind | u32 key size | u32 value size | stored key | value`, little-endian.
inline void AppendChange(ChangeKind kind, const StoredPrefix& prefix, std::string_view subkey,
                         std::string_view value, ByteBuffer& out) {
  out.AppendRaw(kind);
  out.AppendRaw(static_cast<uint32_t>(prefix.Size() + subkey.size()));
  out.AppendRaw(static_cast<uint32_t>(value.size()));
  prefix.AppendTo(out);
  out.Append(subkey);
  out.Append(value);
}

inline Change ChangeAt(const char* start) {
  constexpr size_t kHeaderSize = 9;
  const std::string_view key(start + kHeaderSize, LoadBytes<uint32_t>(start + 1));
  return {static_cast<ChangeKind>(*start), key, {key.end(), LoadBytes<uint32_t>(start + 5)}};
}

/// Removes the first change from `changes`, which must hold whole ones.
inline Change TakeChange(std::string_view& changes) {
  const Change change = ChangeAt(&changes.front());
  changes = {change.value.end(), changes.end()};
  return change;
}

}  // namespace tailrace
