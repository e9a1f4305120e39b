#include "connectors/formats/avro_encoder.h"

#include <algorithm>
#include <array>

#include "common/base/json.h"
#include "common/row/portable_name.h"
#include "common/row/row_json.h"
#include "connectors/formats/avro_bytes.h"
#include "connectors/formats/decimal_bytes.h"

namespace tailrace::avro {
namespace {

Json RecordTypeOf(const Schema& fields, const std::string& space, const std::string& name);

// Named types must differ, so each record's namespace is the path that leads to it.
Json NullableTypeOf(const Type& type, const std::string& space) {
  constexpr std::array kNames = {"boolean", "int",   "long",   "int",   "long",  "float",
                                 "double",  "bytes", "string", "bytes", "array", "map"};
  if (type.kind == TypeKind::kStruct)
    return Json::array({"null", RecordTypeOf(type.children, space, "Row")});
  Json written = {{"type", kNames.at(static_cast<size_t>(type.kind))}};
  if (type.kind == TypeKind::kDate) written["logicalType"] = "date";
  if (type.kind == TypeKind::kTimestamp) written["logicalType"] = "timestamp-micros";
  if (type.kind == TypeKind::kDecimal)
    written.update(
        {{"logicalType", "decimal"}, {"precision", type.precision}, {"scale", type.scale}});
  if (type.IsNested()) {
    written[type.kind == TypeKind::kList ? "items" : "values"] =
        NullableTypeOf(type.children.back().type, space);
  }
  return Json::array({"null", written.size() == 1 ? written["type"] : written});
}

Json RecordTypeOf(const Schema& fields, const std::string& space, const std::string& name) {
  Json written = Json::array();
  for (const Field& field : fields) {
    const std::string inner = space.empty() ? field.name : space + "." + field.name;
    written.push_back(
        {{"name", field.name}, {"type", NullableTypeOf(field.type, inner)}, {"default", nullptr}});
  }
  return {{"type", "record"}, {"name", name}, {"namespace", space}, {"fields", written}};
}

// How one value of a row is written.
struct EncodeStep {
  std::string label;
  Type type;
  const Node* node = nullptr;
  /// Set in a union: the branches for a value and for null.
  std::optional<int64_t> branch;
  std::optional<int64_t> null_branch;
  /// Of a record's field: where it is in the tuple, or else its default.
  std::optional<size_t> field;
  std::string default_value;
  std::vector<EncodeStep> steps;
};

bool TakesSimple(const Node& node, const Type& type) {
  using Kind = Node::Kind;
  const bool is_logical = node.logical && node.logical->kind == type.kind;
  switch (type.kind) {
    case TypeKind::kBool:
      return node.kind == Kind::kBoolean;
    case TypeKind::kInt32:
    case TypeKind::kInt64:
      return node.kind == Kind::kInt || node.kind == Kind::kLong;
    case TypeKind::kFloat:
      return node.kind == Kind::kFloat || node.kind == Kind::kDouble;
    case TypeKind::kDouble:
      return node.kind == Kind::kDouble;
    case TypeKind::kString:
      return node.kind == Kind::kString || node.kind == Kind::kEnum;
    case TypeKind::kBinary:
      return node.kind == Kind::kBytes || node.kind == Kind::kFixed;
    default:
      return node.kind == Kind::kString || (is_logical && node.kind < Kind::kArray);
  }
}

Result<EncodeStep> EncodeStepFor(const Type& type, const Node& node, const std::string& label);

Status AddFields(const Node& record, EncodeStep& step) {
  const Schema& columns = step.type.children;
  const std::string prefix = step.label.empty() ? "" : step.label + ".";
  for (size_t i = 0; i < record.parts.size(); ++i) {
    const std::string& name = record.names[i][0];
    if (const Result<size_t> field = FindColumn(columns, name)) {
      step.steps.push_back(
          TRY(EncodeStepFor(columns[*field].type, *record.parts[i], prefix + name)));
      step.steps.back().field = *field;
    } else if (std::optional<std::string> value = DefaultOf(record, i)) {
      step.steps.push_back({.default_value = *std::move(value)});
    } else {
      return Invalid("its field '{}{}' has neither a column nor a default. Add the column", prefix,
                     name);
    }
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    if (std::ranges::contains(step.steps, std::optional(i), &EncodeStep::field)) continue;
    return Invalid("it has no field '{}{}'. Leave that out of `kafka.columns`", prefix,
                   columns[i].name);
  }
  return {};
}

// The first branch that takes the type.
Result<EncodeStep> EncodeStepForUnion(const Type& type, const Node& node,
                                      const std::string& label) {
  Result<EncodeStep> step = Invalid("its field '{}' is an empty union", label);
  const auto null = std::ranges::find(node.parts, Node::Kind::kNull, &Node::kind);
  for (auto part = node.parts.begin(); part != node.parts.end() && !step; ++part) {
    if (part == null) continue;
    step = EncodeStepFor(type, **part, label);
    if (step) step->branch = part - node.parts.begin();
  }
  if (step && null != node.parts.end()) step->null_branch = null - node.parts.begin();
  return step;
}

Result<EncodeStep> EncodeStepFor(const Type& type, const Node& node, const std::string& label) {
  if (node.kind == Node::Kind::kUnion) return EncodeStepForUnion(type, node, label);
  EncodeStep step{label, type, &node};
  if (type.kind == TypeKind::kStruct && node.kind == Node::Kind::kRecord) {
    TRY(AddFields(node, step));
  } else if ((type.kind == TypeKind::kList && node.kind == Node::Kind::kArray) ||
             (type.kind == TypeKind::kMap && node.kind == Node::Kind::kMap)) {
    step.steps.push_back(TRY(EncodeStepFor(type.children.back().type, *node.parts[0], label)));
  } else if (!TakesSimple(node, type)) {
    return Invalid("its field '{}' cannot hold a {}. Cast the column with `select`", label,
                   ToString(type));
  }
  return step;
}

class ValueEncoder : public RecordEncoder {
 public:
  ValueEncoder(std::shared_ptr<const Definition> schema, EncodeStep plan, bool is_record)
      : schema_(std::move(schema)), plan_(std::move(plan)), is_record_(is_record) {}

