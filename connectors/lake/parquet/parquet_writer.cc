#include "connectors/lake/parquet/parquet_writer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include "common/base/hash.h"
#include "common/base/thread.h"
#include "connectors/lake/parquet/arrow_columns.h"
#include "connectors/lake/parquet/footer.h"
#include "connectors/lake/parquet/staged_stream.h"

namespace tailrace::lake {
namespace {

// What Arrow keeps of one column of a row group: its metadata, statistics and page index.
constexpr size_t kBytesPerColumnChunk = 2048;
constexpr int64_t kValuesPerWrite = 256;
// A dictionary is a second page for each column, which costs more than it saves on a few rows.
constexpr size_t kLeastRowsForDictionary = 100;

// A null struct is a few bytes of a row, but takes a place in each of its fields' arrays.
constexpr size_t kLeastValuesPerRowGroup = 8 * kMiB;
constexpr size_t kSampleRows = 4096;

Status Check(const arrow::Status& status) {
  return status.ok() ? Status() : Failed("cannot write Parquet: {}", status.message());
}

// A dictionary pays only if each value comes twice in a row group, and Parquet gives up one that
// has grown large. `sample` is drawn evenly from a row group of so many `rows`.
bool SeldomRepeats(std::span<const TupleView> sample, size_t rows, size_t field, const Type& type) {
  constexpr size_t kLargestDictionary = 400'000;
  if (rows < kSampleRows) return false;
  std::vector<uint64_t> values(sample.size());
  for (size_t i = 0; i < sample.size(); ++i) {
    if (!sample[i].IsNull(field))
      values[i] = type.FitsSlot() ? sample[i].Int(field) : Hash(sample[i].Text(field));
  }
  std::ranges::sort(values);
  const auto distinct = static_cast<double>(values.size() - std::ranges::unique(values).size());
  const auto most = static_cast<double>(std::min(rows / 2, kLargestDictionary));
  return distinct > most * -std::expm1(-static_cast<double>(sample.size()) / most);
}

void DisableDictionaries(std::span<const TupleView> sample, size_t rows, const Schema& fields,
                         const std::string& prefix,
                         parquet::WriterProperties::Builder& properties) {
  for (size_t field = 0; field < fields.size(); ++field) {
    const auto& [name, type] = fields[field];
    if (!type.IsNested() && SeldomRepeats(sample, rows, field, type))
      properties.disable_dictionary(prefix + name);
    if (type.kind != TypeKind::kStruct) continue;
    std::vector<TupleView> structs;
    for (const TupleView row : sample) {
      if (!row.IsNull(field)) structs.push_back(row.Nested(field));
    }
    DisableDictionaries(structs, rows * structs.size() / std::max<size_t>(sample.size(), 1),
                        type.children, prefix + name + ".", properties);
  }
}

// From the second row group on, a thread encodes each while the caller gathers the next.
class ArrowParquetWriter : public ParquetWriter {
 public:
  ArrowParquetWriter(Columns columns, StagedFile file)
      : columns_(std::move(columns)), stream_(std::make_shared<StagedStream>(std::move(file))) {}

  arrow::Status Open(std::span<const TupleView> sample) {
    parquet::WriterProperties::Builder properties;
    properties.compression(parquet::Compression::ZSTD)->enable_page_checksum();
    // A page can end only between two such batches, and readers hold a page whole.
    properties.write_batch_size(kValuesPerWrite);
    if (!sample.empty() && sample.size() < kLeastRowsForDictionary) properties.disable_dictionary();
    std::vector<TupleView> drawn(sample.size() < kSampleRows ? 0 : kSampleRows);
    for (size_t i = 0; i < drawn.size(); ++i) drawn[i] = sample[i * sample.size() / kSampleRows];
    DisableDictionaries(drawn, sample.size(), RowSchemaOf(columns_), "", properties);
    ForEachColumn(columns_, [&](const Column& column, const std::string& path) {
      leaves_ += column.children.empty() ? 1 : 0;
      if (column.type.IsReal()) properties.disable_statistics(path)->disable_write_page_index(path);
    });
    return parquet::arrow::FileWriter::Open(arrow::Schema(ToArrow(columns_)),
                                            arrow::system_memory_pool(), stream_,
                                            properties.build())
        .Value(&writer_);
  }

