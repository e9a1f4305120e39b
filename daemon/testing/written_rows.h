#pragma once

// The rows that a test case writes out, as input or as what it expects.

#include <span>
#include <string>
#include <vector>

#include "config/cases_config.h"
#include "connectors/formats/format_options.h"

namespace tailrace {

/// Returns tuples. Each column is found by its name. Errors: kInvalid.
Result<std::vector<std::string>> EncodeRows(std::span<const TestRow> rows,
                                            std::vector<ColumnOptions> columns);

/// Empty if each expected row matches its own of the tuples, in the fields that it gives, and none
/// is left over. Errors: kInvalid for an expected row that the schema cannot hold.
Result<std::string> DescribeDifference(std::span<const TestRow> expected,
                                       std::span<const std::string> tuples, const Schema& schema,
                                       bool in_order);

}  // namespace tailrace
