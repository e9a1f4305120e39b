#include "connectors/storage/staged_file.h"

#include "common/base/crash_points.h"
#include "common/base/units.h"

namespace tailrace {

Result<StagedFile> StagedFile::Begin(const Staging& staging, std::string_view name) {
  StagedFile staged;
  staged.ref_.path = staging.prefix + std::string(name);
  staged.file_ = TRY(staging.storage->Begin(staging.root + "/" + staged.ref_.path));
  return staged;
}

Status StagedFile::Append(std::string_view bytes) {
  ref_.size += bytes.size();
  checksum_.Add(bytes);
  return file_->Append(bytes);
}

Result<FileRef> StagedFile::Finish() {
  TRY(file_->Publish());
  ref_.checksum = checksum_.Hex();
  return ref_;
}

Result<DeliveryFile> StageRows(const Staging& staging, std::string_view header,
                               const Destination::RowScan& rows,
                               const std::function<void(SinkRow, ByteBuffer&)>& append) {
  constexpr size_t kWriteBytes = 256 * kKiB;
  StagedFile staged = TRY(StagedFile::Begin(staging, "rows"));
  DeliveryFile file;
  ByteBuffer unwritten;
  unwritten.Append(header);
  TRY(rows([&](SinkRow row) -> Status {
    ++file.rows;
    append(row, unwritten);
    if (unwritten.Size() < kWriteBytes) return {};
    TRY(staged.Append(unwritten.View()));
    unwritten.Clear();
    return {};
  }));
  TRY(staged.Append(unwritten.View()));
  file.staged = TRY(staged.Finish());
  return file;
}

Status CheckStagedFile(const Staging& staging, const DeliveryFile& file) {
  return ReadVerified(*staging.storage, staging.root, file.staged,
                      [](std::string_view) { return Status(); });
}

Status PublishStagedFile(const Staging& staging, const DeliveryFile& file,
                         const std::string& folder) {
  TRY(CheckStagedFile(staging, file));
  TRY(UnlessExists(staging.storage->LinkOrCopy(staging.root + "/" + file.staged.path,
                                               folder + "/" + file.path)));
  CrashPoint("file-placed");
  return {};
}

}  // namespace tailrace
