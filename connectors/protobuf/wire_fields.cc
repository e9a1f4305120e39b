#include "connectors/protobuf/wire_fields.h"

#include <algorithm>
#include <bit>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format.h>
#include <google/protobuf/wire_format_lite.h>

namespace tailrace::protobuf {
namespace {

using google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;

const uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.begin());
}

// `message` is what `input` reads.
[[gnu::always_inline]] inline bool TakeValue(CodedInputStream& input, std::string_view message,
                                             uint32_t tag, WireValue& value) {
  uint32_t size = 0;
  const int start = input.CurrentPosition();
  switch (Wire::GetTagWireType(tag)) {
    case Wire::WIRETYPE_VARINT:
      return input.ReadVarint64(&value.bits);
    case Wire::WIRETYPE_FIXED64:
      return input.ReadLittleEndian64(&value.bits);
    case Wire::WIRETYPE_FIXED32:
      if (!input.ReadLittleEndian32(&size)) return false;
      value.bits = size;
      return true;
    case Wire::WIRETYPE_LENGTH_DELIMITED:
      if (!input.ReadVarint32(&size)) return false;
      value.bytes = message.substr(input.CurrentPosition(), size);
      return value.bytes.size() == size && input.Skip(static_cast<int>(size));
    case Wire::WIRETYPE_START_GROUP:
      if (!Wire::SkipField(&input, tag)) return false;
      value.bytes =
          message.substr(start, input.CurrentPosition() - start -
                                    google::protobuf::io::CodedOutputStream::VarintSize32(tag));
      return true;
    default:
      return false;
  }
}

}  // namespace

WireValue DefaultOf(const google::protobuf::FieldDescriptor& field) {
  using google::protobuf::FieldDescriptor;
  const auto signed_bits = [&](int64_t value) {
    const bool is_zigzag = field.type() == FieldDescriptor::TYPE_SINT32 ||
                           field.type() == FieldDescriptor::TYPE_SINT64;
    return WireValue{is_zigzag ? Wire::ZigZagEncode64(value) : static_cast<uint64_t>(value)};
  };
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return {field.default_value_bool() ? 1U : 0U};
    case FieldDescriptor::CPPTYPE_INT32:
      return signed_bits(field.default_value_int32());
    case FieldDescriptor::CPPTYPE_INT64:
      return signed_bits(field.default_value_int64());
    case FieldDescriptor::CPPTYPE_UINT32:
      return {field.default_value_uint32()};
    case FieldDescriptor::CPPTYPE_UINT64:
      return {field.default_value_uint64()};
    case FieldDescriptor::CPPTYPE_FLOAT:
      return {std::bit_cast<uint32_t>(field.default_value_float())};
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return {std::bit_cast<uint64_t>(field.default_value_double())};
    case FieldDescriptor::CPPTYPE_ENUM:
      return signed_bits(field.default_value_enum()->number());
    case FieldDescriptor::CPPTYPE_STRING:
      return {0, field.default_value_string()};
    default:
      return {};
  }
}

WireFields::WireFields(const google::protobuf::Descriptor& type)
    : type_(type), runs_(type.field_count()), has_oneof_(type.real_oneof_decl_count()) {
  for (int i = 0; i < type.field_count(); ++i) {
    const google::protobuf::FieldDescriptor& field = *type.field(i);
    const auto* oneof = field.real_containing_oneof();
    fields_.push_back(
        {static_cast<uint32_t>(field.number()),
         static_cast<uint8_t>(
             google::protobuf::internal::WireFormat::WireTypeForFieldType(field.type())),
         field.is_repeated(), oneof == nullptr ? -1 : oneof->index()});
  }
}

// Returns the number of fields if there is none. Most fields follow the one before them.
size_t WireFields::Find(uint32_t number, size_t near) const {
  if (near < fields_.size() && fields_[near].number == number) return near;
  if (number - 1 < fields_.size() && fields_[number - 1].number == number) return number - 1;
  const auto* field = type_.FindFieldByNumber(static_cast<int>(number));
  return field == nullptr ? fields_.size() : field->index();
}

// Returns whether the field may have its next values at the end of `values_`.
bool WireFields::Claim(size_t field) {
  Run& run = runs_[field];
  if (run.count > 0) return fields_[field].is_repeated && run.first + run.count == values_.size();
  run.first = values_.size();
  const int oneof = fields_[field].oneof;
  if (oneof < 0) return true;
  if (has_oneof_[oneof]) return false;
  has_oneof_[oneof] = true;
  return true;
}

WireFields::Outcome WireFields::Split(std::string_view message) {
  std::ranges::fill(runs_, Run());
  if (!has_oneof_.empty()) has_oneof_.assign(has_oneof_.size(), false);
  values_.clear();
  unknown_number_ = 0;
  CodedInputStream input(BytesOf(message), static_cast<int>(message.size()));
  for (size_t near = 0; !input.ExpectAtEnd();) {
    const uint32_t tag = input.ReadTagNoLastTag();
    const auto number = static_cast<uint32_t>(Wire::GetTagFieldNumber(tag));
    WireValue value;
    if (number == 0 || !TakeValue(input, message, tag, value)) return Outcome::kMalformed;
    const size_t index = Find(number, near);
    near = index + 1;
    const bool is_known = index < fields_.size();
    const int wire_type = is_known ? fields_[index].wire_type : 0;
    const bool is_plain = is_known && Wire::GetTagWireType(tag) == wire_type;
    const bool is_packed = is_known && !is_plain && fields_[index].is_repeated &&
                           wire_type != Wire::WIRETYPE_START_GROUP &&
                           Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (!is_plain && !is_packed) {
      unknown_number_ = number;
      continue;
    }
    if (!Claim(index)) return Outcome::kUnusual;
    if (is_plain) {
      values_.push_back(value);
    } else {
      CodedInputStream packed(BytesOf(value.bytes), static_cast<int>(value.bytes.size()));
      while (!packed.ExpectAtEnd()) {
        if (!TakeValue(packed, value.bytes, wire_type, values_.emplace_back()))
          return Outcome::kMalformed;
      }
    }
    runs_[index].count = values_.size() - runs_[index].first;
  }
  return Outcome::kSplit;
}

}  // namespace tailrace::protobuf
