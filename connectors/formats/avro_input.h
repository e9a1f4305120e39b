#pragma once

#include <string_view>

#include "connectors/formats/avro_bytes.h"
#include "connectors/formats/avro_schema.h"

namespace tailrace::avro {

/// Takes values in Avro's binary encoding from the front of some bytes. Each method returns false
/// if they do not fit the schema.
class ValueInput {
 public:
  explicit ValueInput(std::string_view bytes = {});

  std::string_view Rest() const { return rest_; }
  /// Whether the last failure was for a value's depth.
  bool IsTooDeep() const { return is_too_deep_; }

  bool TakeLong(int64_t& value) {
    const std::optional<int64_t> taken = avro::TakeLong(rest_);
    value = taken.value_or(0);
    return taken.has_value();
  }

  bool TakeIndex(size_t count, size_t& index) {
    int64_t value = 0;
    const bool is_taken = TakeLong(value);
    index = value;
    return is_taken && index < count;
  }

  bool TakeString(std::string_view& bytes) {
    int64_t size = 0;
    return TakeLong(size) && TakeBytes(size, bytes);
  }

  /// Calls `take` for each item of an array or a map.
  template <class Take>
  bool TakeItems(Take take) {
    int64_t count = 0;
    int64_t block_size = 0;
    while (TakeLong(count) && (count >= 0 || TakeLong(block_size))) {
      if (count == 0) return true;
      for (; count != 0; count += count < 0 ? 1 : -1) {
        if (--values_left_ < 0 || !take()) return false;
      }
    }
    return false;
  }

  /// Leaves the value, of the node's plain type, as the one field of `value`.
  bool TakeSimple(const Node& node, TupleWriter& value);
  bool Skip(const Node& node, int depth = 0);
  /// Appends any value as JSON, in which a union is its value alone.
  bool TakeAsJson(const Node& node, ByteBuffer& out, int depth = 0);

 private:
  bool TakeBytes(uint64_t size, std::string_view& bytes) {
    if (size > rest_.size()) return false;
    bytes = std::exchange(rest_, rest_.substr(size)).substr(0, size);
    return true;
  }
  bool Descend(int depth);

  std::string_view rest_;
  int64_t values_left_;
  bool is_too_deep_ = false;
};

}  // namespace tailrace::avro
