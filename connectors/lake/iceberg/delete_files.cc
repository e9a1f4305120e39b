#include "connectors/lake/iceberg/delete_files.h"

#include "connectors/formats/parquet_reader.h"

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

Columns PositionDeleteColumns() {
  return {
      {.name = "file_path", .type = {ColumnKind::kString}, .required = true, .id = 2'147'483'546},
      {.name = "pos", .type = {ColumnKind::kInt64}, .required = true, .id = 2'147'483'545}};
}

std::string KeyOfEntry(const Json& entry, const Locator& locate) {
  const Json& file = entry.at("data_file");
  std::string key = locate(file.at("file_path").get<std::string>());
  if (const Json offset = file.value("content_offset", Json()); !offset.is_null())
    key += "\n" + offset.dump();
  return key;
}

Status ReadDeletes(Storage& storage, const Locator& locate, DeleteFile& file) {
  if (file.vector) return ReadDeletionVector(storage, *file.vector, file);
  const Columns columns = PositionDeleteColumns();
  const auto rows = TRY(OpenParquet(storage, file.path, [&](const auto& names) {
    return FindByName(columns, names[0]) != nullptr;
  }));
  if (rows->Columns() != RowSchemaOf(columns))
    return Damaged(file.path, "it lacks the columns of position deletes");
  std::string stored_path;
  Bitmap* positions = nullptr;
  while (const std::optional<TupleView> row = TRY(rows->Next())) {
    if (!std::in_range<uint32_t>(row->Int(1)))
      return Unsupported(file.path, "a deleted row beyond a file's first 4 billion");
    if (positions == nullptr || row->Text(0) != stored_path) {
      stored_path = row->Text(0);
      positions = &file.positions[locate(stored_path)];
    }
    positions->add(row->Int(1));
  }
  return {};
}

}  // namespace tailrace::lake
