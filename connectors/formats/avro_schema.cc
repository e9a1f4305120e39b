#include "connectors/formats/avro_schema.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "common/base/json.h"
#include "connectors/formats/avro_bytes.h"
#include "connectors/formats/connect_types.h"

namespace tailrace::avro {
namespace {

// In the order of Node::Kind.
constexpr auto kTypeWords =
    std::to_array<std::string_view>({"null", "boolean", "int", "long", "float", "double", "bytes",
                                     "string", "fixed", "enum", "array", "map", "record"});
constexpr std::array kPlainKinds = {
    TypeKind::kBool,   TypeKind::kBool,   TypeKind::kInt32,  TypeKind::kInt64,  TypeKind::kFloat,
    TypeKind::kDouble, TypeKind::kBinary, TypeKind::kString, TypeKind::kBinary, TypeKind::kString};

constexpr int kMostDigits = 38;

// Avro's specification says to ignore a logical type that is unknown or invalid.
void ReadLogicalType(const Json& schema, Node& node) {
  const std::string logical = schema.value("logicalType", "");
  if (logical == "date" && node.kind == Node::Kind::kInt) node.logical = {TypeKind::kDate};
  if (logical.contains("timestamp-") && node.kind == Node::Kind::kLong) {
    node.logical = {TypeKind::kTimestamp};
    if (logical.ends_with("micros")) node.unit = EpochUnit::kMicros;
    if (logical.ends_with("nanos")) node.unit = EpochUnit::kNanos;
  }
  if (logical == "decimal" && node.plain.kind == TypeKind::kBinary) {
    const Json scale = schema.value("scale", Json(0U));
    const Json digits = schema.value("precision", Json());
    if (!scale.is_number_unsigned() || scale > kMostDigits) return;
    const bool has_digits = digits.is_number_unsigned() && digits >= std::max(scale, Json(1U));
    node.logical = {TypeKind::kDecimal,
                    has_digits && digits < kMostDigits ? digits.get<int>() : kMostDigits,
                    scale.get<int>()};
  }
}

void ReadConnectType(const Json& schema, Node& node) {
  const std::string name = schema.value("connect.name", "");
  const std::optional<EpochUnit> unit = UnitOfConnectTimestamp(name);
  if (IsConnectDate(name) && node.kind == Node::Kind::kInt) node.logical = {TypeKind::kDate};
  if (unit && node.kind == Node::Kind::kLong) {
    node.logical = {TypeKind::kTimestamp};
    node.unit = *unit;
  }
  if (name == kVariableScaleDecimal && node.kind == Node::Kind::kRecord)
    node.logical = {TypeKind::kDecimal};
  if (name == kConnectDecimal && node.kind == Node::Kind::kBytes)
    node.logical = DecimalOfConnect(schema.value("connect.parameters", Json()));
  if (name == kZonedTimestamp && node.kind == Node::Kind::kString)
    node.logical = {TypeKind::kTimestamp};
  node.is_connect_type = node.logical.has_value();
}

// A default for bytes is text whose code points are the bytes.
std::string BytesOfDefault(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto first = static_cast<uint8_t>(text[i]);
    bytes += static_cast<char>(first < 0x80 ? first : (first << 6) | (text[++i] & 0x3F));
  }
  return bytes;
}

bool AppendDefault(const Node& node, const Json& value, ByteBuffer& out, int& budget);

bool AppendDefaultParts(const Node& node, const Json& value, ByteBuffer& out, int& budget) {
  if (node.kind == Node::Kind::kArray ? !value.is_array() : !value.is_object()) return false;
  if (node.kind == Node::Kind::kRecord) {
    return std::ranges::all_of(std::views::iota(size_t{0}, node.parts.size()), [&](size_t i) {
      const std::string& name = node.names[i][0];
      return (value.contains(name) || !node.defaults[i].empty()) &&
             AppendDefault(*node.parts[i],
                           value.contains(name) ? value[name] : ParseJson(node.defaults[i]), out,
                           budget);
    });
  }
  if (!value.empty()) AppendLong(std::ssize(value), out);
  for (const auto& [key, item] : value.items()) {
    if (node.kind == Node::Kind::kMap) AppendString(key, out);
    if (!AppendDefault(*node.parts[0], item, out, budget)) return false;
  }
  AppendLong(0, out);
  return true;
}

bool AppendDefaultText(const Node& node, const std::string& text, ByteBuffer& out) {
  if (node.kind == Node::Kind::kEnum) {
    const auto symbol = std::ranges::find(node.names, std::vector{text});
    AppendLong(symbol - node.names.begin(), out);
    return symbol != node.names.end();
  }
  const std::string bytes = node.kind == Node::Kind::kString ? text : BytesOfDefault(text);
  node.kind == Node::Kind::kFixed ? out.Append(bytes) : AppendString(bytes, out);
  return node.kind != Node::Kind::kFixed || bytes.size() == node.size;
}

// Defaults of recursive types can stand for endless values, so each value takes from the budget.
bool AppendDefault(const Node& node, const Json& value, ByteBuffer& out, int& budget) {
  if (--budget < 0) return false;
  switch (node.kind) {
    case Node::Kind::kNull:
      return value.is_null();
    case Node::Kind::kBoolean:
      out.Append(static_cast<char>(value == true));
      return value.is_boolean();
    case Node::Kind::kInt:
    case Node::Kind::kLong:
      if (value.is_number_integer()) AppendLong(value.get<int64_t>(), out);
      return value.is_number_integer();
    case Node::Kind::kFloat:
      if (value.is_number()) out.AppendRaw(value.get<float>());
      return value.is_number();
    case Node::Kind::kDouble:
      if (value.is_number()) out.AppendRaw(value.get<double>());
      return value.is_number();
    case Node::Kind::kUnion:
      for (size_t branch = 0, start = out.Size(); branch < node.parts.size(); ++branch) {
        out.Truncate(start);
        AppendLong(static_cast<int64_t>(branch), out);
        if (AppendDefault(*node.parts[branch], value, out, budget)) return true;
      }
      return false;
    default:
      if (node.kind >= Node::Kind::kArray) return AppendDefaultParts(node, value, out, budget);
      return value.is_string() && AppendDefaultText(node, value, out);
  }
}

}  // namespace

