#include <array>
#include <ranges>
#include <regex>

#include "common/base/faults.h"
#include "common/base/limits.h"
#include "config/parts.h"

namespace tailrace {
namespace {

Result<std::vector<ColumnOptions>> ParseLevel(const Node& schema, int depth, size_t& count);

Result<Type> ParseTypeAt(const Node& node) {
  return At(node.Location(), ParseType(TRY(node.Text())));
}

// Describes the type that a column's `from` requires. Empty if the column has such a type.
std::string_view TypeWantedBy(const ColumnOptions& column, bool has_path) {
  const Type& type = column.field.type;
  switch (column.from) {
    case RecordPart::kHeaders:
      if (has_path) return type.IsNested() ? "a simple type" : "";
      return type.kind == TypeKind::kMap && type.TypeAt(0).kind == TypeKind::kString &&
                     !type.TypeAt(1).IsNested()
                 ? ""
                 : "map<string,string> or map<string,binary>, or a `path` that names one header";
    case RecordPart::kTimestamp:
      return type.kind == TypeKind::kTimestamp ? "" : "the type timestamp";
    case RecordPart::kTopic:
      return type.kind == TypeKind::kString ? "" : "the type string";
    case RecordPart::kPartition:
      return type.kind == TypeKind::kInt32 || type.kind == TypeKind::kInt64 ? "" : "the type int32";
    case RecordPart::kOffset:
      return type.kind == TypeKind::kInt64 ? "" : "the type int64";
    case RecordPart::kRest:
      return type.kind == TypeKind::kString ? "" : "the type string";
    default:
      return type.IsNested() && !has_path ? "a simple type" : "";
  }
}

Status ParseFrom(const Node& from, const Node* path, int depth, ColumnOptions& column) {
  column.from = static_cast<RecordPart>(TRY(from.IndexAmong(
      {"key", "headers", "timestamp", "topic", "partition", "offset", "value", "rest", "change"})));
  if (depth > 0)
    return from.Wrong("only a whole column can have `from`. Move this field out of its struct");
  if (column.from == RecordPart::kChange) return {};
  column.is_in_key = path != nullptr && column.from == RecordPart::kKey;
  if (path != nullptr && !column.is_in_key) {
    if (column.from != RecordPart::kHeaders)
      return from.Wrong("this fills the column whole. Remove `path`");
    column.path = {TRY(path->Text())};
  }
  const std::string_view wanted = TypeWantedBy(column, path != nullptr);
  return wanted.empty() ? Status() : from.Wrong("this column needs {}", wanted);
}

Status ParseTimeSpelling(const Section& section, ColumnOptions& column) {
  const std::string type =
      column.field.type.kind == TypeKind::kStruct ? "" : ToString(column.field.type);
  const Node* unit = section.Find("unit");
  column.time.counts_days = unit != nullptr && unit->IndexAmong({"days"});
  if (column.time.counts_days && !type.contains("date"))
    return unit->Wrong("only a date counts days. Remove this, or give another unit");
  if (unit != nullptr && !column.time.counts_days) {
    constexpr std::array kUnits = {EpochUnit::kSeconds, EpochUnit::kMillis, EpochUnit::kMicros,
                                   EpochUnit::kNanos};
    column.has_unit = true;
    column.time.unit = kUnits.at(TRY(unit->IndexAmong({"s", "ms", "us", "ns", "days"})));
    if (!type.contains("timestamp"))
      return unit->Wrong("only a timestamp has a unit. Remove it, or move it to one");
  }
  if (const Node* order = section.Find("date_order")) {
    column.time.order =
        TRY(order->IndexAmong({"dmy", "mdy"})) == 0 ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
    if (!type.contains("timestamp") && !type.contains("date"))
      return order->Wrong("only a date or a timestamp has this. Remove it, or move it to one");
  }
  return {};
}

Status ParseLongForm(const Node& node, int depth, size_t& count, ColumnOptions& column) {
  const Section section =
      TRY(node.AsSection({"type", "fields", "path", "from", "unit", "date_order", "required"}));
  // These have only one type.
  const Node* from = section.Find("from");
  const bool is_text =
      section.Find("type") == nullptr && from != nullptr && from->IndexAmong({"topic", "rest"});
  const Node type = TRY(is_text ? Node::Parse("string", "type") : section.Require("type"));
  if (type.IndexAmong({"struct"})) {
    column.members = TRY(ParseLevel(TRY(section.Require("fields")), depth + 1, count));
    column.field.type.kind = TypeKind::kStruct;
    for (const ColumnOptions& member : column.members)
      column.field.type.children.push_back(member.field);
  } else if (const Node* fields = section.Find("fields")) {
    return fields->Wrong("only `type: struct` has fields");
  } else {
    column.field.type = TRY(ParseTypeAt(type));
  }
  const Node* path = section.Find("path");
  if (path != nullptr) column.path = TRY(ParseFieldPath(*path));
  if (from != nullptr) TRY(ParseFrom(*from, path, depth, column));
  TRY(ParseTimeSpelling(section, column));
  return section.Optional("required", &Node::Bool, column.required);
}

// YAML's aliases can make a struct hold itself, or a few lines stand for millions of fields.
Result<std::vector<ColumnOptions>> ParseLevel(const Node& schema, int depth, size_t& count) {
  if (depth > kDeepestType)
    return schema.Wrong("structs may nest {} levels deep at most", kDeepestType);
  std::vector<ColumnOptions> columns;
  Faults faults;
  for (const auto& [name, node] : TRY(schema.MapEntries())) {
    if (++count > kMostColumns)
      return node.Wrong(
          "a schema has {} columns and fields at most. Declare only those that are used",
          kMostColumns);
    ColumnOptions& column = columns.emplace_back(Field{name}, std::vector{name});
    const Status parsed =
        node.IsMap()
            ? ParseLongForm(node, depth, count, column)
            : ParseTypeAt(node).transform([&](Type type) { column.field.type = std::move(type); });
    // Aliases could repeat a fault within a struct without end.
    if (!faults.Add(parsed) && (depth > 0 || count > kMostColumns)) break;
  }
  TRY(faults.Outcome());
  if (columns.empty()) return schema.Wrong("there are no columns. Add some, as in `name: string`");
  return columns;
}

}  // namespace

Result<std::vector<ColumnOptions>> ParseColumns(const Node& schema) {
  size_t count = 0;
  return ParseLevel(schema, 0, count);
}

std::vector<ColumnOptions> RawColumns(bool is_from_kafka) {
  if (!is_from_kafka) return {{{"value"}, {"value"}, RecordPart::kBytes}};
  const Type bytes{TypeKind::kBinary};
  return {{{"key", bytes}, {"key"}, RecordPart::kKey},
          {{"value", bytes}, {"value"}, RecordPart::kBytes},
          {{"headers", Type::Map({}, bytes)}, {"headers"}, RecordPart::kHeaders},
          {{"timestamp", {TypeKind::kTimestamp}}, {"timestamp"}, RecordPart::kTimestamp},
          {{"topic"}, {"topic"}, RecordPart::kTopic},
          {{"partition", {TypeKind::kInt32}}, {"partition"}, RecordPart::kPartition},
          {{"offset", {TypeKind::kInt64}}, {"offset"}, RecordPart::kOffset}};
}

Result<std::vector<std::string>> ParseFieldPath(const Node& node) {
  static const std::regex kElement(R"(\[(\d{1,9})\](?=[.[]|$))");
  auto names = std::views::split(std::regex_replace(TRY(node.Text()), kElement, ".$1"), '.') |
               std::ranges::to<std::vector<std::string>>();
  if (names.empty()) return node.Wrong("the path is empty. Name a field, as in meta.seen");
  if (std::ssize(names) > kDeepestType)
    return node.Wrong("a path has {} names at most", kDeepestType);
  return names;
}

}  // namespace tailrace
