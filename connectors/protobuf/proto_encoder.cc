#include <algorithm>
#include <chrono>

#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include "common/row/portable_name.h"
#include "common/row/row_json.h"
#include "connectors/formats/decimal_bytes.h"
#include "connectors/protobuf/proto_file.h"
#include "connectors/protobuf/proto_types.h"

namespace tailrace::protobuf {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// How one value of a row is written. A list has a step for its elements, and a map one for its
// keys and one for its values.
struct EncodeStep {
  std::string label;
  Type type;
  const FieldDescriptor* field = nullptr;
  WellKnown known = WellKnown::kNone;
  std::vector<EncodeStep> steps;
};

bool TakesSimple(const FieldDescriptor& field, const Type& type) {
  const TypeKind own = SimpleTypeOf(field).kind;
  const auto is_whole = [](TypeKind kind, int scale) {
    return kind == TypeKind::kInt32 || kind == TypeKind::kInt64 ||
           (kind == TypeKind::kDecimal && scale == 0);
  };
  if (field.type() == FieldDescriptor::TYPE_STRING) return true;
  return own == TypeKind::kDecimal || own == TypeKind::kInt32 || own == TypeKind::kInt64
             ? is_whole(type.kind, type.scale)
             : own == type.kind || (own == TypeKind::kDouble && type.kind == TypeKind::kFloat);
}

Result<EncodeStep> EncodeStepFor(const Type& type, const FieldDescriptor& field,
                                 const std::string& label, bool is_one);

Result<std::vector<EncodeStep>> StepsForFields(const Schema& columns, const Descriptor& message,
                                               const std::string& prefix) {
  std::vector<EncodeStep> steps;
  for (const auto& [name, type] : columns) {
    const FieldDescriptor* field = message.FindFieldByName(name);
    if (field == nullptr) field = message.FindFieldByCamelcaseName(name);
    if (field == nullptr)
      return Invalid("it has no field '{}{}'. Leave that out of `kafka.columns`", prefix, name);
    steps.push_back(TRY(EncodeStepFor(type, *field, prefix + name, false)));
  }
  return steps;
}

// With `is_one`, the step is for one value of a repeated field.
Result<EncodeStep> EncodeStepFor(const Type& type, const FieldDescriptor& field,
                                 const std::string& label, bool is_one) {
  const Descriptor* message = field.message_type();
  EncodeStep step{label, type, &field};
  const bool is_many = field.is_repeated() && !is_one;
  if (!is_many && message != nullptr && type.kind != TypeKind::kStruct)
    step.known = WellKnownOf(*message);
  if (is_many && field.is_map() && type.kind == TypeKind::kMap) {
    for (const int part : {0, 1})
      step.steps.push_back(
          TRY(EncodeStepFor(type.TypeAt(part), *message->field(part), label, false)));
  } else if (is_many && type.kind == TypeKind::kList) {
    step.steps.push_back(TRY(EncodeStepFor(type.TypeAt(0), field, label, true)));
  } else if (!is_many && message != nullptr && type.kind == TypeKind::kStruct) {
    step.steps = TRY(StepsForFields(type.children, *message, label + "."));
  } else if (step.known == WellKnown::kWrapper) {
    step.steps.push_back(TRY(EncodeStepFor(type, *message->field(0), label, false)));
  } else {
    constexpr std::array kKinds = {TypeKind::kString,  TypeKind::kTimestamp, TypeKind::kDate,
                                   TypeKind::kDecimal, TypeKind::kString,    TypeKind::kString};
    const bool fits = message == nullptr ? TakesSimple(field, type)
                                         : type.kind == kKinds.at(static_cast<size_t>(step.known));
    if (is_many || !fits) {
      return Invalid("its field '{}' cannot hold a {}. Cast the column with `select`", label,
                     ToString(type));
    }
  }
  return step;
}

class MessageEncoder : public RecordEncoder {
 public:
  MessageEncoder(MessageType type, std::vector<EncodeStep> steps)
      : type_(std::move(type)), steps_(std::move(steps)) {}

  std::optional<Rejection> Append(TupleView row, ByteBuffer& out) const override {
    const std::unique_ptr<Message> message = type_.file->NewMessage(*type_.descriptor);
    if (Outcome refused = SetFields(row, steps_, *message)) return refused;
    if (!message->IsInitialized())
      return Rejection{message->InitializationErrorString(), "it is null, but required"};
    const size_t size = message->ByteSizeLong();
    std::ignore =
        message->SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(out.Extend(size)));
    return std::nullopt;
  }

 private:
  using Outcome = std::optional<Rejection>;

  static Outcome SetFields(TupleView tuple, const std::vector<EncodeStep>& steps, Message& to) {
    for (size_t i = 0; i < steps.size(); ++i) {
      if (tuple.IsNull(i)) continue;
      const auto* oneof = steps[i].field->real_containing_oneof();
      if (oneof != nullptr && to.GetReflection()->HasOneof(to, oneof))
        return Rejection{steps[i].label, "another field of its oneof has a value too"};
      if (Outcome refused = steps[i].field->is_repeated() ? AddItems(tuple.Nested(i), steps[i], to)
                                                          : Put(tuple, i, steps[i], to))
        return refused;
    }
    return std::nullopt;
  }

  static Outcome AddItems(TupleView items, const EncodeStep& step, Message& to) {
    Message* holder = &to;
    for (size_t i = 0; i < items.Count(); ++i) {
      if (items.IsNull(i))
        return Rejection{step.label, "it has a null, which Protobuf's lists and maps cannot"};
      if (step.type.kind == TypeKind::kMap && i % 2 == 0)
        holder = to.GetReflection()->AddMessage(&to, step.field);
      if (Outcome refused = Put(items, i, step.steps[i % step.steps.size()], *holder))
        return refused;
    }
    return std::nullopt;
  }

