#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "connectors/formats/json_shape.h"

namespace tailrace {

/// A fast path for the usual JSON record: an object of simple values, with no escapes, whose fields
/// come in the same order as in the record before. It accepts only valid JSON. Everything else,
/// including every error, is left to simdjson.
class FlatJson {
 public:
  /// How many bytes after a record must be readable.
  static constexpr size_t kPadding = 48;

  FlatJson() = default;
  /// `root` must outlive it. If that is watched, a record is left to simdjson unless all its other
  /// keys have been passed over.
  explicit FlatJson(const Member& root)
      : root_(&root), columns_(root.members.begin(), root.members.end()) {}

  /// Returns whether it took the record. If so, it has set the wanted values in `row`, which must
  /// be all nulls before. If not, `row` must be reset.
  bool Read(std::string_view record, TupleWriter& row);
  /// The same for a record of the usual shape at the start of `text`. Returns its end, or null.
  const char* ReadUsual(std::string_view text, TupleWriter& row) {
    if (!had_shape_) return nullptr;
    const char* end = shape_.Read(text, row);
    if (end != nullptr && misses_ > 0) --misses_;
    return end;
  }

 private:
  /// The text between two values of the previous record, such as `,"key":`.
  struct KeyPrefix {
    std::array<char, 32> bytes{};
    /// One bit for each byte to compare. A prefix that is too long to cache has more bits than
    /// bytes, and so never matches.
    uint64_t mask = ~uint64_t{0};
    uint32_t size = 0;
    /// Null if the key is not wanted.
    const FlatColumn* column = nullptr;

    bool IsAt(const char* at) const;
  };

  bool ReadUnmatched(std::string_view record, TupleWriter& row);
  void LearnShape(std::string_view record);
  bool ForEachField(std::string_view record, const auto& visit);
  bool CachePrefix(const char* at, const char* end, size_t field_index);

  const Member* root_ = nullptr;
  std::vector<FlatColumn> columns_;
  /// One for each field of the record, and a last one that never matches.
  std::vector<KeyPrefix> prefixes_ = std::vector<KeyPrefix>(1);

  JsonShape shape_;
  /// Whether the last record that Read saw had it.
  bool had_shape_ = false;
  /// It rises with each record that misses the shape, and falls with each that matches.
  size_t misses_ = 0;
  size_t patience_ = 64;
};

}  // namespace tailrace
