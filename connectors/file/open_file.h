#pragma once

#include <memory>

#include "common/ports/source.h"
#include "common/ports/storage.h"
#include "connectors/file/file_options.h"
#include "connectors/formats/format_options.h"

namespace tailrace {

struct SourceFile;

/// A file whose records are being read. It advances the offset in its SourceFile.
class OpenFile {
 public:
  enum class Outcome : uint8_t {
    kMore,
    kEnd,
    kUnfinished,  ///< It stops in the middle of something.
    kDeferred,    ///< Its next record waits for more columns, and so for another run.
  };

  struct Parts {
    SourceFile& file;
    Storage& storage;
    std::unique_ptr<StoredFile> content;
    /// Where reading stops.
    uint64_t size;
    /// True if nobody seems to be writing the file. Its last line then needs no line feed.
    bool is_settled;
    const FileSourceOptions& options;
    const DecodeOptions& decode;
    size_t buffer_bytes;
  };

  virtual ~OpenFile() = default;
  /// Delivers records until the consumer wants no more, the file is paused, or the file ends.
  virtual Result<Outcome> Read(RecordConsumer& consumer) = 0;
  /// Whether reopening the file means reading it again from its start, as gzip does.
  virtual bool IsSlowToReopen() const = 0;
  /// Roughly how many of the stored bytes have been read.
  virtual int64_t BytesRead() const = 0;
};

/// The offset of a text file counts bytes of UTF-8, after decompression and transcoding.
std::unique_ptr<OpenFile> OpenTextFile(OpenFile::Parts parts);
/// The offset of a Parquet file counts rows.
std::unique_ptr<OpenFile> OpenParquetRows(OpenFile::Parts parts);
/// That of an Avro container file counts records.
std::unique_ptr<OpenFile> OpenAvroRows(OpenFile::Parts parts);

}  // namespace tailrace
