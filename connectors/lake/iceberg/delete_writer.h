#pragma once

#include <set>

#include "connectors/lake/iceberg/iceberg_reader.h"

namespace tailrace::lake {

struct DeleteFileChanges {
  struct Added {
    int spec_id;
    /// Its partition, rows and bytes.
    DataFile file;
    /// The fields in which its entry differs from a data file's.
    Json fields;
  };

  std::vector<Added> added;
  /// By KeyOfEntry.
  std::set<std::string> removed;
};

struct DeleteWriterParts {
  Storage& storage;
  const IcebergReader& reader;
  /// Format version 3 has deletion vectors, and version 2 Parquet files.
  bool writes_vectors;
  /// The partition spec of a file that the commit adds.
  std::function<int(const DataFile&)> spec_of;
  /// A path for a new file, which ends with this.
  std::function<std::string(std::string_view ending)> new_path;
};

/// Writes the delete files for a commit on top of the reader's snapshot.
Result<DeleteFileChanges> WriteDeleteFiles(const DeleteWriterParts& parts,
                                           const TableCommit& commit);

}  // namespace tailrace::lake
