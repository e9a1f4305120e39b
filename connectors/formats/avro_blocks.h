#pragma once

#include <optional>
#include <string>

#include "common/ports/storage.h"

namespace tailrace::avro {

/// Reads an Avro container file a block at a time. The file may still be growing.
class BlockReader {
 public:
  /// It reads the first `size` bytes of `file`, which must outlive it.
  BlockReader(std::string path, const StoredFile& file, uint64_t size)
      : path_(std::move(path)), file_(file), size_(size) {}

  /// Returns the schema's text, or nothing if the file ends within its header. Errors: kInvalid for
  /// another kind of file; kCorrupt.
  Result<std::optional<std::string>> ReadHeader();
  /// Moves to the next block, and returns its number of records. Empty if no whole one is left.
  Result<std::optional<int64_t>> NextBlock();
  /// Of that block, decompressed. Errors: as of Decompress.
  Result<std::string> Content() const;

  uint64_t Offset() const { return offset_; }
  bool IsAtEnd() const { return offset_ == size_; }

 private:
  Result<std::string> ReadAt(uint64_t offset, uint64_t most) const;

  std::string path_;
  const StoredFile& file_;
  uint64_t size_;
  std::string codec_;
  std::string sync_;
  /// The end of the block, and where its content is.
  uint64_t offset_ = 0;
  uint64_t content_at_ = 0;
  uint64_t content_size_ = 0;
};

}  // namespace tailrace::avro
