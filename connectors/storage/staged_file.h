#pragma once

#include <memory>
#include <string>

#include "common/base/hash.h"
#include "common/ports/destination.h"

namespace tailrace {

/// A file of a delivery, being written where no reader looks.
class StagedFile {
 public:
  /// `name` must be unique within the delivery.
  static Result<StagedFile> Begin(const Staging& staging, std::string_view name);

  Status Append(std::string_view bytes);
  uint64_t Size() const { return ref_.size; }
  Result<FileRef> Finish();

 private:
  std::unique_ptr<NewFile> file_;
  FileRef ref_;
  Checksum checksum_;
};

/// Stages one file: `header`, and then each row as `append` writes it.
Result<DeliveryFile> StageRows(const Staging& staging, std::string_view header,
                               const Destination::RowScan& rows,
                               const std::function<void(SinkRow, ByteBuffer&)>& append);

/// Gives a staged file its final name under `folder`, if it is whole. A repeat changes nothing.
Status PublishStagedFile(const Staging& staging, const DeliveryFile& file,
                         const std::string& folder);

/// Errors: kCorrupt if it is missing, or is not what was written.
Status CheckStagedFile(const Staging& staging, const DeliveryFile& file);

}  // namespace tailrace