  // Sets the field, or adds to it if it is repeated.
  template <class Value>
  static Outcome Store(Message& to, const FieldDescriptor* field, auto set, auto add, Value value) {
    const Reflection& reflection = *to.GetReflection();
    field->is_repeated() ? (reflection.*add)(&to, field, std::move(value))
                         : (reflection.*set)(&to, field, std::move(value));
    return std::nullopt;
  }

  template <class Whole>
  static Outcome StoreWhole(TupleView tuple, size_t at, const EncodeStep& step, Message& to,
                            auto set, auto add) {
    const Int128 value = step.type.FitsSlot() ? tuple.Int(at) : tuple.Unscaled(at);
    if (value < std::numeric_limits<Whole>::min() || value > std::numeric_limits<Whole>::max())
      return Rejection{step.label, "it is out of the range of its schema's type"};
    return Store(to, step.field, set, add, static_cast<Whole>(value));
  }

  static Outcome Put(TupleView tuple, size_t at, const EncodeStep& step, Message& to) {
    using R = Reflection;
    using SetText = void (R::*)(Message*, const FieldDescriptor*, std::string) const;
    const FieldDescriptor* field = step.field;
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_BOOL:
        return Store(to, field, &R::SetBool, &R::AddBool, tuple.Int(at) != 0);
      case FieldDescriptor::CPPTYPE_INT32:
        return StoreWhole<int32_t>(tuple, at, step, to, &R::SetInt32, &R::AddInt32);
      case FieldDescriptor::CPPTYPE_INT64:
        return StoreWhole<int64_t>(tuple, at, step, to, &R::SetInt64, &R::AddInt64);
      case FieldDescriptor::CPPTYPE_UINT32:
        return StoreWhole<uint32_t>(tuple, at, step, to, &R::SetUInt32, &R::AddUInt32);
      case FieldDescriptor::CPPTYPE_UINT64:
        return StoreWhole<uint64_t>(tuple, at, step, to, &R::SetUInt64, &R::AddUInt64);
      case FieldDescriptor::CPPTYPE_FLOAT:
        return Store(to, field, &R::SetFloat, &R::AddFloat, static_cast<float>(tuple.Real(at)));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return Store(to, field, &R::SetDouble, &R::AddDouble, tuple.Real(at));
      case FieldDescriptor::CPPTYPE_ENUM:
        if (const auto* symbol = field->enum_type()->FindValueByName(tuple.Text(at)))
          return Store(to, field, &R::SetEnum, &R::AddEnum, symbol);
        return Rejection{step.label, "it is none of its enum's values"};
      case FieldDescriptor::CPPTYPE_STRING:
        return Store(to, field, SetText{&R::SetString}, &R::AddString, TextOf(tuple, at, step));
      default:
        return Fill(tuple, at, step,
                    field->is_repeated() ? *to.GetReflection()->AddMessage(&to, field)
                                         : *to.GetReflection()->MutableMessage(&to, field));
    }
  }

  static std::string TextOf(TupleView tuple, size_t at, const EncodeStep& step) {
    if (step.field->type() == FieldDescriptor::TYPE_BYTES) return std::string(tuple.Text(at));
    ByteBuffer text;
    AppendPlainValue(tuple, at, step.type, text);
    return std::string(text.View());
  }

  static Outcome Fill(TupleView tuple, size_t at, const EncodeStep& step, Message& message) {
    if (step.known == WellKnown::kWrapper) return Put(tuple, at, step.steps[0], message);
    const Reflection& reflection = *message.GetReflection();
    const auto part = [&](int number) {
      return message.GetDescriptor()->FindFieldByNumber(number);
    };
    const auto set = [&](int number, auto value) {
      reflection.SetInt32(&message, part(number), static_cast<int32_t>(value));
    };
    if (step.type.kind == TypeKind::kStruct)
      return SetFields(tuple.Nested(at), step.steps, message);
    if (step.type.kind == TypeKind::kTimestamp) {
      constexpr int64_t kNanosPerMicro = 1000;
      const int64_t seconds = FloorDivide(tuple.Int(at), kSecond);
      reflection.SetInt64(&message, part(1), seconds);
      set(2, (tuple.Int(at) - (seconds * kSecond)) * kNanosPerMicro);
    } else if (step.type.kind == TypeKind::kDate) {
      const std::chrono::year_month_day day{
          std::chrono::sys_days(std::chrono::days(tuple.Int(at)))};
      set(1, int{day.year()});
      set(2, unsigned{day.month()});
      set(3, unsigned{day.day()});
    } else if (step.type.kind == TypeKind::kDecimal) {
      reflection.SetString(&message, part(1), ToBigEndian(tuple.Unscaled(at)));
      reflection.SetUInt32(&message, part(2), step.type.precision);
      set(3, step.type.scale);
    } else if (!google::protobuf::util::JsonStringToMessage(tuple.Text(at), &message).ok()) {
      return Rejection{step.label, "it is not its message in JSON"};
    }
    return std::nullopt;
  }

  MessageType type_;
  std::vector<EncodeStep> steps_;
};

}  // namespace

Result<std::unique_ptr<RecordEncoder>> MakeEncoder(const Schema& columns, MessageType type) {
  std::vector<EncodeStep> steps =
      TRY(StepsForFields(WithPortableNames(columns), *type.descriptor, ""));
  return std::make_unique<MessageEncoder>(std::move(type), std::move(steps));
}

}  // namespace tailrace::protobuf
