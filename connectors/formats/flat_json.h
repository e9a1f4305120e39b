#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

/// A short cut for the usual JSON record: an object of simple values, with no escapes, whose fields
/// come as they did in the record before. It takes only valid JSON, and leaves everything else,
/// errors too, to the full parser.
class FlatJson {
 public:
  enum class Kind : uint8_t { kString, kInteger, kOtherNumber, kBool };

  struct Value {
    /// Its key's place among those that are wanted.
    uint32_t wanted;
    Kind kind;
    /// A string's has no quotes.
    std::string_view text;
  };

  /// How many bytes after a record must be readable.
  static constexpr size_t kPadding = 48;

  explicit FlatJson(std::vector<std::string> wanted_keys = {}) : wanted_(std::move(wanted_keys)) {}

  /// Returns whether it took the record.
  bool Read(std::string_view record);
  /// The wanted values that are not null, in the record's order.
  std::span<const Value> Values() const { return {values_.data(), value_count_}; }

 private:
  static constexpr uint32_t kUnwanted = UINT32_MAX;

  /// What stood before a value, from the end of the one before: `,"key":`.
  struct Lead {
    std::array<char, 32> bytes{};
    /// A bit for each byte. One that is too long to keep has a bit more, and so matches nothing.
    uint64_t mask = ~uint64_t{0};
    uint32_t size = 0;
    uint32_t wanted = kUnwanted;

    bool IsAt(const char* at) const;
  };

  bool Learn(const char* at, const char* end, size_t place);

  std::vector<std::string> wanted_;
  /// By place in the record. The last matches nothing.
  std::vector<Lead> leads_ = std::vector<Lead>(1);
  /// With room for one after each lead.
  std::vector<Value> values_;
  size_t value_count_ = 0;
};

}  // namespace tailrace
