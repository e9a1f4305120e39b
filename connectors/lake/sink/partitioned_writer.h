#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/spill_file.h"
#include "connectors/lake/model/table_model.h"
#include "connectors/lake/parquet/parquet_writer.h"

namespace tailrace::lake {

/// Sorts one delivery's rows into staged Parquet files: one a partition, or more past the target
/// size. Only one file is open at a time, and rows that do not fit in memory wait in a local file.
/// An empty string in a partition column becomes null, since Delta
/// cannot tell the two apart and the formats must agree.
class PartitionedWriter {
 public:
  /// `layout` and `staging` must outlive it.
  PartitionedWriter(const TableLayout& layout, const Staging& staging, std::string instant,
                    int generation, size_t target_file_bytes, int64_t target_file_rows = INT64_MAX);

  Status Add(TupleView row);
  Result<std::vector<DeliveryFile>> Finish();

 private:
  /// A run of one partition's rows in the spill file. It starts with the Run before it, so that a
  /// partition takes the same memory however often it has been spilled.
  struct Run {
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  struct PartitionBuffer {
    PartitionValues values;
    RowGroup rows;
    /// Empty if it has none.
    Run last_spilled;
  };

  std::optional<std::string> Transformed(TupleView row, size_t transform) const;
  PartitionBuffer& BufferFor(TupleView row);
  TupleView WithoutEmptyPartitionValues(TupleView row);
  Status MakeRoom();
  Status Spill(PartitionBuffer& buffer, ByteBuffer& unwritten);
  Status WriteSpilled(PartitionBuffer& buffer);
  Status WriteRowGroup(const PartitionBuffer& buffer, RowGroup& group);
  Status CloseFile();

  const TableLayout& layout_;
  Schema schema_;
  const Staging& staging_;
  std::string instant_;
  int generation_;
  size_t target_file_bytes_;
  int64_t target_file_rows_;
  std::vector<size_t> partition_fields_;
  /// The column of each of the layout's transforms.
  std::vector<size_t> transformed_fields_;

  /// By the raw values of their partition columns.
  std::map<std::string, PartitionBuffer, std::less<>> buffers_;
  size_t buffered_bytes_ = 0;
  size_t row_group_bytes_;
  SpillFile spilled_;
  /// The partition that is written while rows still come. Null until one has filled a row group.
  PartitionBuffer* streamed_ = nullptr;
  std::unique_ptr<ParquetWriter> file_;
  DeliveryFile described_;
  std::vector<DeliveryFile> finished_;
  ByteBuffer key_;
  TupleWriter cleaned_;
};

}  // namespace tailrace::lake
