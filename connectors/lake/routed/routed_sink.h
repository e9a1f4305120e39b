#pragma once

#include <memory>
#include <vector>

#include "common/ports/destination.h"
#include "common/ports/sync_target.h"
#include "common/row/schema.h"
#include "connectors/lake/routed/table_routes.h"

namespace tailrace::lake {

/// Who writes the tables.
struct RoutedWriter {
  std::string pipeline;
  std::string sink;
  /// Whether it may add to a table that has only another sink's marker.
  bool appends = false;
};

/// Appends each row to the table that a column names. One delivery commits to each of its tables in
/// turn, with the same marker, so a repeat completes it.
Result<std::unique_ptr<Destination>> MakeRoutedSink(const TableOptions& options,
                                                    const Schema& schema, Storage& storage,
                                                    RoutedWriter writer,
                                                    std::shared_ptr<TableRoutes> routes);

/// One for each target format, which keeps all of those tables up to date.
std::vector<std::unique_ptr<SyncTarget>> MakeRoutedSyncs(
    Storage& storage, const SyncOptions& options, const std::shared_ptr<TableRoutes>& routes);

}  // namespace tailrace::lake
