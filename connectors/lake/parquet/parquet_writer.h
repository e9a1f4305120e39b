#pragma once

#include <memory>
#include <span>
#include <vector>

#include "common/row/schema.h"
#include "connectors/lake/model/columns.h"
#include "connectors/storage/staged_file.h"

namespace tailrace::lake {

/// Copies of rows, gathered to be written together.
class RowGroup {
 public:
  /// Returns how many bytes that adds.
  size_t Add(TupleView row) {
    bytes_.AppendRaw(static_cast<uint32_t>(row.Encoded().size()));
    bytes_.Append(row.Encoded());
    return sizeof(uint32_t) + row.Encoded().size();
  }
  size_t Bytes() const { return bytes_.Size(); }
  std::vector<TupleView> Rows() const;
  /// Keeps the memory.
  void Clear() { bytes_.Clear(); }

  /// All rows in one run of bytes, from whose front TakeRow takes them again.
  std::string_view Encoded() const { return bytes_.View(); }
  static TupleView TakeRow(std::string_view& encoded);

 private:
  ByteBuffer bytes_;
};

/// Writes one Parquet file that all three formats can use: the ids that the columns have,
/// three-level lists, timestamps in microseconds of UTC, decimals as fixed bytes, zstd, and a
/// checksum on each page.
class ParquetWriter {
 public:
  /// Rows have the RowSchemaOf the columns, and are stored by those types.
  /// `sample` is a typical row group, if known. It decides which columns get a dictionary.
  static Result<std::unique_ptr<ParquetWriter>> Open(Columns columns, StagedFile file,
                                                     std::span<const TupleView> sample = {});
  virtual ~ParquetWriter() = default;

  /// A failure to write may show only in the next call, or in Finish.
  virtual Status WriteRowGroup(std::span<const TupleView> rows) = 0;
  /// With an estimate for the last row group.
  virtual uint64_t BytesWritten() const = 0;
  /// About how much memory the metadata of the row groups so far holds, until Finish.
  virtual size_t FooterBytes() const = 0;
  virtual Result<FileRef> Finish() = 0;
};

}  // namespace tailrace::lake
