#pragma once

#include <string>

#include "connectors/lake/model/table_model.h"
#include "connectors/lake/table.h"

// The value of kSyncProperty, in which a target records the last source commit that it has. It is
// Apache XTable's TableSyncMetadata, and messages call it the target's watermark. Unknown fields
// are ignored when it is read.

namespace tailrace::lake {

std::string EncodeSyncMetadata(TableFormat format, const TableState& source,
                               const TableCommit& reached);
/// The last commit of a source in `format` that the target has.
/// Errors: kNotFound says why that is not known; kInvalid for a later version of the metadata.
Result<std::string> LastSyncedCommit(const Table& target, TableFormat format);
/// The format that a target is synced from, as a pipeline spells it. Empty for any other table.
std::string SyncedFrom(const TableState& table);

}  // namespace tailrace::lake
