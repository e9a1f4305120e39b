#pragma once

// The named types of Kafka Connect and Debezium, which both JSON and Avro carry.

#include <optional>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "connectors/formats/format_options.h"

namespace tailrace {

constexpr std::string_view kVariableScaleDecimal = "io.debezium.data.VariableScaleDecimal";
constexpr std::string_view kZonedTimestamp = "io.debezium.time.ZonedTimestamp";
constexpr std::string_view kConnectDecimal = "org.apache.kafka.connect.data.Decimal";

bool IsConnectDate(std::string_view name);
/// Empty unless the type is a count since 1970.
std::optional<EpochUnit> UnitOfConnectTimestamp(std::string_view name);
/// A number that ParseDecimal reads, from big-endian bytes. Empty if it has over 38 digits.
std::optional<std::string> ConnectDecimalText(std::string_view unscaled, int64_t scale);

/// Has a column read as Connect's JSON spells it. `schema` is that of the struct in which the
/// column's path starts, or null if the records have none. With `assumes_unit`, a count since 1970
/// that the schema says nothing of is in the column's unit. These two may throw Json::exception.
void SpellAsConnect(const Json& schema, ColumnOptions& column, bool assumes_unit);
/// The type that holds a schema's values. That is text where there is no other.
Type TypeOfConnect(const Json& schema, int depth = 0);
/// Of a decimal, from its schema's parameters. Empty unless they give a scale that a column can
/// have.
std::optional<Type> DecimalOfConnect(const Json& parameters);

}  // namespace tailrace
