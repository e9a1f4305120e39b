#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <google/protobuf/descriptor.h>

namespace tailrace::protobuf {

/// One value as it lies in a message: the bits of a number, or else bytes.
struct WireValue {
  uint64_t bits = 0;
  std::string_view bytes;
};

/// What a field has where the message leaves it out.
WireValue DefaultOf(const google::protobuf::FieldDescriptor& field);

/// Splits messages of one type into the values of each field, without copying any. That is several
/// times as fast as libprotobuf's dynamic messages. It takes what serializers write: the values of
/// a field together, and a single field or a oneof only once. Not thread-safe.
class WireFields {
 public:
  enum class Outcome : uint8_t { kSplit, kUnusual, kMalformed };

  explicit WireFields(const google::protobuf::Descriptor& type);

  /// The message must stay while its values are in use.
  Outcome Split(std::string_view message);
  /// By the field's index in its type.
  std::span<const WireValue> ValuesOf(size_t field) const {
    return {values_.data() + runs_[field].first, runs_[field].count};
  }
  /// The number of a field of the last message that its type lacks, or 0.
  uint32_t UnknownNumber() const { return unknown_number_; }

 private:
  struct Field {
    uint32_t number;
    uint8_t wire_type;
    bool is_repeated;
    /// The index of its oneof, or -1.
    int oneof;
  };
  struct Run {
    uint32_t first = 0;
    uint32_t count = 0;
  };

  size_t Find(uint32_t number, size_t near) const;
  bool Claim(size_t field);

  const google::protobuf::Descriptor& type_;
  std::vector<Field> fields_;
  std::vector<Run> runs_;
  std::vector<WireValue> values_;
  std::vector<bool> has_oneof_;
  uint32_t unknown_number_ = 0;
};

}  // namespace tailrace::protobuf
