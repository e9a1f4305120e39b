#pragma once

#include <map>
#include <string>

#include "connectors/lake/model/table_model.h"

// A commit that changes a Delta table's properties makes every overlapping transaction of another
// engine fail. So the properties that record a sink's progress are stored as `txn` actions, which
// conflict with nothing and which every engine's checkpoint keeps.
//
// An action holds one number, so a marker takes several. This is a stored format:
//
//   PROPERTY/CHECKPOINT/batch                 the batch
//   PROPERTY/CHECKPOINT/commit                the 64 bits of its record's checksum
//   PROPERTY/CHECKPOINT/offset/SOURCE/LOG     one for each offset
//   PROPERTY                                  an instant or a digest, for the properties that hold
//   one
//
// An action cannot be removed. One whose version is -1 counts as absent.

namespace tailrace::lake {

/// The version of each application id.
using DeltaTransactions = std::map<std::string, int64_t>;

bool IsProgressProperty(std::string_view name);

/// The actions that set these progress properties, in a table that has the actions `before`.
/// Errors: kCorrupt for a value that is no marker or instant.
Result<DeltaTransactions> EncodeProgress(const Properties& progress,
                                         const DeltaTransactions& before);

/// Adds the progress that the actions hold to a table's configuration. A marker that is in the
/// configuration wins. Release 0.1.0 keeps it there, and we remove it from there when we write it.
void AddProgress(const DeltaTransactions& transactions, Properties& configuration);

}  // namespace tailrace::lake
