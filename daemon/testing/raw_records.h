#pragma once

#include <span>
#include <vector>

#include "config/cases_config.h"
#include "config/pipeline_config.h"
#include "engine/testing/test_driver.h"

namespace tailrace {

/// Decodes records as the source would, to rows or rejections. `now` is the time of a record that
/// has none. Errors: kInvalid for a format that needs more than the records.
Result<std::vector<TestDriver::Input>> DecodeRecords(std::span<const TestRecord> records,
                                                     const SourceConfig& source,
                                                     int64_t first_offset, Micros now);

}  // namespace tailrace
