#pragma once

#include <memory>
#include <string>

#include "common/ports/storage.h"
#include "common/ports/sync_target.h"
#include "connectors/lake/model/table_options.h"

namespace tailrace::lake {

/// Its name as a sync's target, such as `glue-delta`.
std::string TargetNameOf(const GlueEntry& entry);

/// Keeps Glue's entry for one view of a table up to date: its columns and, for Hudi, its
/// partitions. It only reads the table, so nothing else ever waits for Glue.
std::unique_ptr<SyncTarget> MakeGlueSync(Storage& storage, const SyncOptions& table,
                                         const GlueEntry& entry);

/// Whether Glue answers, and has no other table by that name. Changes nothing.
Status TryGlue(const SyncOptions& table, const GlueEntry& entry);

}  // namespace tailrace::lake
