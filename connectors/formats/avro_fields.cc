#include "connectors/formats/avro_fields.h"

#include <algorithm>

#include "common/base/limits.h"
#include "connectors/formats/column_learner.h"

namespace tailrace::avro {
namespace {

bool HasField(const Node& record, const std::string& name) {
  return std::ranges::contains(record.names, name, [](const auto& names) { return names[0]; });
}

class TypeFinder {
 public:
  // Empty for a type without values, such as null.
  std::optional<Type> TypeOf(const Node& node, const Node* reader, const Member* member) {
    if (node.kind == Node::Kind::kNull) return std::nullopt;
    if (node.kind < Node::Kind::kArray) return node.logical.value_or(node.plain);
    // A named type may be used twice within each of many others.
    if (node.is_connect_type || std::ranges::contains(within_, &node) ||
        std::ssize(within_) > kDeepestType / 2 || visited_ > kMostColumns)
      return Type();
    visited_ += node.parts.size();
    within_.push_back(&node);
    std::optional<Type> type = TypeOfNested(node, BranchLike(reader, node), member);
    within_.pop_back();
    return type;
  }

 private:
  std::optional<Type> TypeOfNested(const Node& node, const Node* reader, const Member* member) {
    if (node.kind == Node::Kind::kRecord) return TypeOfRecord(node, reader, member);
    std::optional<Type> type;
    if (node.kind == Node::Kind::kUnion) {
      for (const Node* branch : node.parts) {
        if (std::optional<Type> one = TypeOf(*branch, reader, member))
          type = type ? JoinTypes(*std::move(type), *one) : std::move(one);
      }
      return type;
    }
    const bool has_items = member != nullptr && member->type != nullptr && !member->members.empty();
    type = TypeOf(*node.parts[0], reader == nullptr ? nullptr : reader->parts[0],
                  has_items ? &member->members.back() : nullptr);
    if (!type) return type;
    return node.kind == Node::Kind::kArray ? Type::List(*type) : Type::Map({}, *type);
  }

  std::optional<Type> TypeOfRecord(const Node& node, const Node* reader, const Member* member) {
    Schema fields;
    for (size_t i = 0; i < node.parts.size(); ++i) {
      const Member* inner = member == nullptr ? nullptr : MemberOfField(node, i, reader, *member);
      const std::optional<size_t> known = FieldOfReader(node, i, reader);
      const std::string& name = known ? reader->names[*known][0] : node.names[i][0];
      if (auto type = TypeOf(*node.parts[i], known ? reader->parts[*known] : nullptr, inner))
        fields.push_back({inner == nullptr ? name : inner->key, *std::move(type)});
    }
    return fields.empty() ? std::nullopt : std::optional(Type::Struct(std::move(fields)));
  }

  std::vector<const Node*> within_;
  size_t visited_ = 0;
};

}  // namespace

std::optional<size_t> FieldOfReader(const Node& record, size_t field, const Node* reader) {
  const std::string& name = record.names[field][0];
  std::optional<size_t> aliased;
  for (size_t i = 0; reader != nullptr && i < reader->names.size(); ++i) {
    const std::vector<std::string>& names = reader->names[i];
    if (names[0] == name) return i;
    if (std::ranges::contains(names, name) && !HasField(record, names[0])) aliased = i;
  }
  return aliased;
}

const Member* MemberOfField(const Node& record, size_t field, const Node* reader,
                            const Member& parent) {
  const std::vector<std::string>& names = record.names[field];
  if (const Member* member = parent.Find(names[0])) return member;
  if (const std::optional<size_t> known = FieldOfReader(record, field, reader)) {
    if (const Member* member = parent.Find(reader->names[*known][0])) return member;
  }
  for (const std::string& alias : names) {
    if (parent.Find(alias) != nullptr && !HasField(record, alias)) return parent.Find(alias);
  }
  return nullptr;
}

const Node* BranchLike(const Node* reader, const Node& writer) {
  if (reader == nullptr || reader->kind == writer.kind || writer.kind == Node::Kind::kUnion)
    return reader;
  if (reader->kind != Node::Kind::kUnion) return nullptr;
  const auto branch = std::ranges::find(reader->parts, writer.kind, &Node::kind);
  return branch == reader->parts.end() ? nullptr : *branch;
}

Schema FieldsOf(const Node& record, const Node* reader, const Member& root) {
  const Type type = TypeFinder().TypeOf(record, reader, &root).value_or(Type());
  return type.kind == TypeKind::kStruct ? type.children : Schema();
}

}  // namespace tailrace::avro
