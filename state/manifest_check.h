#pragma once

#include <string>

namespace tailrace {

/// Whether the manifest of the RocksDB in `folder` has a record of a type that no manifest has.
///
/// RocksDB 11 looks at a record's type before its checksum. If a flipped bit has made it a type of
/// a recycled log, it reads that record again for ever. It reports all other damage itself.
bool HasForeignManifestRecord(const std::string& folder);

}  // namespace tailrace