  std::optional<Rejection> Append(TupleView row, ByteBuffer& out) const override {
    return is_record_ ? AppendFields(row, plan_, out) : AppendValue(row, 0, plan_, out);
  }

 private:
  using Outcome = std::optional<Rejection>;

  static Outcome AppendFields(TupleView tuple, const EncodeStep& step, ByteBuffer& out) {
    for (const EncodeStep& inner : step.steps) {
      if (!inner.field) {
        out.Append(inner.default_value);
      } else if (Outcome refused = AppendValue(tuple, *inner.field, inner, out)) {
        return refused;
      }
    }
    return std::nullopt;
  }

  static Outcome AppendItems(TupleView items, const EncodeStep& step, ByteBuffer& out) {
    const bool is_map = step.type.kind == TypeKind::kMap;
    if (items.Count() > 0) AppendLong(static_cast<int64_t>(items.Count()) / (is_map ? 2 : 1), out);
    for (size_t i = 0; i < items.Count(); ++i) {
      if (is_map) AppendAsText(items, i++, step.type.TypeAt(0), out);
      if (Outcome refused = AppendValue(items, i, step.steps[0], out)) return refused;
    }
    AppendLong(0, out);
    return std::nullopt;
  }

  static void AppendAsText(TupleView tuple, size_t field, const Type& type, ByteBuffer& out) {
    if (type.kind == TypeKind::kString) return AppendString(tuple.Text(field), out);
    ByteBuffer text;
    AppendPlainValue(tuple, field, type, text);
    AppendString(text.View(), out);
  }

  static Outcome AppendValue(TupleView tuple, size_t field, const EncodeStep& step,
                             ByteBuffer& out) {
    if (tuple.IsNull(field)) {
      if (!step.null_branch) return Rejection{step.label, "it is null, which its schema forbids"};
      AppendLong(*step.null_branch, out);
      return std::nullopt;
    }
    if (step.branch) AppendLong(*step.branch, out);
    const Node& node = *step.node;
    switch (node.kind) {
      case Node::Kind::kRecord:
        return AppendFields(tuple.Nested(field), step, out);
      case Node::Kind::kArray:
      case Node::Kind::kMap:
        return AppendItems(tuple.Nested(field), step, out);
      case Node::Kind::kInt:
      case Node::Kind::kLong:
        return AppendInteger(tuple.Int(field), step, out);
      case Node::Kind::kBytes:
      case Node::Kind::kFixed:
        return AppendBytes(tuple, field, step, out);
      case Node::Kind::kEnum:
        return AppendSymbol(tuple.Text(field), step, out);
      case Node::Kind::kBoolean:
        out.Append(static_cast<char>(tuple.Int(field) != 0));
        break;
      case Node::Kind::kFloat:
        out.AppendRaw(static_cast<float>(tuple.Real(field)));
        break;
      case Node::Kind::kDouble:
        out.AppendRaw(tuple.Real(field));
        break;
      default:
        AppendAsText(tuple, field, step.type, out);
    }
    return std::nullopt;
  }

