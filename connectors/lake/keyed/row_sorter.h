#pragma once

#include <functional>
#include <vector>

#include "common/base/spill_file.h"
#include "common/row/tuple.h"
#include "connectors/lake/model/row_ids.h"

namespace tailrace::lake {

/// Sorts rows by their ids. What does not fit in memory waits in a local file, in sorted runs.
class RowSorter {
 public:
  using Visitor = std::function<Status(RowId, TupleView)>;

  RowSorter(size_t memory_bytes, std::string spill_folder)
      : memory_bytes_(memory_bytes), spilled_(std::move(spill_folder)) {}

  Status Add(RowId id, TupleView row);
  Status Finish(const Visitor& visit);

 private:
  /// In a run, this comes before each row.
  struct Header {
    uint64_t series;
    uint32_t index;
    uint32_t size;

    RowId Id() const { return {series, index}; }
  };
  struct Held {
    Header header;
    size_t offset;
  };
  class RunReader;

  Status Drain(const Visitor& visit);
  Status Spill();

  size_t memory_bytes_;
  ByteBuffer rows_;
  std::vector<Held> held_;
  SpillFile spilled_;
  std::vector<uint64_t> run_ends_;
};

}  // namespace tailrace::lake
