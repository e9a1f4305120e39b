#pragma once

// The named types of Kafka Connect and Debezium, which both JSON and Avro carry.

#include <optional>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "connectors/formats/format_options.h"

namespace tailrace {

constexpr std::string_view kVariableScaleDecimal = "io.debezium.data.VariableScaleDecimal";

bool IsConnectDate(std::string_view name);
/// Empty unless the type is a count since 1970.
std::optional<EpochUnit> UnitOfConnectTimestamp(std::string_view name);
/// A number that ParseDecimal reads, from big-endian bytes. Empty if it has over 38 digits.
std::optional<std::string> ConnectDecimalText(std::string_view unscaled, int64_t scale);

/// Has a column read as Connect's JSON spells it. `schema` is that of the struct in which the
/// column's path starts, or null if the records have none. It may throw Json::exception.
void SpellAsConnect(const Json& schema, ColumnOptions& column);

}  // namespace tailrace
