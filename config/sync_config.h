#pragma once

#include <string>
#include <vector>

#include "common/result.h"
#include "connectors/lake/table_options.h"

namespace tailrace {

struct SyncConfig {
  std::string name;
  lake::SyncOptions table;
  /// How often it is looked at, beside each commit that this process makes to it.
  Micros interval = 30 * kSecond;

  bool operator==(const SyncConfig&) const = default;
};

/// Reads Apache XTable's dataset file. Errors: kInvalid, with the file, line and key.
Result<std::vector<SyncConfig>> LoadDatasets(const std::string& path);

}  // namespace tailrace
