#include "connectors/formats/avro_decoder.h"

#include <algorithm>
#include <bit>

#include "common/base/limits.h"
#include "connectors/formats/avro_bytes.h"
#include "connectors/formats/connect_types.h"
#include "connectors/formats/debezium_decoder.h"
#include "connectors/formats/decimal_bytes.h"

namespace tailrace {
namespace {

using AvroKind = avro::Node::Kind;

constexpr size_t kFramingSize = 5;

// Maps one value of the writer's schema to the member that it fills. A value without a member is
// skipped.
struct AvroStep {
  const avro::Node* node = nullptr;
  const Member* member = nullptr;
  /// One for each of the node's parts. None if the member has another shape.
  std::vector<AvroStep> steps;
};

const Member* MemberOfField(const avro::Node& record, size_t field, const Member& parent) {
  const std::vector<std::string>& names = record.names[field];
  for (const std::string& name : names) {
    const bool is_another_field =
        &name != names.data() &&
        std::ranges::contains(record.names, name, [](const auto& other) { return other[0]; });
    const auto found = std::ranges::find(parent.members, name, &Member::key);
    if (found != parent.members.end() && !is_another_field) return &*found;
  }
  return nullptr;
}

AvroStep AvroStepFor(const avro::Node& node, const Member* member) {
  AvroStep step{&node, member};
  if (member == nullptr) return step;
  const TypeKind kind = member->type == nullptr ? TypeKind::kStruct : member->type->kind;
  for (size_t i = 0; i < node.parts.size(); ++i) {
    const avro::Node& part = *node.parts[i];
    if (node.kind == AvroKind::kUnion) {
      step.steps.push_back(AvroStepFor(part, member));
    } else if (node.kind == AvroKind::kRecord && kind == TypeKind::kStruct) {
      step.steps.push_back(AvroStepFor(part, MemberOfField(node, i, *member)));
    } else if ((node.kind == AvroKind::kArray && kind == TypeKind::kList) ||
               (node.kind == AvroKind::kMap && kind == TypeKind::kMap)) {
      step.steps.push_back(AvroStepFor(part, &member->members.back()));
    }
  }
  return step;
}

class AvroDecoder : public Decoder {
 public:
  AvroDecoder(const DecodeOptions& options, avro::WriterSchemas& schemas)
      : Decoder(options.columns, true), schemas_(schemas) {}

  using Decoder::FindMembers;

 private:
  struct Resolved {
    std::shared_ptr<const avro::WriterSchema> schema;
    AvroStep plan;
  };

  bool HasSchemaOf(std::string_view record) override {
    plan_ = nullptr;
    if (record.size() < kFramingSize || record[0] != 0) {
      schema_error_ =
          "the record does not start with a zero and a schema's id, as Confluent's Avro does";
      return true;
    }
    const int32_t id = std::byteswap(LoadBytes<int32_t>(&record[1]));
    auto known = resolved_.find(id);
    if (known == resolved_.end()) {
      const std::optional<avro::WriterSchemas::Answer> answer = schemas_.Find(id);
      if (!answer) return false;
      if (!*answer) {
        schema_error_ = answer->error().message;
        return true;
      }
      known =
          resolved_.emplace(id, Resolved{**answer, AvroStepFor((**answer)->Root(), &root_)}).first;
    }
    plan_ = &known->second.plan;
    return true;
  }

  bool Decode(std::string_view record) override {
    if (plan_ == nullptr) return Reject("", schema_error_);
    rest_ = record.substr(kFramingSize);
    // Nulls and empty records take no bytes, so a short record could claim any number of them. This
    // budget bounds the work by the record's size.
    constexpr int64_t kValuesPerByte = 8;
    values_left_ = std::min<int64_t>((kValuesPerByte * std::ssize(record)) + int64_t{kMostColumns},
                                     kLargestRecord);
    return Read(*plan_, row_, 0) && (rest_.empty() || RejectMalformed());
  }

  bool RejectMalformed() { return Reject("", "the record's bytes do not fit its Avro schema"); }

