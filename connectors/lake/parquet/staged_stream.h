#pragma once

#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "connectors/storage/staged_file.h"

namespace tailrace::lake {

/// Lets Parquet's writers write a staged file.
class StagedStream : public arrow::io::OutputStream {
 public:
  explicit StagedStream(StagedFile file) : file_(std::move(file)) {}

  StagedFile& File() { return file_; }

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    const Status written =
        file_.Append({static_cast<const char*>(data), static_cast<size_t>(size)});
    return written ? arrow::Status::OK() : arrow::Status::IOError(written.error().message);
  }
  arrow::Result<int64_t> Tell() const override { return static_cast<int64_t>(file_.Size()); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  StagedFile file_;
};

}  // namespace tailrace::lake
