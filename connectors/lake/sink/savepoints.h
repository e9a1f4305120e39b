#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/ports/pins.h"
#include "connectors/lake/sink/sink_table.h"

namespace tailrace::lake {

/// What a table was when one sink had delivered all rows up to a pin, and none after.
struct Savepoint {
  /// The sink's WriterTag.
  std::string tag;
  /// The sink's later files are named for later instants.
  std::string instant;
  /// The sink's row count in the table's properties.
  int64_t rows = 0;
  /// DigestOfRest at that time.
  std::string digest;
  /// Only for a keyed table: its live files, relative to it, with their deleted rows.
  std::map<std::string, DeletedRows> files;

  /// In a table without a key: whether the sink has written this file since.
  bool Precedes(const std::string& path) const;
  /// A hash of the table's other files.
  std::string DigestOfRest(const TableState& table) const;
};

/// What the names of a sink's data files start with, in a table without a key. `writer` is
/// `PIPELINE.SINK`.
std::string WriterTag(const std::string& writer);

/// The savepoints in a table's folder `_tailrace/savepoints`. They follow the table as of its last
/// Refresh. Not thread-safe.
class Savepoints {
 public:
  /// Both must outlive it.
  Savepoints(Storage& storage, const SinkTable& table);

  /// Call it before new rows are prepared. Each pin that they pass gets a savepoint, unless it came
  /// too late for that.
  Status TakeDue(const Pins& pins);
  /// Deletes those whose pins are gone.
  Status DropUnpinned(const Pins& pins);

  /// The savepoint to go back to. Empty if the table has no rows from after the pin, and the pin
  /// is not reached. Errors: kInvalid if there should be one, and is none.
  Result<std::optional<Savepoint>> For(const std::string& writer, const PinnedPoint& pin) const;
  /// Those of all writers.
  Result<std::vector<Savepoint>> All() const;

 private:
  Result<bool> IsPast(const std::string& writer, const PinnedPoint& pin) const;
  Savepoint Describe(const std::string& writer) const;
  Result<Savepoint> Read(const std::string& name) const;

  Storage& storage_;
  const SinkTable& table_;
  std::string folder_;
  /// The names that TakeDue has dealt with.
  std::set<std::string> settled_;
  /// The names that the last DropUnpinned has kept.
  std::optional<std::set<std::string>> pinned_;
};

}  // namespace tailrace::lake
