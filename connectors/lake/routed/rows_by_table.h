#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/spill_file.h"
#include "common/ports/destination.h"
#include "connectors/lake/parquet/parquet_writer.h"

namespace tailrace::lake {

/// Gathers rows by their table, in order. What does not fit in memory waits in a local file.
class RowsByTable {
 public:
  RowsByTable(size_t memory_bytes, std::string spill_folder)
      : memory_bytes_(memory_bytes), spilled_(std::move(spill_folder)) {}

  Status Add(const std::string& table, TupleView row);
  std::vector<std::string> Tables() const;
  Status Scan(const std::string& table, const Destination::RowVisitor& visit) const;

 private:
  struct Rows {
    /// The offset and size of each run in the file.
    std::vector<std::pair<uint64_t, size_t>> runs;
    RowGroup held;
  };

  size_t memory_bytes_;
  size_t held_bytes_ = 0;
  std::map<std::string, Rows> tables_;
  SpillFile spilled_;
};

}  // namespace tailrace::lake
