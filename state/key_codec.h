#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

#include "common/row/schema.h"
#include "common/row/tuple.h"

namespace tailrace {

/// A key's hash assigns it to one of these key groups, and each worker owns a contiguous range of
/// groups. Stored keys hold the group, so the number of workers may change between runs.
constexpr size_t kKeyGroups = 128;
/// The most bytes in an encoded key.
constexpr size_t kMaxKeySize = 65535;

constexpr uint8_t GroupOf(uint64_t key_hash) { return key_hash % kKeyGroups; }
constexpr size_t OwnerOf(size_t group, size_t workers) { return group * workers / kKeyGroups; }

/// Eight bytes that sort as the number does.
inline uint64_t ToOrdered(int64_t value) {
  return std::byteswap(static_cast<uint64_t>(value) ^ (uint64_t{1} << 63));
}
inline int64_t FromOrdered(const char* bytes) {
  return static_cast<int64_t>(std::byteswap(LoadBytes<uint64_t>(bytes)) ^ (uint64_t{1} << 63));
}

/// Encodes columns so that equal values give equal bytes, and the bytes sort as the
/// values do, nulls first. The encoding is stored.
class KeyCodec {
 public:
  KeyCodec() = default;
  /// Errors: kInvalid for a type with a map in it.
  static Result<KeyCodec> For(Schema schema);

  const Schema& Columns() const { return schema_; }

  /// Appends the key that `fields` of `row` make. Returns whether none of them is null.
  bool Encode(TupleView row, std::span<const size_t> fields, ByteBuffer& out) const;
  /// The same, for a tuple that has only the key's columns.
  bool Encode(TupleView key, ByteBuffer& out) const;
  TupleView Decode(std::string_view key, TupleWriter& out) const;

 private:
  bool EncodeAny(TupleView row, std::span<const size_t> fields, ByteBuffer& out) const;

  Schema schema_;
  /// Two usual kinds of key, which have short cuts.
  bool is_one_text_ = false;
  bool are_all_integers_ = false;
};

}  // namespace tailrace
