#pragma once

#include "connectors/lake/iceberg/iceberg_reader.h"

namespace tailrace::lake {

/// Writes the manifests and the manifest list of the snapshot after the reader's, and returns its
/// entry for the metadata. `metadata` must have the schema and the partitions of `layout`. It may
/// throw Json::exception.
Result<Json> WriteIcebergSnapshot(Storage& storage, const IcebergReader& reader,
                                  const Json& metadata, const TableLayout& layout,
                                  const TableCommit& commit);

/// The sequence number that one of our manifests, lists or delete files was written for. It is in
/// the file's name, so that clean-up needs no other record, and leaves a commit that is under way
/// alone.
std::optional<int64_t> SequenceOfOwnFile(std::string_view name);

}  // namespace tailrace::lake
