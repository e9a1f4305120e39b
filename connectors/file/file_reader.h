#pragma once

#include <memory>
#include <optional>
#include <string>

#include <sys/stat.h>

#include "connectors/file/watched_files.h"
#include "connectors/formats/decoder.h"
#include "connectors/storage/descriptor.h"

namespace tailrace {

/// Never 0.
inline Micros ModifiedAt(const struct stat& status) {
  return ((status.st_mtim.tv_sec * kSecond) + (status.st_mtim.tv_nsec / 1000)) | 1;
}

/// Claims one file after another and reads it record by record.
class FileReader : public SourceReader {
 public:
  FileReader(WatchedFiles& files, std::unique_ptr<Decoder> decoder, bool bounded,
             size_t buffer_bytes);

  Result<ReadOutcome> Read(RecordConsumer& consumer) override;

 private:
  Status Open();
  Result<std::string> Fingerprint(int64_t offset) const;
  Status ReadStart();
  /// Returns false at the end of the file.
  Result<bool> ReadRecords(RecordConsumer& consumer);
  /// Finds the next record that is not blank, and moves the place past it. False at the end.
  Result<bool> NextRecord(Record& record);
  /// Where the next record ends, when the buffer holds no whole one. Empty at the end.
  Result<std::optional<size_t>> ReadToRecordEnd();
  Result<bool> Fill();
  void SeekTo(int64_t offset, int64_t lines);
  Status SaveProgress(bool at_end);

  WatchedFiles& files_;
  std::unique_ptr<Decoder> decoder_;
  bool bounded_;
  size_t buffer_bytes_;

  SourceFile* file_ = nullptr;
  Descriptor descriptor_;
  /// Where reading stops, and whether the last line may be taken without its line feed.
  int64_t end_ = 0;
  Micros modified_at_ = 0;
  bool is_complete_ = false;

  ByteBuffer buffer_;
  /// What is buffered from `offset_` on.
  std::string_view unread_;
  int64_t offset_ = 0;
  int64_t lines_ = 0;
};

}  // namespace tailrace
