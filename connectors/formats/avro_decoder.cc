#include "connectors/formats/avro_decoder.h"

#include <algorithm>

#include "common/base/limits.h"
#include "connectors/formats/avro_fields.h"
#include "connectors/formats/avro_input.h"
#include "connectors/formats/connect_types.h"
#include "connectors/formats/scratch_tuples.h"

namespace tailrace::avro {
namespace {

// Maps one value of the writer's schema to the member that it fills. A value without a member is
// skipped.
struct DecodeStep {
  const Node* node = nullptr;
  const Member* member = nullptr;
  /// One for each of the node's parts, or for each element that a path picks. None if the member
  /// has another shape. A record has more, for the reader's defaults.
  std::vector<DecodeStep> steps;
  /// What to read in place of the record's bytes.
  std::optional<std::string> default_value;
};

DecodeStep StepFor(const Node& node, const Node* reader, const Member* member);

void AddFieldSteps(const Node& record, const Node* reader, const Member& parent, DecodeStep& step) {
  for (size_t i = 0; i < record.parts.size(); ++i) {
    const std::optional<size_t> known = FieldOfReader(record, i, reader);
    step.steps.push_back(StepFor(*record.parts[i], known ? reader->parts[*known] : nullptr,
                                 MemberOfField(record, i, reader, parent)));
  }
  for (size_t i = 0; reader != nullptr && i < reader->parts.size(); ++i) {
    const Member* member = MemberOfField(*reader, i, nullptr, parent);
    if (member == nullptr || std::ranges::contains(step.steps, member, &DecodeStep::member))
      continue;
    std::optional<std::string> value = DefaultOf(*reader, i);
    if (!value) continue;
    step.steps.push_back(StepFor(*reader->parts[i], nullptr, member));
    step.steps.back().default_value = std::move(value);
  }
}

DecodeStep StepFor(const Node& node, const Node* reader, const Member* member) {
  DecodeStep step{&node, member};
  if (member == nullptr) return step;
  reader = BranchLike(reader, node);
  const TypeKind kind = member->type == nullptr ? TypeKind::kStruct : member->type->kind;
  const auto add_items = [&](const Member& items) {
    step.steps.push_back(
        StepFor(*node.parts[0], reader == nullptr ? nullptr : reader->parts[0], &items));
  };
  if (node.kind == Node::Kind::kUnion) {
    for (const Node* branch : node.parts) step.steps.push_back(StepFor(*branch, reader, member));
  } else if (node.kind == Node::Kind::kRecord && kind == TypeKind::kStruct) {
    AddFieldSteps(node, reader, *member, step);
  } else if ((node.kind == Node::Kind::kArray && kind == TypeKind::kList) ||
             (node.kind == Node::Kind::kMap && kind == TypeKind::kMap)) {
    add_items(member->members.back());
  } else if (node.kind == Node::Kind::kArray && member->PicksElements()) {
    std::ranges::for_each(member->members, add_items);
  }
  return step;
}

class ValueDecoder : public Decoder {
 public:
  explicit ValueDecoder(const DecodeOptions& options) : Decoder(options.columns) {}

  Status Prepare(const Node& writer, const Node* reader) {
    TRY(FindMembers());
    plan_ = StepFor(writer, reader, &root_);
    return {};
  }

 private:
  bool Decode(std::string_view record) override {
    input_ = ValueInput(record);
    rejection_.reason.clear();
    if (Read(plan_, row_, 0) && input_.Rest().empty()) return true;
    if (!rejection_.reason.empty()) return false;
    return Reject("", input_.IsTooDeep()
                          ? fmt::format("the record nests more than {} levels deep", kDeepestValue)
                          : "the record's bytes do not fit its Avro schema");
  }

  // These return false without a rejection if the bytes do not fit the schema.
  bool Read(const DecodeStep& step, TupleWriter& tuple, size_t field) {
    const Node& node = *step.node;
    if (step.member == nullptr || node.kind == Node::Kind::kNull) return input_.Skip(node);
    const Member& member = *step.member;
    if (node.kind == Node::Kind::kUnion) {
      size_t branch = 0;
      return input_.TakeIndex(node.parts.size(), branch) && Read(step.steps[branch], tuple, field);
    }
    if (node.kind < Node::Kind::kArray)
      return input_.TakeSimple(node, value_) && SetSimple(node, member, tuple, field);
    if (member.type == nullptr && node.kind == Node::Kind::kRecord) return ReadFields(step, tuple);
    if (member.type == nullptr && !step.steps.empty()) return ReadPicked(step, tuple);
    if (member.type == nullptr || !member.type->IsNested()) return ReadAsText(step, tuple, field);
    const bool is_struct =
        node.kind == Node::Kind::kRecord && member.type->kind == TypeKind::kStruct;
    if (!is_struct && step.steps.empty()) return RejectKind(member);
    const ScratchTuples::Lease lease(scratch_);
    TupleWriter& nested = *lease;
    if (is_struct) nested.Reset(member.type->children.size());
    return (is_struct ? ReadFields(step, nested) : ReadItems(step, nested)) &&
           SetNested(nested.View(), member, tuple, field);
  }

  bool RejectKind(const Member& member) {
    return Reject(member.label,
                  "the writer's schema has another kind of value there (an array needs a list, a "
                  "map a map, and a record a struct)");
  }

