// A keyed table goes back to a pin by getting the rows of its savepoint again, with their ids,
// which the index at the pin knows. Hudi never shows a replaced file or a deleted row again, so the
// rows of each file that has changed are copied to new files.
#pragma once

#include <string>
#include <vector>

#include "connectors/lake/sink/savepoints.h"

namespace tailrace::lake {

struct KeyedRollback {
  /// The live files that go, relative to the table.
  std::vector<std::string> removed;
  /// The files whose live rows come back. They may have left the table.
  std::vector<DataFile> copied;
};

/// Errors: kInvalid if a file that is needed has been deleted.
Result<KeyedRollback> PlanKeyedRollback(Storage& storage, const SinkTable& table,
                                        const Savepoint& savepoint);

}  // namespace tailrace::lake
