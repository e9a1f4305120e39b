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

void SpellAsConnect(const Json& schema, ColumnOptions& column) {
  Json type = schema;
  for (const std::string& name : column.path) type = SchemaOfField(type, name);
  for (ColumnOptions& member : column.members) SpellAsConnect(type, member);
  while (type.contains("items")) type = Json(type["items"]);
  ConnectSpelling& spelling = column.connect.emplace();
  spelling.knows_unit = column.has_unit;
  if (!type.is_object()) return;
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
