#pragma once

#include <vector>

#include "common/ports/rejection.h"
#include "connectors/lake/model/table_model.h"

namespace tailrace::lake {

/// The same options, in which columns have the names that they get in the table.
TableOptions WithPortableNames(TableOptions options);

/// The columns that a sink writes: its input's, and after them those derived for partitions.
class SinkColumns {
 public:
  /// Errors: kInvalid if a table cannot hold them.
  static Result<SinkColumns> For(const Schema& input, const TableOptions& options);

  const Schema& Written() const { return written_; }
  /// The layout has no field ids yet.
  TableLayout Layout() const { return {ColumnsOf(written_), partition_by_}; }
  /// Refuses an input row whose values cannot name folders. Thread-safe.
  std::optional<Rejection> Judge(TupleView row) const;
  /// Appends the derived partition columns to an input row. The result may point into `scratch`.
  TupleView Extend(TupleView row, TupleWriter& scratch) const;

 private:
  struct Derived {
    size_t from;
    PartitionOption::Unit unit;
  };

  Status AddPartition(const Schema& input, const PartitionOption& option);

  Schema written_;
  std::vector<std::string> partition_by_;
  std::vector<size_t> by_value_;
  std::vector<Derived> derived_;
  /// How long the folders between the table and a data file may be in all.
  size_t most_folder_bytes_ = 0;
};

}  // namespace tailrace::lake
