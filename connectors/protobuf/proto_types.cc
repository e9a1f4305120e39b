#include "connectors/protobuf/proto_types.h"

#include <algorithm>
#include <map>

#include "common/base/limits.h"

namespace tailrace::protobuf {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

// A schema may declare a message of such a name in its own way.
bool HasFields(const Descriptor& message, std::initializer_list<FieldDescriptor::Type> types) {
  int number = 0;
  return std::ranges::all_of(types, [&](FieldDescriptor::Type type) {
    const FieldDescriptor* field = message.FindFieldByNumber(++number);
    return field != nullptr && field->type() == type && !field->is_repeated();
  });
}

class FieldFinder {
 public:
  Schema FieldsOf(const Descriptor& message) {
    Schema fields;
    visited_ += message.field_count();
    within_.push_back(&message);
    for (int i = 0; i < message.field_count(); ++i) {
      const FieldDescriptor& field = *message.field(i);
      Type type = field.is_map() ? Type::Map(SimpleTypeOf(*field.message_type()->map_key()),
                                             TypeOfOne(*field.message_type()->map_value()))
                                 : TypeOfOne(field);
      if (field.is_repeated() && !field.is_map()) type = Type::List(std::move(type));
      fields.push_back({std::string(field.name()), std::move(type)});
    }
    within_.pop_back();
    return fields;
  }

 private:
  Type TypeOfOne(const FieldDescriptor& field) {
    const Descriptor* message = field.message_type();
    if (message == nullptr) return SimpleTypeOf(field);
    const WellKnown known = WellKnownOf(*message);
    if (known == WellKnown::kTimestamp) return {TypeKind::kTimestamp};
    if (known == WellKnown::kDate) return {TypeKind::kDate};
    if (known == WellKnown::kWrapper) return SimpleTypeOf(*message->field(0));
    if (message->field_count() == 0) return {TypeKind::kBool};
    if (known != WellKnown::kNone || std::ranges::contains(within_, message) ||
        std::ssize(within_) > kDeepestType / 4 || visited_ > kMostColumns)
      return {};
    return Type::Struct(FieldsOf(*message));
  }

  std::vector<const Descriptor*> within_;
  size_t visited_ = 0;
};

}  // namespace

WellKnown WellKnownOf(const Descriptor& message) {
  constexpr auto kInt32 = FieldDescriptor::TYPE_INT32;
  const std::string_view name = message.full_name();
  const std::string_view file = message.file()->name();
  if (file == "google/protobuf/timestamp.proto") return WellKnown::kTimestamp;
  if (file == "google/protobuf/wrappers.proto") return WellKnown::kWrapper;
  if (file == "google/protobuf/struct.proto" && message.map_key() == nullptr)
    return WellKnown::kJson;
  if (name == "google.type.Date" && HasFields(message, {kInt32, kInt32, kInt32}))
    return WellKnown::kDate;
  if (name == "confluent.type.Decimal" &&
      HasFields(message, {FieldDescriptor::TYPE_BYTES, FieldDescriptor::TYPE_UINT32, kInt32}))
    return WellKnown::kDecimal;
  return WellKnown::kNone;
}

Type SimpleTypeOf(const FieldDescriptor& field) {
  constexpr int kUint64Digits = 20;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return {TypeKind::kBool};
    case FieldDescriptor::CPPTYPE_INT32:
      return {TypeKind::kInt32};
    case FieldDescriptor::CPPTYPE_INT64:
    case FieldDescriptor::CPPTYPE_UINT32:
      return {TypeKind::kInt64};
    case FieldDescriptor::CPPTYPE_UINT64:
      return {TypeKind::kDecimal, kUint64Digits};
    case FieldDescriptor::CPPTYPE_FLOAT:
      return {TypeKind::kFloat};
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return {TypeKind::kDouble};
    default:
      return {field.type() == FieldDescriptor::TYPE_BYTES ? TypeKind::kBinary : TypeKind::kString};
  }
}

Schema FieldsOf(const Descriptor& message) { return FieldFinder().FieldsOf(message); }

}  // namespace tailrace::protobuf
