#include "connectors/lake/parquet/parquet_writer.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include "common/base/hash.h"
#include "connectors/lake/parquet/footer.h"
#include "connectors/lake/parquet/staged_stream.h"

namespace tailrace::lake {
namespace {

// What Arrow keeps of one column of a row group: its metadata, statistics and page index.
constexpr size_t kBytesPerColumnChunk = 2048;
constexpr int64_t kValuesPerWrite = 256;
// A dictionary is a second page for each column, which costs more than it saves on a few rows.
constexpr size_t kLeastRowsForDictionary = 100;

arrow::FieldVector ToArrow(const Columns& columns);

std::shared_ptr<arrow::DataType> ArrowTypeOf(const Column& column) {
  const Type type = RowTypeOf(column);
  const arrow::FieldVector children = ToArrow(column.children);
  switch (type.kind) {
    case TypeKind::kBool:
      return arrow::boolean();
    case TypeKind::kInt32:
      return arrow::int32();
    case TypeKind::kInt64:
      return arrow::int64();
    case TypeKind::kDate:
      return arrow::date32();
    case TypeKind::kTimestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO,
                              column.type.kind == ColumnKind::kTimestamp ? "UTC" : "");
    case TypeKind::kFloat:
      return arrow::float32();
    case TypeKind::kDouble:
      return arrow::float64();
    case TypeKind::kDecimal:
      return arrow::decimal128(type.precision, type.scale);
    case TypeKind::kString:
      return arrow::utf8();
    case TypeKind::kBinary:
      return arrow::binary();
    case TypeKind::kList:
      return arrow::list(children[0]);
    case TypeKind::kMap:
      return std::make_shared<arrow::MapType>(children[0]->WithNullable(false), children[1]);
    case TypeKind::kStruct:
      return arrow::struct_(children);
  }
  std::unreachable();
}

arrow::FieldVector ToArrow(const Columns& columns) {
  arrow::FieldVector converted;
  converted.reserve(columns.size());
  for (const Column& column : columns) {
    const auto id = arrow::key_value_metadata({"PARQUET:field_id"}, {std::to_string(column.id)});
    converted.push_back(
        arrow::field(column.name, ArrowTypeOf(column), true, column.id == 0 ? nullptr : id));
  }
  return converted;
}

struct RealStats {
  int64_t values = 0;
  bool has_nan = false;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;

