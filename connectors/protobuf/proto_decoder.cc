#include <algorithm>
#include <bit>
#include <ranges>

#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wire_format_lite.h>

#include "common/base/utf8.h"
#include "connectors/formats/connect_types.h"
#include "connectors/formats/scratch_tuples.h"
#include "connectors/protobuf/proto_file.h"
#include "connectors/protobuf/proto_types.h"
#include "connectors/protobuf/wire_fields.h"

namespace tailrace::protobuf {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

// Maps a field's values to the member that they fill.
struct DecodeStep {
  enum class Shape : uint8_t {
    kSimple,
    kStruct,
    kOneValue,  ///< A well-known message, or an empty one.
    kJson,
    kList,
    kMap,
    kPicked,  ///< A list of which a path reads some elements.
  };

  const FieldDescriptor* field;
  const Member* member;
  Shape shape = Shape::kSimple;
  size_t index = 0;
  FieldDescriptor::Type encoding = FieldDescriptor::TYPE_MESSAGE;
  /// For kSimple: its own type, and whether the member has the same.
  Type type;
  bool is_exact = false;
  /// Set unless a field that is left out is null.
  std::optional<WireValue> default_value;
  WellKnown known = WellKnown::kNone;
  /// For a message, or the entries of a map.
  std::unique_ptr<WireFields> parts;
  std::vector<DecodeStep> steps;
};
using Shape = DecodeStep::Shape;

Result<DecodeStep> StepFor(const FieldDescriptor& field, const Member& member, bool is_one);

Status AddFieldSteps(const Descriptor& message, const Member& parent, DecodeStep& step) {
  step.shape = Shape::kStruct;
  step.parts = std::make_unique<WireFields>(message);
  for (const Member& member : parent.members) {
    const FieldDescriptor* field = message.FindFieldByName(member.key);
    if (field == nullptr) field = message.FindFieldByCamelcaseName(member.key);
    if (field != nullptr) step.steps.push_back(TRY(StepFor(*field, member, false)));
  }
  return {};
}

std::unexpected<Error> OfOtherKind(const Member& member) {
  return Invalid(
      "its schema has another kind of value for '{}' (a repeated field needs a list, a map a map, "
      "and a message a struct)",
      member.label);
}

Status AddItemSteps(const FieldDescriptor& field, const Member& member, DecodeStep& step) {
  const TypeKind kind = member.type == nullptr ? TypeKind::kStruct : member.type->kind;
  if (field.is_map() && kind == TypeKind::kMap) {
    const Descriptor& entry = *field.message_type();
    step.shape = Shape::kMap;
    step.parts = std::make_unique<WireFields>(entry);
    for (const int part : {0, 1}) {
      step.steps.push_back(TRY(StepFor(*entry.field(part), member.members[part], false)));
      step.steps.back().default_value = DefaultOf(*entry.field(part));
    }
    return {};
  }
  if (kind != TypeKind::kList && !member.PicksElements()) return OfOtherKind(member);
  step.shape = kind == TypeKind::kList ? Shape::kList : Shape::kPicked;
  for (const Member& item : member.members) step.steps.push_back(TRY(StepFor(field, item, true)));
  return {};
}

// With `is_one`, the step is for one value of a repeated field.
Result<DecodeStep> StepFor(const FieldDescriptor& field, const Member& member, bool is_one) {
  DecodeStep step{&field, &member, Shape::kSimple, static_cast<size_t>(field.index()),
                  field.type()};
  const Descriptor* message = field.message_type();
  const TypeKind kind = member.type == nullptr ? TypeKind::kStruct : member.type->kind;
  if (field.is_repeated() && !is_one) {
    TRY(AddItemSteps(field, member, step));
  } else if (message == nullptr) {
    step.type = SimpleTypeOf(field);
    step.is_exact = member.type != nullptr && *member.type == step.type;
    if (!field.has_presence() || field.has_default_value()) step.default_value = DefaultOf(field);
  } else if (kind == TypeKind::kStruct) {
    TRY(AddFieldSteps(*message, member, step));
  } else {
    step.known = WellKnownOf(*message);
    const bool is_one_value = step.known != WellKnown::kJson &&
                              (step.known != WellKnown::kNone || message->field_count() == 0);
    if (kind >= TypeKind::kList || (!is_one_value && kind != TypeKind::kString))
      return OfOtherKind(member);
    step.shape = is_one_value ? Shape::kOneValue : Shape::kJson;
    step.parts = std::make_unique<WireFields>(*message);
    if (step.known == WellKnown::kWrapper)
      step.steps.push_back(TRY(StepFor(*message->field(0), member, false)));
  }
  return step;
}

// As a tuple's slot holds it.
int64_t SlotOf(uint64_t bits, FieldDescriptor::Type encoding) {
  using Wire = google::protobuf::internal::WireFormatLite;
  switch (encoding) {
    case FieldDescriptor::TYPE_BOOL:
      return bits == 0 ? 0 : 1;
    case FieldDescriptor::TYPE_INT32:
    case FieldDescriptor::TYPE_SFIXED32:
    case FieldDescriptor::TYPE_ENUM:
      return static_cast<int32_t>(bits);
    case FieldDescriptor::TYPE_UINT32:
      return static_cast<uint32_t>(bits);
    case FieldDescriptor::TYPE_SINT32:
      return Wire::ZigZagDecode32(bits);
    case FieldDescriptor::TYPE_SINT64:
      return Wire::ZigZagDecode64(bits);
    case FieldDescriptor::TYPE_FLOAT:
      return std::bit_cast<int64_t>(double{std::bit_cast<float>(static_cast<uint32_t>(bits))});
    default:
      return static_cast<int64_t>(bits);
  }
}

class MessageDecoder : public Decoder {
 public:
  MessageDecoder(const DecodeOptions& options, const MessageType& type)
      : Decoder(options.columns), type_(type), on_unknown_(options.on_unknown_number) {}

