#include "connectors/lake/iceberg/delete_files.h"

#include "connectors/lake/iceberg/position_deletes.h"

namespace tailrace::lake {
namespace {

Status ReadDeletionVector(Storage& storage, const DeleteFile::Vector& vector, DeleteFile& file) {
  const std::unique_ptr<StoredFile> puffin = TRY(storage.Open(file.path));
  if (vector.offset > puffin->Size() || vector.size > puffin->Size() - vector.offset)
    return Damaged(file.path, "it ends before one of its deletion vectors does");
  std::string blob(vector.size, '\0');
  TRY(puffin->ReadAt(vector.offset, blob));
  std::optional<Bitmap> positions = DecodeVectorBlob(blob);
  if (!positions) return Damaged(file.path, "a deletion vector cannot be read");
  file.positions[vector.data_file] = *std::move(positions);
  return {};
}

}  // namespace

std::string KeyOfEntry(const Json& entry, const Locator& locate) {
  const Json& file = entry.at("data_file");
  std::string key = locate(file.at("file_path").get<std::string>());
  if (const Json offset = file.value("content_offset", Json()); !offset.is_null())
    key += "\n" + offset.dump();
  return key;
}

Status ReadDeletes(Storage& storage, const Locator& locate, DeleteFile& file) {
  if (file.vector) return ReadDeletionVector(storage, *file.vector, file);
  for (const auto& [uri, positions] : TRY(ReadPositionDeletes(storage, file.path)))
    file.positions[locate(uri)] |= positions;
  return {};
}

}  // namespace tailrace::lake
