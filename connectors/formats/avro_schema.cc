#include "connectors/formats/avro_schema.h"

#include <algorithm>
#include <array>

#include "common/base/json.h"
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
    // No column has this precision, so each value is checked against the column's own.
    constexpr int kAnyPrecision = 39;
    if (scale.is_number_unsigned() && scale.get<uint64_t>() < kAnyPrecision)
      node.logical = {TypeKind::kDecimal, kAnyPrecision, scale.get<int>()};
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
  node.is_connect_type = node.logical.has_value();
}

}  // namespace

class SchemaParser {
 public:
  explicit SchemaParser(WriterSchema& schema) : schema_(schema) {}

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

  WriterSchema& schema_;
  std::map<std::string, const Node*> named_;
};

Result<std::shared_ptr<const WriterSchema>> WriterSchema::Parse(
    const std::vector<std::string>& texts) {
  auto schema = std::make_shared<WriterSchema>();
  SchemaParser parser(*schema);
  try {
    for (const std::string& text : texts) TRY(parser.Add(text));
  } catch (const Json::exception& error) {
    return Invalid("{}", error.what());
  }
  return schema;
}

}  // namespace tailrace::avro