  Status Prepare() {
    TRY(FindMembers());
    return AddFieldSteps(*type_.descriptor, root_, plan_);
  }

 private:
  bool Decode(std::string_view record) override {
    is_unusual_ = false;
    if (ReadFields(plan_, record, row_)) return true;
    if (!is_unusual_) return false;
    // libprotobuf merges what is given twice, and writes the usual form.
    const auto message = type_.file->NewMessage(*type_.descriptor);
    if (!message->ParsePartialFromString(record)) return RejectMalformed();
    row_.Reset(columns_.size());
    return ReadFields(plan_, message->SerializePartialAsString(), row_);
  }

  bool RejectMalformed() { return Reject("", "the record's bytes do not fit its Protobuf schema"); }

  bool Split(const DecodeStep& step, std::string_view message) {
    const WireFields::Outcome outcome = step.parts->Split(message);
    is_unusual_ = outcome == WireFields::Outcome::kUnusual;
    if (outcome != WireFields::Outcome::kSplit) return RejectMalformed();
    if (step.parts->UnknownNumber() == 0 || !on_unknown_) [[likely]]
      return true;
    const std::string field =
        fmt::format("{}#{}", step.member == nullptr ? "" : step.member->label + ".",
                    step.parts->UnknownNumber());
    return on_unknown_(field) ||
           Reject(field, "the schema lacks a field of this number and type (bring it up to date)");
  }

  bool ReadFields(const DecodeStep& step, std::string_view message, TupleWriter& tuple) {
    return Split(step, message) && std::ranges::all_of(step.steps, [&](const DecodeStep& inner) {
             return ReadField(inner, step.parts->ValuesOf(inner.index), tuple, inner.member->field);
           });
  }

  bool ReadField(const DecodeStep& step, std::span<const WireValue> values, TupleWriter& tuple,
                 size_t field) {
    if (step.shape >= Shape::kList) return ReadItems(step, values, tuple, field);
    if (!values.empty()) return ReadOne(step, values[0], tuple, field);
    return !step.default_value || ReadOne(step, *step.default_value, tuple, field);
  }

  bool ReadOne(const DecodeStep& step, const WireValue& value, TupleWriter& tuple, size_t field) {
    if (step.shape == Shape::kSimple) [[likely]] {
      if (step.is_exact) return SetSimple(step, value, tuple, field);
      value_.Reset(1);
      return SetSimple(step, value, value_, 0) &&
             SetFromSimple(value_.View(), 0, step.type, *step.member, tuple, field);
    }
    if (step.shape == Shape::kJson) return ReadAsJson(step, value.bytes, tuple, field);
    if (step.shape == Shape::kOneValue)
      return Split(step, value.bytes) && ReadOneValue(step, tuple, field);
    if (step.member->type == nullptr) return ReadFields(step, value.bytes, tuple);
    const ScratchTuples::Lease nested(scratch_);
    (*nested).Reset(step.member->type->children.size());
    return ReadFields(step, value.bytes, *nested) &&
           SetNested((*nested).View(), *step.member, tuple, field);
  }

  bool SetSimple(const DecodeStep& step, const WireValue& value, TupleWriter& tuple, size_t field) {
    if (step.type.FitsSlot()) {
      tuple.SetInt(field, SlotOf(value.bits, step.encoding));
    } else if (step.type.kind == TypeKind::kDecimal) {
      tuple.SetUnscaled(field, value.bits);
    } else if (step.encoding == FieldDescriptor::TYPE_ENUM) {
      const auto number = static_cast<int32_t>(value.bits);
      const auto* symbol = step.field->enum_type()->FindValueByNumber(number);
      symbol == nullptr ? tuple.SetText(field, std::to_string(number))
                        : tuple.SetText(field, symbol->name());
    } else if (step.type.kind == TypeKind::kBinary || IsUtf8(value.bytes)) {
      tuple.SetText(field, value.bytes);
    } else {
      return Reject(step.member->label, "the string is not UTF-8");
    }
    return true;
  }