  Status WriteRowGroup(std::span<const TupleView> rows) override {
    size_t bytes = 0;
    for (const TupleView row : rows) bytes += row.Encoded().size();
    const size_t most_values = std::max(bytes / 4, kLeastValuesPerRowGroup);
    const size_t most_rows = std::max<size_t>(most_values / leaves_, 1);
    for (const auto some : std::views::chunk(rows, static_cast<ptrdiff_t>(most_rows)))
      TRY(Check(StartRowGroup(some)));
    return {};
  }

  uint64_t BytesWritten() const override { return bytes_; }

  size_t FooterBytes() const override { return row_groups_ * leaves_ * kBytesPerColumnChunk; }

  Result<FileRef> Finish() override {
    if (encoding_.IsPending()) TRY(Check(encoding_.Get()));
    std::string lines;
    for (const auto& [id, stats] : real_stats_) {
      if (stats.values == 0) continue;
      lines += fmt::format("{} {}{}\n", id, rows_ - stats.values,
                           stats.IsBounded() ? fmt::format(" {} {}", stats.min, stats.max) : "");
    }
    TRY(Check(writer_->AddKeyValueMetadata(arrow::key_value_metadata({kRealStatsKey}, {lines}))));
    TRY(Check(writer_->Close()));
    return stream_->File().Finish();
  }

 private:
  arrow::Status StartRowGroup(std::span<const TupleView> rows) {
    ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector arrays, ToArrays(rows, columns_, real_stats_));
    if (encoding_.IsPending()) ARROW_RETURN_NOT_OK(encoding_.Get());
    const uint64_t rows_before = std::exchange(rows_, rows_ + std::ssize(rows));
    if (row_groups_++ == 0) {
      ARROW_RETURN_NOT_OK(Encode(std::move(arrays)));
      bytes_ = stream_->File().Size();
    } else {
      bytes_ = stream_->File().Size() * rows_ / rows_before;
      encoding_ = Future<arrow::Status>(
          [this, arrays = std::move(arrays)]() mutable { return Encode(std::move(arrays)); });
    }
    return arrow::Status::OK();
  }

  arrow::Status Encode(arrow::ArrayVector arrays) {
    ARROW_RETURN_NOT_OK(writer_->NewRowGroup());
    for (auto& array : arrays)
      ARROW_RETURN_NOT_OK(writer_->WriteColumnChunk(*std::exchange(array, nullptr)));
    return arrow::Status::OK();
  }

  Columns columns_;
  uint64_t bytes_ = 0;
  int64_t rows_ = 0;
  size_t row_groups_ = 0;
  size_t leaves_ = 0;
  std::map<int, RealStats> real_stats_;
  std::shared_ptr<StagedStream> stream_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  /// It uses the two above while it is pending.
  Future<arrow::Status> encoding_;
};

}  // namespace

TupleView RowGroup::TakeRow(std::string_view& encoded) {
  const TupleView row(encoded.substr(sizeof(uint32_t), LoadBytes<uint32_t>(encoded.begin())));
  encoded.remove_prefix(sizeof(uint32_t) + row.Encoded().size());
  return row;
}

std::vector<TupleView> RowGroup::Rows() const {
  std::vector<TupleView> rows;
  for (std::string_view encoded = Encoded(); !encoded.empty();) {
    // Each row's place depends on the one before, so the processor cannot read ahead by itself.
    constexpr size_t kBytesAhead = 2048;
    if (encoded.size() > kBytesAhead) __builtin_prefetch(&encoded[kBytesAhead]);
    rows.push_back(TakeRow(encoded));
  }
  return rows;
}

Result<std::unique_ptr<ParquetWriter>> ParquetWriter::Open(Columns columns, StagedFile file,
                                                           std::span<const TupleView> sample) {
  auto writer = std::make_unique<ArrowParquetWriter>(std::move(columns), std::move(file));
  TRY(Check(writer->Open(sample)));
  return writer;
}

}  // namespace tailrace::lake