  bool TakeLong(int64_t& value) {
    const std::optional<int64_t> taken = avro::TakeLong(rest_);
    value = taken.value_or(0);
    return taken.has_value() || RejectMalformed();
  }

  bool TakeIndex(size_t count, size_t& index) {
    int64_t value = 0;
    if (!TakeLong(value)) return false;
    index = value;
    return index < count || RejectMalformed();
  }

  bool TakeBytes(uint64_t size, std::string_view& bytes) {
    if (size > rest_.size()) return RejectMalformed();
    bytes = std::exchange(rest_, rest_.substr(size)).substr(0, size);
    return true;
  }

  bool TakeString(std::string_view& bytes) {
    int64_t size = 0;
    return TakeLong(size) && TakeBytes(size, bytes);
  }

  template <class Take>
  bool TakeItems(Take take) {
    int64_t count = 0;
    int64_t block_size = 0;
    while (TakeLong(count) && (count >= 0 || TakeLong(block_size))) {
      if (count == 0) return true;
      for (; count != 0; count += count < 0 ? 1 : -1) {
        if (!take()) return false;
      }
    }
    return false;
  }

  // Leaves the value as the one field of `value_`.
  bool TakeSimple(const avro::Node& node) {
    value_.Reset(1);
    int64_t number = 0;
    size_t index = 0;
    std::string_view bytes;
    switch (node.kind) {
      case AvroKind::kBoolean:
        if (!TakeBytes(1, bytes)) return false;
        value_.SetInt(0, bytes[0] != 0 ? 1 : 0);
        return true;
      case AvroKind::kInt:
      case AvroKind::kLong:
        if (!TakeLong(number)) return false;
        value_.SetInt(0, number);
        return node.kind == AvroKind::kLong || std::in_range<int32_t>(number) || RejectMalformed();
      case AvroKind::kFloat:
        if (!TakeBytes(sizeof(float), bytes)) return false;
        value_.SetReal(0, LoadBytes<float>(&bytes.front()));
        return true;
      case AvroKind::kDouble:
        if (!TakeBytes(sizeof(double), bytes)) return false;
        value_.SetReal(0, LoadBytes<double>(&bytes.front()));
        return true;
      case AvroKind::kEnum:
        if (!TakeIndex(node.names.size(), index)) return false;
        value_.SetText(0, node.names[index][0]);
        return true;
      default:
        if (!(node.kind == AvroKind::kFixed ? TakeBytes(node.size, bytes) : TakeString(bytes)))
          return false;
        value_.SetText(0, bytes);
        return true;
    }
  }

  bool Skip(const avro::Node& node, int depth) {
    if (depth > kDeepestValue)
      return Reject("", fmt::format("the record nests more than {} levels deep", kDeepestValue));
    if (--values_left_ < 0) return RejectMalformed();
    size_t branch = 0;
    std::string_view key;
    switch (node.kind) {
      case AvroKind::kNull:
        return true;
      case AvroKind::kUnion:
        return TakeIndex(node.parts.size(), branch) && Skip(*node.parts[branch], depth + 1);
      case AvroKind::kRecord:
        return std::ranges::all_of(node.parts,
                                   [&](const auto* part) { return Skip(*part, depth + 1); });
      case AvroKind::kArray:
      case AvroKind::kMap:
        return TakeItems([&] {
          return (node.kind == AvroKind::kArray || TakeString(key)) &&
                 Skip(*node.parts[0], depth + 1);
        });
      default:
        return TakeSimple(node);
    }
  }

  bool Read(const AvroStep& step, TupleWriter& tuple, size_t field) {
    const avro::Node& node = *step.node;
    if (step.member == nullptr || node.kind == AvroKind::kNull) return Skip(node, 0);
    const Member& member = *step.member;
    if (node.kind == AvroKind::kUnion) {
      size_t branch = 0;
      return TakeIndex(node.parts.size(), branch) && Read(step.steps[branch], tuple, field);
    }
    if (node.kind < AvroKind::kArray)
      return TakeSimple(node) && SetSimple(node, member, tuple, field);
    if (node.is_connect_type && member.type != nullptr && member.type->kind == TypeKind::kDecimal)
      return ReadScaledDecimal(member, tuple, field);
    if (step.steps.empty()) {
      return Reject(member.label,
                    "the writer's schema has another kind of value there (an array "
                    "needs a list, a map a map, and a record a struct)");
    }
    if (member.type == nullptr) return ReadFields(step, tuple);
    TupleWriter nested;
    if (node.kind == AvroKind::kRecord) nested.Reset(member.type->children.size());
    return (node.kind == AvroKind::kRecord ? ReadFields(step, nested) : ReadItems(step, nested)) &&
           SetNested(nested.View(), member, tuple, field);
  }

