#include <array>
#include <ranges>

#include "config/parts.h"

namespace tailrace {
namespace {

// YAML's aliases can make a struct hold itself.
constexpr int kDeepestNesting = 32;

Result<std::vector<ColumnOptions>> ParseLevel(const Node& schema, int depth);

Result<Type> ParseTypeAt(const Node& node) { return At(node.Place(), ParseType(TRY(node.Text()))); }

Status ParseLongForm(const Node& node, int depth, ColumnOptions& column) {
  const Section section =
      TRY(node.AsSection({"type", "fields", "path", "from", "unit", "required"}));
  const Node type = TRY(section.Require("type"));
  if (TRY(type.Text()) == "struct") {
    column.members = TRY(ParseLevel(TRY(section.Require("fields")), depth + 1));
    column.field.type.kind = TypeKind::kStruct;
    for (const ColumnOptions& member : column.members)
      column.field.type.children.push_back(member.field);
  } else if (const Node* fields = section.Find("fields")) {
    return fields->Wrong("only `type: struct` has fields");
  } else {
    column.field.type = TRY(ParseTypeAt(type));
  }
  if (const Node* path = section.Find("path")) {
    column.path =
        std::views::split(TRY(path->Text()), '.') | std::ranges::to<std::vector<std::string>>();
    if (column.path.empty()) return path->Wrong("the path is empty. Name a field, as in meta.seen");
  }
  if (const Node* from = section.Find("from")) {
    TRY(from->IndexAmong({"key"}));
    if (depth > 0 || column.field.type.IsNested() || section.Find("path") != nullptr) {
      return from->Wrong("a record's key fills one column of a simple type, which has no `path`");
    }
    column.path.clear();
  }
  if (const Node* unit = section.Find("unit")) {
    constexpr std::array kUnits = {EpochUnit::kSeconds, EpochUnit::kMillis, EpochUnit::kMicros,
                                   EpochUnit::kNanos};
    column.unit = kUnits.at(TRY(unit->IndexAmong({"s", "ms", "us", "ns"})));
    if (column.field.type.kind == TypeKind::kStruct ||
        !ToString(column.field.type).contains("timestamp")) {
      return unit->Wrong("only a timestamp has a unit. Remove it, or move it to one");
    }
  }
  return section.Optional("required", &Node::Bool, column.required);
}

Result<std::vector<ColumnOptions>> ParseLevel(const Node& schema, int depth) {
  if (depth > kDeepestNesting)
    return schema.Wrong("structs may nest {} levels deep at most", kDeepestNesting);
  std::vector<ColumnOptions> columns;
  for (const auto& [name, node] : TRY(schema.MapEntries())) {
    ColumnOptions& column = columns.emplace_back(Field{name}, std::vector{name});
    if (node.IsMap()) {
      TRY(ParseLongForm(node, depth, column));
    } else {
      column.field.type = TRY(ParseTypeAt(node));
    }
  }
  if (columns.empty()) return schema.Wrong("there are no columns. Add some, as in `name: string`");
  return columns;
}

}  // namespace

Result<std::vector<ColumnOptions>> ParseColumns(const Node& schema) {
  return ParseLevel(schema, 0);
}

}  // namespace tailrace
