#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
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

  explicit FlatJson(std::vector<std::string> wanted_keys = {}) : wanted_(std::move(wanted_keys)) {}

  /// Returns whether it took the record.
  bool Read(std::string_view record);
  /// The wanted values that are not null, in the record's order.
  std::span<const FlatValue> Values() const { return {values_.data(), value_count_}; }

 private:
  /// The text between two values of the previous record, such as `,"key":`.
  struct KeyPrefix {
    std::array<char, 32> bytes{};
    /// One bit for each byte to compare. A prefix that is too long to cache has more bits than
    /// bytes, and so never matches.
    uint64_t mask = ~uint64_t{0};
    uint32_t size = 0;
    uint32_t wanted = FlatValue::kUnwanted;

    bool IsAt(const char* at) const;
  };

  bool ReadUnmatched(std::string_view record);
  void LearnShape(std::string_view record);
  bool ForEachField(std::string_view record, const auto& visit);
  bool CachePrefix(const char* at, const char* end, size_t field_index);

  std::vector<std::string> wanted_;
  /// One for each field of the record, and a last one that never matches.
  std::vector<KeyPrefix> prefixes_ = std::vector<KeyPrefix>(1);
  /// It has room for one value for each prefix.
  std::vector<FlatValue> values_;
  size_t value_count_ = 0;

  JsonShape shape_;
  /// It rises with each record that misses the shape, and falls with each that matches.
  size_t misses_ = 0;
  size_t patience_ = 64;
};

}  // namespace tailrace