  void Add(double value) {
    ++values;
    has_nan |= std::isnan(value);
    // Some readers sort -0.0 before 0.0, so a zero widens the bounds to both.
    min = std::min(min, value == 0 ? -0.0 : value);
    max = std::max(max, value == 0 ? 0.0 : value);
  }
  bool IsBounded() const {
    return values > 0 && !has_nan && std::isfinite(min) && std::isfinite(max);
  }
};

void UpdateRealStats(TupleView row, size_t field, const Column& column,
                     std::map<int, RealStats>& stats) {
  if (row.IsNull(field)) return;
  if (column.type.kind == ColumnKind::kDouble) stats[column.id].Add(row.Real(field));
  if (column.type.kind == ColumnKind::kFloat)
    stats[column.id].Add(static_cast<float>(row.Real(field)));
  for (size_t i = 0; column.type.kind == ColumnKind::kStruct && i < column.children.size(); ++i) {
    UpdateRealStats(row.Nested(field), i, column.children[i], stats);
  }
}

template <class Builder>
Builder& As(arrow::ArrayBuilder& builder) {
  return static_cast<Builder&>(builder);
}

arrow::Status AppendValue(TupleView row, size_t field, const Type& type, arrow::ArrayBuilder& to);

arrow::Status AppendNested(TupleView nested, const Type& type, arrow::ArrayBuilder& to) {
  const auto child = [&](size_t i) {
    if (type.kind == TypeKind::kList) return As<arrow::ListBuilder>(to).value_builder();
    if (type.kind == TypeKind::kStruct) return to.child(static_cast<int>(i));
    return i % 2 == 0 ? As<arrow::MapBuilder>(to).key_builder()
                      : As<arrow::MapBuilder>(to).item_builder();
  };
  if (type.kind == TypeKind::kList) ARROW_RETURN_NOT_OK(As<arrow::ListBuilder>(to).Append());
  if (type.kind == TypeKind::kMap) ARROW_RETURN_NOT_OK(As<arrow::MapBuilder>(to).Append());
  if (type.kind == TypeKind::kStruct) ARROW_RETURN_NOT_OK(As<arrow::StructBuilder>(to).Append());
  for (size_t i = 0; i < nested.Count(); ++i)
    ARROW_RETURN_NOT_OK(AppendValue(nested, i, type.TypeAt(i), *child(i)));
  return arrow::Status::OK();
}

arrow::Status AppendValue(TupleView row, size_t field, const Type& type, arrow::ArrayBuilder& to) {
  if (row.IsNull(field)) return to.AppendNull();
  switch (type.kind) {
    case TypeKind::kBool:
      return As<arrow::BooleanBuilder>(to).Append(row.Int(field) != 0);
    case TypeKind::kInt32:
      return As<arrow::Int32Builder>(to).Append(static_cast<int32_t>(row.Int(field)));
    case TypeKind::kInt64:
      return As<arrow::Int64Builder>(to).Append(row.Int(field));
    case TypeKind::kDate:
      return As<arrow::Date32Builder>(to).Append(static_cast<int32_t>(row.Int(field)));
    case TypeKind::kTimestamp:
      return As<arrow::TimestampBuilder>(to).Append(row.Int(field));
    case TypeKind::kFloat:
      return As<arrow::FloatBuilder>(to).Append(static_cast<float>(row.Real(field)));
    case TypeKind::kDouble:
      return As<arrow::DoubleBuilder>(to).Append(row.Real(field));
    // Arrow's decimals are the same 16 little-endian bytes.
    case TypeKind::kDecimal:
      return As<arrow::FixedSizeBinaryBuilder>(to).Append(row.Text(field));
    case TypeKind::kString:
    case TypeKind::kBinary:
      return As<arrow::BinaryBuilder>(to).Append(row.Text(field));
    case TypeKind::kList:
    case TypeKind::kMap:
    case TypeKind::kStruct:
      return AppendNested(row.Nested(field), type, to);
  }
  std::unreachable();
}

Status Check(const arrow::Status& status) {
  return status.ok() ? Status() : Failed("cannot write Parquet: {}", status.message());
}

// Parquet would fill a dictionary for each row group, only to give it up.
bool SeldomRepeats(std::span<const TupleView> rows, size_t field, const Type& type) {
  constexpr size_t kSampleRows = 4096;
  constexpr size_t kFewRepeats = 20;
  if (rows.size() < kSampleRows || type.IsNested()) return false;
  std::vector<uint64_t> sample(kSampleRows);
  for (size_t i = 0; i < kSampleRows; ++i) {
    const TupleView row = rows[i * rows.size() / kSampleRows];
    if (!row.IsNull(field)) sample[i] = type.FitsSlot() ? row.Int(field) : Hash(row.Text(field));
  }
  std::ranges::sort(sample);
  return std::ranges::unique(sample).size() < kFewRepeats;
}

// The usual columns, without a check of the type and of the builder's room for each value.
template <class Builder, class Value>
arrow::Status AppendAll(std::span<const TupleView> rows, size_t field, arrow::ArrayBuilder& to) {
  constexpr size_t kRowsAhead = 16;
  auto& builder = As<Builder>(to);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kRowsAhead < rows.size()) __builtin_prefetch(rows[i + kRowsAhead].Encoded().begin());
    if (rows[i].IsNull(field)) {
      builder.UnsafeAppendNull();
    } else if constexpr (std::is_same_v<Value, std::string_view>) {
      const std::string_view text = rows[i].Text(field);
      if (builder.value_data_length() + std::ssize(text) > builder.value_data_capacity())
        ARROW_RETURN_NOT_OK(builder.ReserveData(std::ssize(text)));
      builder.UnsafeAppend(text);
    } else {
      builder.UnsafeAppend(static_cast<Value>(rows[i].Int(field)));
    }
  }
  return arrow::Status::OK();
}