  bool ReadOneValue(const DecodeStep& step, TupleWriter& tuple, size_t field) {
    if (step.known == WellKnown::kWrapper)
      return ReadField(step.steps[0], step.parts->ValuesOf(0), tuple, field);
    const auto part = [&](int number) {
      const auto values =
          step.parts->ValuesOf(step.field->message_type()->FindFieldByNumber(number)->index());
      return values.empty() ? WireValue() : values[0];
    };
    const auto small = [&](int number) { return static_cast<int32_t>(part(number).bits); };
    if (step.known == WellKnown::kDecimal) {
      const std::string_view unscaled = part(1).bytes;
      const auto number = unscaled.empty() ? "0" : ConnectDecimalText(unscaled, small(3));
      return number ? SetFromText(*number, *step.member, tuple, field)
                    : Reject(step.member->label, "the decimal has more than 38 digits");
    }
    if (step.known == WellKnown::kDate) {
      return SetFromText(fmt::format("{:04}-{:02}-{:02}", small(1), small(2), small(3)),
                         *step.member, tuple, field);
    }
    value_.Reset(1);
    if (step.known == WellKnown::kNone) {
      value_.SetInt(0, 1);
      return SetFromSimple(value_.View(), 0, {TypeKind::kBool}, *step.member, tuple, field);
    }
    constexpr int64_t kNanosPerMicro = 1000;
    const auto time = TimestampFromCount(static_cast<int64_t>(part(1).bits), EpochUnit::kSeconds);
    value_.SetInt(0, time ? *time + FloorDivide(small(2), kNanosPerMicro) : kNever);
    return SetFromSimple(value_.View(), 0, {TypeKind::kTimestamp}, *step.member, tuple, field);
  }

  [[gnu::noinline]] bool ReadAsJson(const DecodeStep& step, std::string_view bytes,
                                    TupleWriter& tuple, size_t field) {
    const auto message = type_.file->NewMessage(*step.field->message_type());
    if (!message->ParsePartialFromString(bytes)) return RejectMalformed();
    google::protobuf::util::JsonPrintOptions options;
    options.preserve_proto_field_names = options.unquote_int64_if_possible = true;
    std::string json;
    const absl::Status printed =
        google::protobuf::util::MessageToJsonString(*message, &json, options);
    return printed.ok() ? SetFromText(json, *step.member, tuple, field)
                        : Reject(step.member->label, std::string(printed.message()));
  }

  bool ReadItems(const DecodeStep& step, std::span<const WireValue> values, TupleWriter& tuple,
                 size_t field) {
    if (step.shape == Shape::kPicked) {
      return std::ranges::all_of(step.steps, [&](const DecodeStep& item) {
        const auto index = static_cast<size_t>(ParseInteger(item.member->key).value_or(-1));
        return index >= values.size() || ReadOne(item, values[index], tuple, item.member->field);
      });
    }
    const ScratchTuples::Lease lease(scratch_);
    TupleWriter& items = *lease;
    const size_t width = step.steps.size();
    items.Reset(width * values.size());
    for (size_t i = 0; i < width * values.size(); ++i) {
      const WireValue& value = values[i / width];
      const DecodeStep& item = step.steps[i % width];
      const bool is_read = step.shape == Shape::kList
                               ? ReadOne(item, value, items, i)
                               : (i % 2 == 1 || Split(step, value.bytes)) &&
                                     ReadField(item, step.parts->ValuesOf(item.index), items, i);
      if (!is_read) return false;
    }
    if (SetNested(items.View(), *step.member, tuple, field)) return true;
    // Of a key that is given twice, the last value counts.
    is_unusual_ = step.shape == Shape::kMap;
    return false;
  }

  const MessageType& type_;
  std::function<bool(const std::string&)> on_unknown_;
  DecodeStep plan_{};
  bool is_unusual_ = false;
  TupleWriter value_;
  ScratchTuples scratch_;
};

// A member may have a field's name in camel case, as Protobuf's JSON does.
void NameAsMembers(const Descriptor& message, const Member& parent, Schema& fields) {
  for (auto&& [index, field] : std::views::enumerate(fields)) {
    const FieldDescriptor& declared = *message.field(static_cast<int>(index));
    if (parent.Find(field.name) == nullptr && parent.Find(declared.camelcase_name()) != nullptr)
      field.name = declared.camelcase_name();
    const Member* member = parent.Find(field.name);
    if (member != nullptr && field.type.kind == TypeKind::kStruct)
      NameAsMembers(*declared.message_type(), *member, field.type.children);
  }
}

class MessageSchema : public WriterSchema {
 public:
  explicit MessageSchema(MessageType type) : type_(std::move(type)) {}

  Schema Fields(const Member& root) const override {
    Schema fields = FieldsOf(*type_.descriptor);
    NameAsMembers(*type_.descriptor, root, fields);
    return fields;
  }

  Result<std::unique_ptr<Decoder>> NewDecoder(const DecodeOptions& options) const override {
    auto decoder = std::make_unique<MessageDecoder>(options, type_);
    TRY(decoder->Prepare());
    return decoder;
  }

 private:
  MessageType type_;
};

}  // namespace

std::shared_ptr<const WriterSchema> WriterSchemaOf(MessageType type) {
  return std::make_shared<MessageSchema>(std::move(type));
}

}  // namespace tailrace::protobuf