  static Outcome AppendInteger(int64_t value, const EncodeStep& step, ByteBuffer& out) {
    constexpr int64_t kThousand = 1000;
    const bool is_time = step.type.kind == TypeKind::kTimestamp;
    if (is_time && step.node->unit == EpochUnit::kMillis) value = FloorDivide(value, kThousand);
    if ((is_time && step.node->unit == EpochUnit::kNanos &&
         __builtin_mul_overflow(value, kThousand, &value)) ||
        (step.node->kind == Node::Kind::kInt && !std::in_range<int32_t>(value)))
      return Rejection{step.label, "it is out of the range of its schema's type"};
    AppendLong(value, out);
    return std::nullopt;
  }

  static Outcome AppendSymbol(std::string_view text, const EncodeStep& step, ByteBuffer& out) {
    const auto& symbols = step.node->names;
    const auto found =
        std::ranges::find_if(symbols, [&](const auto& one) { return one[0] == text; });
    if (found == symbols.end()) return Rejection{step.label, "it is none of its enum's symbols"};
    AppendLong(found - symbols.begin(), out);
    return std::nullopt;
  }

  static Outcome AppendBytes(TupleView tuple, size_t field, const EncodeStep& step,
                             ByteBuffer& out) {
    const Node& node = *step.node;
    std::string_view bytes = tuple.Text(field);
    std::string digits;
    if (step.type.kind == TypeKind::kDecimal) {
      const Type wanted = node.logical.value_or(step.type);
      std::optional<Int128> unscaled = tuple.Unscaled(field);
      if (wanted != step.type) {
        unscaled =
            ParseDecimal(FormatDecimal(*unscaled, step.type.scale), wanted.precision, wanted.scale);
      }
      if (!unscaled)
        return Rejection{step.label, "it does not fit its schema's " + ToString(wanted)};
      digits = ToBigEndian(*unscaled);
      if (node.kind == Node::Kind::kFixed && digits.size() < node.size)
        digits.insert(0, node.size - digits.size(), *unscaled < 0 ? '\xFF' : '\0');
      bytes = digits;
    }
    if (node.kind == Node::Kind::kFixed && bytes.size() != node.size)
      return Rejection{step.label, fmt::format("its schema wants exactly {} bytes", node.size)};
    node.kind == Node::Kind::kFixed ? out.Append(bytes) : AppendString(bytes, out);
    return std::nullopt;
  }

  std::shared_ptr<const Definition> schema_;
  EncodeStep plan_;
  bool is_record_;
};

}  // namespace

std::string SchemaTextOf(const Schema& schema, const std::string& name) {
  const std::string full = name.empty() ? "tailrace.Row" : name;
  const size_t last = full.rfind('.') + 1;
  return RecordTypeOf(WithPortableNames(schema), full.substr(0, last == 0 ? 0 : last - 1),
                      full.substr(last))
      .dump();
}

Result<std::unique_ptr<RecordEncoder>> MakeEncoder(const Schema& columns,
                                                   std::shared_ptr<const Definition> schema) {
  const Schema named = WithPortableNames(columns);
  const bool is_record = schema->Root().kind == Node::Kind::kRecord;
  if (!is_record && named.size() != 1)
    return Invalid("it is no record, and so holds only one column. Choose one");
  EncodeStep plan = TRY(is_record ? EncodeStepFor(Type::Struct(named), schema->Root(), "")
                                  : EncodeStepFor(named[0].type, schema->Root(), named[0].name));
  return std::make_unique<ValueEncoder>(std::move(schema), std::move(plan), is_record);
}

}  // namespace tailrace::avro