  bool ReadScaledDecimal(const Member& member, TupleWriter& tuple, size_t field) {
    int64_t scale = 0;
    std::string_view unscaled;
    if (!TakeLong(scale) || !TakeString(unscaled)) return false;
    const std::optional<std::string> number = ConnectDecimalText(unscaled, scale);
    return number ? SetFromText(*number, member, tuple, field)
                  : Reject(member.label, "the decimal has more than 38 digits");
  }

  bool ReadFields(const AvroStep& step, TupleWriter& tuple) {
    return std::ranges::all_of(step.steps, [&](const AvroStep& inner) {
      return Read(inner, tuple, inner.member == nullptr ? 0 : inner.member->field);
    });
  }

  // A tuple must know its size before it is filled, and Avro gives no total. So the items are read
  // twice: once to count them, and once to decode them.
  bool ReadItems(const AvroStep& step, TupleWriter& items) {
    const bool is_map = step.node->kind == AvroKind::kMap;
    const std::string_view start = rest_;
    const int64_t values_before = values_left_;
    std::string_view key;
    size_t count = 0;
    if (!TakeItems([&] {
          count += is_map ? 2 : 1;
          return (!is_map || TakeString(key)) && Skip(*step.node->parts[0], 0);
        })) {
      return false;
    }
    rest_ = start;
    const int64_t values_after = std::exchange(values_left_, values_before);
    items.Reset(count);
    size_t next = 0;
    const bool is_read = TakeItems([&] {
      if (is_map && (!TakeString(key) || !SetFromText(key, step.member->members[0], items, next)))
        return false;
      next += is_map ? 2 : 1;
      return Read(step.steps[0], items, next - 1);
    });
    values_left_ = values_after;
    return is_read;
  }

  bool SetSimple(const avro::Node& node, const Member& member, TupleWriter& tuple, size_t field) {
    // A column that is declared with the underlying type gets the raw value, not the logical one.
    if (!node.logical || member.type == nullptr || member.type->kind == node.plain.kind ||
        (node.is_connect_type && member.type->kind != node.logical->kind))
      return SetFromSimple(value_.View(), 0, node.plain, member, tuple, field);
    if (node.logical->kind == TypeKind::kTimestamp) {
      value_.SetInt(0, TimestampFromCount(value_.View().Int(0), node.unit).value_or(kNever));
    } else if (node.logical->kind == TypeKind::kDecimal) {
      const std::optional<Int128> unscaled = FromBigEndian(value_.View().Text(0));
      if (!unscaled) return Reject(member.label, "the decimal has more than 38 digits");
      value_.SetUnscaled(0, *unscaled);
    }
    return SetFromSimple(value_.View(), 0, *node.logical, member, tuple, field);
  }

  avro::WriterSchemas& schemas_;
  std::map<int32_t, Resolved> resolved_;
  /// The plan for the next record, or the reason why it has none.
  const AvroStep* plan_ = nullptr;
  std::string schema_error_;

  std::string_view rest_;
  int64_t values_left_ = 0;
  TupleWriter value_;
};

}  // namespace

Result<std::unique_ptr<Decoder>> MakeAvroDecoder(const DecodeOptions& options,
                                                 avro::WriterSchemas& schemas) {
  if (options.debezium) {
    return MakeDebeziumDecoder(options, [&schemas](const DecodeOptions& envelope) {
      return MakeAvroDecoder(envelope, schemas);
    });
  }
  auto decoder = std::make_unique<AvroDecoder>(options, schemas);
  TRY(decoder->FindMembers());
  return decoder;
}

}  // namespace tailrace
