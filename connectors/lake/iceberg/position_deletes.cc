#include "connectors/lake/iceberg/position_deletes.h"

#include <ranges>

#include <arrow/memory_pool.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include "common/ports/sealed_file.h"
#include "connectors/formats/parquet_column.h"
#include "connectors/formats/parquet_file.h"
#include "connectors/lake/model/table_model.h"
#include "connectors/lake/parquet/staged_stream.h"

namespace tailrace::lake {
namespace {

constexpr const char* kPathColumn = "file_path";
constexpr const char* kPositionColumn = "pos";
constexpr int kDeletedPositionId = 2'147'483'545;
constexpr size_t kDeletesPerWrite = 4096;

std::shared_ptr<parquet::schema::GroupNode> PositionDeleteSchema() {
  using parquet::schema::PrimitiveNode;
  constexpr auto kRequired = parquet::Repetition::REQUIRED;
  const parquet::schema::NodeVector columns = {
      PrimitiveNode::Make(kPathColumn, kRequired, parquet::LogicalType::String(),
                          parquet::Type::BYTE_ARRAY, -1, kDeletedPathId),
      PrimitiveNode::Make(kPositionColumn, kRequired, parquet::LogicalType::None(),
                          parquet::Type::INT64, -1, kDeletedPositionId)};
  return std::static_pointer_cast<parquet::schema::GroupNode>(
      parquet::schema::GroupNode::Make("schema", kRequired, columns));
}

void WriteDeletedPaths(const PositionDeletes& deletes, parquet::ByteArrayWriter& column) {
  for (const auto& [uri, positions] : deletes) {
    uint64_t left = positions.cardinality();
    const std::vector repeated(std::min(left, kDeletesPerWrite), parquet::ByteArray(uri));
    while (left > 0) {
      const uint64_t count = std::min(left, repeated.size());
      column.WriteBatch(static_cast<int64_t>(count), nullptr, nullptr, repeated.data());
      left -= count;
    }
  }
}

void WriteDeletedPositions(const PositionDeletes& deletes, parquet::Int64Writer& column) {
  for (const auto& entry : deletes) {
    const std::vector<uint32_t> all = ValuesOf(entry.second);
    for (const auto some : std::views::chunk(all, kDeletesPerWrite)) {
      const std::vector<int64_t> wide(some.begin(), some.end());
      column.WriteBatch(std::ssize(wide), nullptr, nullptr, wide.data());
    }
  }
}

}  // namespace

Result<FileRef> WritePositionDeletes(const PositionDeletes& deletes, StagedFile file) try {
  const auto stream = std::make_shared<StagedStream>(std::move(file));
  parquet::WriterProperties::Builder properties;
  properties.memory_pool(arrow::system_memory_pool())
      ->compression(parquet::Compression::ZSTD)
      ->enable_page_checksum();
  // The manifest has the paths' bounds.
  properties.disable_dictionary(kPositionColumn)->disable_statistics()->disable_write_page_index();
  const auto writer =
      parquet::ParquetFileWriter::Open(stream, PositionDeleteSchema(), properties.build());
  parquet::RowGroupWriter& group = *writer->AppendRowGroup();
  WriteDeletedPaths(deletes, static_cast<parquet::ByteArrayWriter&>(*group.NextColumn()));
  WriteDeletedPositions(deletes, static_cast<parquet::Int64Writer&>(*group.NextColumn()));
  writer->Close();
  return stream->File().Finish();
} catch (const parquet::ParquetException& error) {
  return Failed("cannot write Parquet: {}", error.what());
}

Result<PositionDeletes> ReadPositionDeletes(Storage& storage, const std::string& path) try {
  const auto file = TRY(OpenParquetFile(storage, path));
  ParquetColumn<parquet::ByteArrayType> paths(*file, kPathColumn);
  ParquetColumn<parquet::Int64Type> positions(*file, kPositionColumn);
  PositionDeletes deletes;
  auto last = deletes.end();
  std::span<const parquet::ByteArray> uris;
  while (!uris.empty() || !(uris = paths.Next()).empty()) {
    const std::span<const int64_t> some = positions.Next(uris.size());
    if (some.empty()) return Damaged(path, "it has more paths than positions");
    for (const auto [stored, position] : std::views::zip(uris, some)) {
      if (!std::in_range<uint32_t>(position))
        return Unsupported(path, "a deleted row beyond a file's first 4 billion");
      const std::string_view uri(stored);
      if (last == deletes.end() || last->first != uri)
        last = deletes.try_emplace(std::string(uri)).first;
      last->second.add(position);
    }
    uris = uris.subspan(some.size());
  }
  return deletes;
} catch (const parquet::ParquetException& error) {
  return Damaged(path, error.what());
}

}  // namespace tailrace::lake
