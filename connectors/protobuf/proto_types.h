#pragma once

// How Protobuf's types become columns.

#include <google/protobuf/descriptor.h>

#include "common/row/schema.h"

namespace tailrace::protobuf {

/// The messages that stand for one value.
enum class WellKnown : uint8_t {
  kNone,
  kTimestamp,
  kDate,
  kDecimal,
  kWrapper,  ///< Such as Int64Value.
  kJson,     ///< Struct, Value and ListValue.
};

WellKnown WellKnownOf(const google::protobuf::Descriptor& message);
/// Of one value of a field that is no message.
Type SimpleTypeOf(const google::protobuf::FieldDescriptor& field);
/// A message within itself is text, and an empty one is a bool that is true if it is there.
Schema FieldsOf(const google::protobuf::Descriptor& message);

}  // namespace tailrace::protobuf