std::optional<std::string> DefaultOf(const Node& record, size_t field) {
  int budget = 1000;
  ByteBuffer out;
  if (record.defaults[field].empty() ||
      !AppendDefault(*record.parts[field], ParseJson(record.defaults[field]), out, budget))
    return std::nullopt;
  return std::string(out.View());
}

class SchemaParser {
 public:
  explicit SchemaParser(Definition& schema) : schema_(schema) {}

  Status Add(const std::string& text) {
    schema_.root_ = TRY(Parse(ParseJson(text), ""));
    return {};
  }

 private:
  Result<const Node*> Parse(const Json& schema, const std::string& space) {
    if (schema.is_array()) {
      Node& node = schema_.nodes_.emplace_back(Node::Kind::kUnion);
      for (const Json& branch : schema) node.parts.push_back(TRY(Parse(branch, space)));
      return &node;
    }
    const Json& type = schema.is_object() ? schema.at("type") : schema;
    if (schema.is_object() && !type.is_string()) return Parse(type, space);
    const auto& word = type.get_ref<const std::string&>();
    const size_t kind = std::ranges::find(kTypeWords, word) - kTypeWords.begin();
    if (kind == kTypeWords.size() ||
        (!schema.is_object() && kind > static_cast<size_t>(Node::Kind::kString)))
      return FindNamed(word, space);
    Node& node = schema_.nodes_.emplace_back(static_cast<Node::Kind>(kind));
    if (kind < kPlainKinds.size()) node.plain.kind = kPlainKinds[kind];
    if (schema.is_object()) TRY(Fill(schema, space, node));
    return &node;
  }

  Status Fill(const Json& schema, std::string space, Node& node) {
    ReadLogicalType(schema, node);
    if (!node.logical) ReadConnectType(schema, node);
    if (node.kind == Node::Kind::kArray || node.kind == Node::Kind::kMap) {
      node.parts.push_back(
          TRY(Parse(schema.at(node.kind == Node::Kind::kMap ? "values" : "items"), space)));
      return {};
    }
    if (node.kind <= Node::Kind::kString) return {};
    std::string name = schema.at("name");
    if (const Json given = schema.value("namespace", Json()); given.is_string()) space = given;
    if (!name.contains('.') && !space.empty()) name = space + "." + name;
    space = name.contains('.') ? name.substr(0, name.rfind('.')) : "";
    named_[name] = &node;

    if (node.kind == Node::Kind::kFixed) {
      if (!schema.at("size").is_number_unsigned())
        return Invalid("the size of {} is no count", name);
      node.size = schema.at("size");
    } else if (node.kind == Node::Kind::kEnum) {
      for (const Json& symbol : schema.at("symbols"))
        node.names.push_back({symbol.get<std::string>()});
    } else {
      for (const Json& field : schema.at("fields")) {
        node.parts.push_back(TRY(Parse(field.at("type"), space)));
        std::vector<std::string>& names =
            node.names.emplace_back(field.value("aliases", std::vector<std::string>()));
        names.insert(names.begin(), field.at("name"));
        node.defaults.push_back(field.contains("default") ? field["default"].dump() : "");
      }
    }
    return {};
  }

  Result<const Node*> FindNamed(const std::string& name, const std::string& space) const {
    auto found = named_.find(space + "." + name);
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) return Invalid("it uses the unknown type '{}'", name);
    return found->second;
  }

  Definition& schema_;
  std::map<std::string, const Node*> named_;
};

Result<std::shared_ptr<const Definition>> Definition::Parse(const std::vector<std::string>& texts) {
  auto schema = std::make_shared<Definition>();
  SchemaParser parser(*schema);
  try {
    for (const std::string& text : texts) TRY(parser.Add(text));
  } catch (const Json::exception& error) {
    return Invalid("{}", error.what());
  }
  return schema;
}

}  // namespace tailrace::avro
