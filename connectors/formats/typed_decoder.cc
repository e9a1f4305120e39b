#include "connectors/formats/typed_decoder.h"

#include <algorithm>

namespace tailrace {
namespace {

// Maps one stored value to the member that it fills.
struct TypedStep {
  const Type* stored;
  size_t stored_field;
  const Member* member;
  std::vector<TypedStep> steps;
};

const Field* FindStoredField(const Schema& stored, const std::string& key) {
  auto found = std::ranges::find(stored, key, &Field::name);
  if (found == stored.end()) {
    found = std::ranges::find(stored, LooseName(key),
                              [](const Field& field) { return LooseName(field.name); });
  }
  return found == stored.end() ? nullptr : &*found;
}

TypedStep TypedStepFor(const Type& stored, size_t stored_field, const Member& member) {
  TypedStep step{&stored, stored_field, &member};
  const bool picks = stored.kind == TypeKind::kList && member.PicksElements();
  if (!picks && stored.kind != (member.type == nullptr ? TypeKind::kStruct : member.type->kind))
    return step;
  for (const Member& inner : member.members) {
    if (const std::optional<int64_t> index = picks ? ParseInteger(inner.key) : std::nullopt) {
      step.steps.push_back(TypedStepFor(stored.TypeAt(0), *index, inner));
    } else if (const Field* found = FindStoredField(stored.children, inner.key)) {
      step.steps.push_back(TypedStepFor(found->type, found - stored.children.data(), inner));
    }
  }
  return step;
}

void NameAsMembers(Schema& fields, const Member& parent) {
  for (const Member& member : parent.members) {
    const Field* found = FindStoredField(fields, member.key);
    if (found == nullptr || (found->name != member.key && parent.Find(found->name) != nullptr))
      continue;
    Field& field = fields[found - fields.data()];
    field.name = member.key;
    NameAsMembers(field.type.children, member);
  }
}

class TypedDecoder : public Decoder {
 public:
  TypedDecoder(const DecodeOptions& options, const Schema& stored)
      : Decoder(options.columns), stored_(Type::Struct(stored)) {}

  Status Prepare() {
    TRY(FindMembers());
    plan_ = TypedStepFor(stored_, 0, root_);
    return {};
  }

 private:
  bool Decode(std::string_view record) override {
    return CopyFields(TupleView(record), plan_, row_);
  }

  bool CopyFields(TupleView from, const TypedStep& step, TupleWriter& to) {
    return std::ranges::all_of(step.steps, [&](const TypedStep& inner) {
      if (inner.stored_field >= from.Count() ||
          (inner.member->is_fallback && !to.View().IsNull(inner.member->field)))
        return true;
      return Copy(from, inner.stored_field, inner, to, inner.member->field);
    });
  }

  bool Copy(TupleView from, size_t from_field, const TypedStep& step, TupleWriter& to,
            size_t field) {
    if (from.IsNull(from_field)) return true;
    const Member& member = *step.member;
    const Type& stored = *step.stored;
    if (!stored.IsNested()) return SetFromSimple(from, from_field, stored, member, to, field);
    const TupleView parts = from.Nested(from_field);
    if (member.type == nullptr && (stored.kind == TypeKind::kStruct || !step.steps.empty()))
      return CopyFields(parts, step, to);
    if (member.type != nullptr && member.type->kind == TypeKind::kString)
      return SetFromSimple(from, from_field, stored, member, to, field);
    if (member.type == nullptr || member.type->kind != stored.kind)
      return Reject(member.label, fmt::format("it is a {}", ToString(stored)));
    TupleWriter nested;
    if (stored.kind == TypeKind::kStruct) {
      nested.Reset(member.type->children.size());
      if (!CopyFields(parts, step, nested)) return false;
    } else {
      nested.Reset(parts.Count());
      for (size_t i = 0; i < parts.Count(); ++i) {
        if (!Copy(parts, i, step.steps[i % step.steps.size()], nested, i)) return false;
      }
    }
    return SetNested(nested.View(), member, to, field);
  }

  Type stored_;
  TypedStep plan_{};
};

class TupleSchema : public WriterSchema {
 public:
  explicit TupleSchema(Schema stored) : stored_(std::move(stored)) {}

  Schema Fields(const Member& root) const override {
    Schema fields = stored_;
    NameAsMembers(fields, root);
    return fields;
  }

  Result<std::unique_ptr<Decoder>> NewDecoder(const DecodeOptions& options) const override {
    auto decoder = std::make_unique<TypedDecoder>(options, stored_);
    TRY(decoder->Prepare());
    return decoder;
  }

 private:
  Schema stored_;
};

}  // namespace

std::shared_ptr<const WriterSchema> SchemaOfTuples(Schema stored) {
  return std::make_shared<TupleSchema>(std::move(stored));
}

}  // namespace tailrace
