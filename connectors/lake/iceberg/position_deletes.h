#pragma once

// Iceberg's Parquet files of position deletes.

#include <map>

#include "connectors/lake/model/deleted_rows.h"
#include "connectors/storage/staged_file.h"

namespace tailrace::lake {

/// By the data files' paths, as the manifests spell them.
using PositionDeletes = std::map<std::string, Bitmap>;

constexpr int kDeletedPathId = 2'147'483'546;

Result<FileRef> WritePositionDeletes(const PositionDeletes& deletes, StagedFile file);
/// Errors: those of the storage, kCorrupt and kUnsupported.
Result<PositionDeletes> ReadPositionDeletes(Storage& storage, const std::string& path);

}  // namespace tailrace::lake
