#pragma once

#include "connectors/file/watched_files.h"

namespace tailrace {

/// Claims one file after another and reads it record by record.
class FileReader : public SourceReader {
 public:
  struct Parts {
    WatchedFiles& files;
    Storage& storage;
    const FileSourceOptions& options;
    const DecodeOptions& decode;
    bool bounded;
    size_t buffer_bytes;
  };

  explicit FileReader(const Parts& parts) : parts_(parts) {}

  Result<ReadOutcome> Read(RecordConsumer& consumer) override;

 private:
  Result<std::unique_ptr<StoredFile>> OpenContent(SourceFile& file) const;
  Status Open(SourceFile& file) const;
  Status Close(SourceFile& file, OpenFile::Outcome outcome) const;

  Parts parts_;
  SourceFile* file_ = nullptr;
  bool is_deferred_ = false;
};

}  // namespace tailrace
