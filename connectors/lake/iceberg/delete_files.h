#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/base/json.h"
#include "connectors/lake/model/table_model.h"

// Iceberg's position deletes: Parquet files in format version 2, and deletion vectors in version 3.

namespace tailrace::lake {

/// An entry of a manifest of deletes.
struct DeleteFile {
  struct Vector {
    std::string data_file;
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  std::string path;
  int64_t sequence_number = 0;
  int spec_id = 0;
  PartitionValues partition;
  int64_t rows = 0;
  int64_t bytes = 0;
  std::optional<Vector> vector;
  /// By the path of a data file, which need not be live.
  std::map<std::string, Bitmap> positions;
};

/// Where a path that the metadata names is now.
using Locator = std::function<std::string(std::string_view stored)>;

/// Identifies an entry's file. One Puffin file holds many vectors, so those get their offset too.
std::string KeyOfEntry(const Json& entry, const Locator& locate);

/// Fills in `positions`. Errors: kNotFound, kCorrupt.
Status ReadDeletes(Storage& storage, const Locator& locate, DeleteFile& file);

}  // namespace tailrace::lake
