#pragma once

// Simple values as text, and from it.

#include <optional>
#include <string>

#include "handlers/sql/datum.h"

namespace tailrace::sql {

/// `value` is not null.
void AppendText(Datum value, const ColumnType& type, std::string& text);

/// Rounds to `scale` digits after the point.
std::optional<Int128> ReadDecimal(std::string_view text, int scale);
/// By its shortest digits, so that 1.005 rounds as it reads.
std::optional<Int128> DecimalOf(double real, int scale);
std::optional<Timestamp> ReadTime(std::string_view text);
/// `format` is as for std::chrono::parse.
std::optional<Timestamp> ReadTime(std::string_view text, const char* format);

}  // namespace tailrace::sql
