#include "connectors/formats/connect_types.h"

#include "connectors/formats/decimal_bytes.h"

namespace tailrace {
namespace {

// Null if there is none.
Json SchemaOfField(const Json& parent, const std::string& name) {
  if (!parent.contains("fields")) return {};
  for (const Json& field : parent["fields"]) {
    if (field.value("field", "") == name) return field;
  }
  return {};
}

}  // namespace

bool IsConnectDate(std::string_view name) {
  return name == "io.debezium.time.Date" || name == "org.apache.kafka.connect.data.Date";
}

std::optional<EpochUnit> UnitOfConnectTimestamp(std::string_view name) {
  if (name == "io.debezium.time.Timestamp" || name == "org.apache.kafka.connect.data.Timestamp")
    return EpochUnit::kMillis;
  if (name == "io.debezium.time.MicroTimestamp") return EpochUnit::kMicros;
  if (name == "io.debezium.time.NanoTimestamp") return EpochUnit::kNanos;
  return std::nullopt;
}

std::optional<std::string> ConnectDecimalText(std::string_view unscaled, int64_t scale) {
  const std::optional<Int128> value = FromBigEndian(unscaled);
  if (!value || !std::in_range<int16_t>(scale)) return std::nullopt;
  constexpr int kLargestScale = 38;
  if (scale >= 0 && scale <= kLargestScale) return FormatDecimal(*value, static_cast<int>(scale));
  return fmt::format("{}e{}", FormatDecimal(*value, 0), -scale);
}

std::optional<Type> DecimalOfConnect(const Json& parameters) {
  constexpr int64_t kMostDigits = 38;
  const auto number = [&](const char* key) {
    const Json text = parameters.is_object() ? parameters.value(key, Json()) : Json();
    return text.is_string() ? ParseInteger(text.get<std::string>()).value_or(-1) : -1;
  };
  const int64_t scale = number("scale");
  const int64_t digits = number("connect.decimal.precision");
  if (scale < 0 || scale > kMostDigits) return std::nullopt;
  const bool has_digits = digits >= std::max<int64_t>(scale, 1) && digits <= kMostDigits;
  return Type{TypeKind::kDecimal, static_cast<int>(has_digits ? digits : kMostDigits),
              static_cast<int>(scale)};
}

Type TypeOfConnect(const Json& schema, int depth) {
  static const std::map<std::string, TypeKind> kSimpleKinds = {
      {"boolean", TypeKind::kBool},  {"int8", TypeKind::kInt32},  {"int16", TypeKind::kInt32},
      {"int32", TypeKind::kInt32},   {"int64", TypeKind::kInt64}, {"float", TypeKind::kFloat},
      {"double", TypeKind::kDouble}, {"bytes", TypeKind::kBinary}};
  const std::string type = schema.value("type", "");
  const std::string name = schema.value("name", "");
  if (IsConnectDate(name)) return {TypeKind::kDate};
  if (UnitOfConnectTimestamp(name) || name == kZonedTimestamp) return {TypeKind::kTimestamp};
  if (name == kVariableScaleDecimal || depth > kDeepestType / 2) return {};
  if (name == kConnectDecimal)
    return DecimalOfConnect(schema.value("parameters", Json())).value_or(Type());
  if (kSimpleKinds.contains(type)) return {kSimpleKinds.at(type)};
  if (type == "array") return Type::List(TypeOfConnect(schema.at("items"), depth + 1));
  // A map with other keys is an array of pairs.
  if (type == "map" && schema.at("keys").value("type", "") == "string")
    return Type::Map({}, TypeOfConnect(schema.at("values"), depth + 1));
  Schema fields;
  for (const Json& field : schema.value("fields", Json::array()))
    fields.push_back({field.at("field").get<std::string>(), TypeOfConnect(field, depth + 1)});
  return fields.empty() ? Type() : Type::Struct(std::move(fields));
}

void SpellAsConnect(const Json& schema, ColumnOptions& column, bool assumes_unit) {
  Json type = schema;
  for (const std::string& name : column.path) type = SchemaOfField(type, name);
  while (type.contains("items") || type.contains("values"))
    type = Json(type[type.contains("items") ? "items" : "values"]);
  for (ColumnOptions& member : column.members) SpellAsConnect(type, member, assumes_unit);
  ConnectSpelling& spelling = column.connect.emplace();
  spelling.knows_unit = column.has_unit || assumes_unit;
  if (!type.is_object()) return;
  spelling.has_own_scale = type.value("name", "") == kVariableScaleDecimal;
  spelling.is_text = type.value("type", "") == "string";
  if (const Json scale = type.value("parameters", Json::object()).value("scale", Json());
      scale.is_string())
    spelling.scale = ParseInteger(scale.get<std::string>());
  if (const std::optional<EpochUnit> unit = UnitOfConnectTimestamp(type.value("name", ""))) {
    column.time.unit = *unit;
    spelling.knows_unit = true;
  }
}

}  // namespace tailrace