  bool ReadAsText(const DecodeStep& step, TupleWriter& tuple, size_t field) {
    const Member& member = *step.member;
    if (member.type == nullptr) return RejectKind(member);
    if (step.node->is_connect_type) return ReadScaledDecimal(member, tuple, field);
    if (member.type->kind != TypeKind::kString) return RejectKind(member);
    ByteBuffer json;
    return input_.TakeAsJson(*step.node, json) && SetFromText(json.View(), member, tuple, field);
  }

  bool ReadScaledDecimal(const Member& member, TupleWriter& tuple, size_t field) {
    int64_t scale = 0;
    std::string_view unscaled;
    if (!input_.TakeLong(scale) || !input_.TakeString(unscaled)) return false;
    const std::optional<std::string> number = ConnectDecimalText(unscaled, scale);
    return number ? SetFromText(*number, member, tuple, field)
                  : Reject(member.label, "the decimal has more than 38 digits");
  }

  bool ReadFields(const DecodeStep& step, TupleWriter& tuple) {
    return std::ranges::all_of(step.steps, [&](const DecodeStep& inner) {
      const size_t field = inner.member == nullptr ? 0 : inner.member->field;
      if (!inner.default_value) return Read(inner, tuple, field);
      const ValueInput record = std::exchange(input_, ValueInput(*inner.default_value));
      const bool is_read = Read(inner, tuple, field);
      input_ = record;
      return is_read;
    });
  }

  bool ReadPicked(const DecodeStep& step, TupleWriter& tuple) {
    size_t index = 0;
    return input_.TakeItems([&] {
      const auto picked = std::ranges::find(step.steps, step.member->Find(std::to_string(index++)),
                                            &DecodeStep::member);
      return picked == step.steps.end() ? input_.Skip(*step.node->parts[0])
                                        : Read(*picked, tuple, picked->member->field);
    });
  }

  // A tuple must know its size before it is filled, and Avro gives no total. So the items are read
  // twice: once to count them, and once to decode them.
  bool ReadItems(const DecodeStep& step, TupleWriter& items) {
    const bool is_map = step.node->kind == Node::Kind::kMap;
    const ValueInput start = input_;
    std::string_view key;
    size_t count = 0;
    if (!input_.TakeItems([&] {
          count += is_map ? 2 : 1;
          return (!is_map || input_.TakeString(key)) && input_.Skip(*step.node->parts[0]);
        })) {
      return false;
    }
    const ValueInput end = std::exchange(input_, start);
    items.Reset(count);
    size_t next = 0;
    const bool is_read = input_.TakeItems([&] {
      if (is_map &&
          (!input_.TakeString(key) || !SetFromText(key, step.member->members[0], items, next)))
        return false;
      next += is_map ? 2 : 1;
      return Read(step.steps[0], items, next - 1);
    });
    input_ = end;
    return is_read;
  }

  bool SetSimple(const Node& node, const Member& member, TupleWriter& tuple, size_t field) {
    // A column that is declared with the underlying type gets the raw value, not the logical one.
    if (!node.logical || member.type == nullptr || member.type->kind == node.plain.kind ||
        node.kind == Node::Kind::kString ||
        (node.is_connect_type && member.type->kind != node.logical->kind))
      return SetFromSimple(value_.View(), 0, node.plain, member, tuple, field);
    if (node.logical->kind == TypeKind::kTimestamp)
      value_.SetInt(0, TimestampFromCount(value_.View().Int(0), node.unit).value_or(kNever));
    if (node.logical->kind != TypeKind::kDecimal)
      return SetFromSimple(value_.View(), 0, *node.logical, member, tuple, field);
    // Through its text, since the schema's precision may be untrue.
    const std::optional<std::string> number =
        ConnectDecimalText(value_.View().Text(0), node.logical->scale);
    if (!number) return Reject(member.label, "the decimal has more than 38 digits");
    return member.type->IsNested() ? RejectKind(member)
                                   : SetFromText(*number, member, tuple, field);
  }

  DecodeStep plan_;
  ValueInput input_;
  TupleWriter value_;
  ScratchTuples scratch_;
};

class ResolvedSchema : public WriterSchema {
 public:
  ResolvedSchema(std::shared_ptr<const Definition> writer, std::shared_ptr<const Definition> reader)
      : writer_(std::move(writer)), reader_(std::move(reader)) {}

  Schema Fields(const Member& root) const override {
    Schema fields = FieldsOf(writer_->Root(), ReaderRoot(), root);
    if (!reader_) return fields;
    // Those that only the reader has get their defaults.
    for (Field& field : FieldsOf(reader_->Root(), nullptr, root)) {
      if (!std::ranges::contains(fields, field.name, &Field::name))
        fields.push_back(std::move(field));
    }
    return fields;
  }

  Result<std::unique_ptr<Decoder>> NewDecoder(const DecodeOptions& options) const override {
    auto decoder = std::make_unique<ValueDecoder>(options);
    TRY(decoder->Prepare(writer_->Root(), ReaderRoot()));
    return decoder;
  }

 private:
  const Node* ReaderRoot() const { return reader_ ? &reader_->Root() : nullptr; }

  std::shared_ptr<const Definition> writer_;
  std::shared_ptr<const Definition> reader_;
};

}  // namespace

std::shared_ptr<const WriterSchema> WriterSchemaOf(std::shared_ptr<const Definition> writer,
                                                   std::shared_ptr<const Definition> reader) {
  return std::make_shared<ResolvedSchema>(std::move(writer), std::move(reader));
}

}  // namespace tailrace::avro