class ArrowParquetWriter : public ParquetWriter {
 public:
  ArrowParquetWriter(Columns columns, StagedFile file)
      : columns_(std::move(columns)),
        schema_(RowSchemaOf(columns_)),
        arrow_schema_(arrow::schema(ToArrow(columns_))),
        stream_(std::make_shared<StagedStream>(std::move(file))) {}

  arrow::Status Open(std::span<const TupleView> sample) {
    parquet::WriterProperties::Builder properties;
    properties.compression(parquet::Compression::ZSTD)->enable_page_checksum();
    // A page can end only between two such batches, and readers hold a page whole.
    properties.write_batch_size(kValuesPerWrite);
    if (!sample.empty() && sample.size() < kLeastRowsForDictionary) properties.disable_dictionary();
    for (size_t field = 0; field < schema_.size(); ++field) {
      if (SeldomRepeats(sample, field, schema_[field].type))
        properties.disable_dictionary(schema_[field].name);
    }
    ForEachColumn(columns_, [&](const Column& column, const std::string& path) {
      leaves_ += column.children.empty() ? 1 : 0;
      if (column.type.IsReal()) properties.disable_statistics(path)->disable_write_page_index(path);
    });
    return parquet::arrow::FileWriter::Open(*arrow_schema_, arrow::system_memory_pool(), stream_,
                                            properties.build())
        .Value(&writer_);
  }

  Status WriteRowGroup(std::span<const TupleView> rows) override {
    TRY(Check(writer_->NewRowGroup()));
    rows_ += std::ssize(rows);
    ++row_groups_;
    for (size_t field = 0; field < schema_.size(); ++field) TRY(Check(WriteColumn(rows, field)));
    return {};
  }

  uint64_t BytesWritten() const override { return stream_->File().Size(); }

  size_t FooterBytes() const override { return row_groups_ * leaves_ * kBytesPerColumnChunk; }

  Result<FileRef> Finish() override {
    std::string lines;
    for (const auto& [id, stats] : real_stats_) {
      lines += fmt::format("{} {}{}\n", id, rows_ - stats.values,
                           stats.IsBounded() ? fmt::format(" {} {}", stats.min, stats.max) : "");
    }
    TRY(Check(writer_->AddKeyValueMetadata(arrow::key_value_metadata({kRealStatsKey}, {lines}))));
    TRY(Check(writer_->Close()));
    return stream_->File().Finish();
  }

 private:
  arrow::Status WriteColumn(std::span<const TupleView> rows, size_t field) {
    ARROW_ASSIGN_OR_RAISE(const auto builder,
                          arrow::MakeBuilder(arrow_schema_->field(static_cast<int>(field))->type(),
                                             arrow::system_memory_pool()));
    ARROW_RETURN_NOT_OK(builder->Reserve(std::ssize(rows)));
    ARROW_RETURN_NOT_OK(Fill(*builder, rows, field));
    ARROW_ASSIGN_OR_RAISE(const auto column, builder->Finish());
    return writer_->WriteColumnChunk(*column);
  }

  arrow::Status Fill(arrow::ArrayBuilder& builder, std::span<const TupleView> rows, size_t field) {
    const Type& type = schema_[field].type;
    if (type.kind == TypeKind::kInt64)
      return AppendAll<arrow::Int64Builder, int64_t>(rows, field, builder);
    if (type.kind == TypeKind::kTimestamp)
      return AppendAll<arrow::TimestampBuilder, int64_t>(rows, field, builder);
    if (type.kind == TypeKind::kBool)
      return AppendAll<arrow::BooleanBuilder, bool>(rows, field, builder);
    if (type.kind == TypeKind::kString)
      return AppendAll<arrow::BinaryBuilder, std::string_view>(rows, field, builder);
    for (const TupleView row : rows) {
      ARROW_RETURN_NOT_OK(AppendValue(row, field, type, builder));
      UpdateRealStats(row, field, columns_[field], real_stats_);
    }
    return arrow::Status::OK();
  }

  Columns columns_;
  Schema schema_;
  int64_t rows_ = 0;
  size_t row_groups_ = 0;
  size_t leaves_ = 0;
  std::map<int, RealStats> real_stats_;
  std::shared_ptr<arrow::Schema> arrow_schema_;
  std::shared_ptr<StagedStream> stream_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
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
