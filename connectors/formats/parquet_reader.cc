#include "connectors/formats/parquet_reader.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/float16.h>
#include <parquet/arrow/reader.h>

#include "common/base/units.h"
#include "common/row/text_values.h"
#include "connectors/formats/parquet_file.h"

namespace tailrace {
namespace {

using ArrowId = arrow::Type;
constexpr int64_t kMostRowsPerRecordBatch = 1024;
constexpr int64_t kRecordBatchBytes = 2 * kMiB;

std::optional<TypeKind> SimpleKindOf(arrow::Type::type id) {
  switch (id) {
    case ArrowId::BOOL:
      return TypeKind::kBool;
    case ArrowId::INT8:
    case ArrowId::INT16:
    case ArrowId::INT32:
    case ArrowId::UINT8:
    case ArrowId::UINT16:
    case ArrowId::NA:
    case ArrowId::TIME32:
      return TypeKind::kInt32;
    case ArrowId::INT64:
    case ArrowId::UINT32:
    case ArrowId::TIME64:
    case ArrowId::DURATION:
      return TypeKind::kInt64;
    case ArrowId::DATE32:
      return TypeKind::kDate;
    case ArrowId::TIMESTAMP:
      return TypeKind::kTimestamp;
    case ArrowId::HALF_FLOAT:
    case ArrowId::FLOAT:
      return TypeKind::kFloat;
    case ArrowId::DOUBLE:
      return TypeKind::kDouble;
    case ArrowId::STRING:
    case ArrowId::LARGE_STRING:
    case ArrowId::STRING_VIEW:
      return TypeKind::kString;
    case ArrowId::BINARY:
    case ArrowId::LARGE_BINARY:
    case ArrowId::BINARY_VIEW:
    case ArrowId::FIXED_SIZE_BINARY:
      return TypeKind::kBinary;
    default:
      return std::nullopt;
  }
}

Result<Type> TypeFromArrow(const arrow::DataType& type) {
  if (const std::optional<TypeKind> kind = SimpleKindOf(type.id())) return Type{*kind};
  switch (type.id()) {
    case ArrowId::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::Decimal128Type&>(type);
      return Type{TypeKind::kDecimal, decimal.precision(), decimal.scale()};
    }
    case ArrowId::UINT64:
      return Type{TypeKind::kDecimal, 20};
    case ArrowId::EXTENSION:
      return TypeFromArrow(*static_cast<const arrow::ExtensionType&>(type).storage_type());
    case ArrowId::DICTIONARY:
      return TypeFromArrow(*static_cast<const arrow::DictionaryType&>(type).value_type());
    case ArrowId::LIST:
    case ArrowId::LARGE_LIST:
    case ArrowId::FIXED_SIZE_LIST:
      return Type::List(TRY(TypeFromArrow(*type.field(0)->type())));
    case ArrowId::MAP: {
      const Schema pair = TRY(TypeFromArrow(*type.field(0)->type())).children;
      return Type::Map(pair[0].type, pair[1].type);
    }
    case ArrowId::STRUCT: {
      Schema fields;
      for (const auto& field : type.fields()) {
        Type field_type = TRY(At(field->name(), TypeFromArrow(*field->type())));
        fields.push_back({field->name(), std::move(field_type)});
      }
      return Type::Struct(std::move(fields));
    }
    default:
      return Invalid("Tailrace has no type for {}. Leave the column out", type.ToString());
  }
}

template <class Array>
const Array& ArrayAs(const arrow::Array& array) {
  return static_cast<const Array&>(array);
}

Micros MicrosOf(const arrow::Array& array, int64_t at) {
  const int64_t count = ArrayAs<arrow::TimestampArray>(array).Value(at);
  const arrow::TimeUnit::type unit = static_cast<const arrow::TimestampType&>(*array.type()).unit();
  if (unit == arrow::TimeUnit::NANO) return FloorDivide(count, 1000);
  if (unit == arrow::TimeUnit::MICRO) return count;
  return TimestampFromCount(
             count, unit == arrow::TimeUnit::MILLI ? EpochUnit::kMillis : EpochUnit::kSeconds)
      .value_or(count < 0 ? kNoTime : kNever);
}

void CopyFromArrow(const arrow::Array& array, int64_t at, TupleWriter& to, size_t field);

// A list's elements, or a map's keys and values in turn.
template <class List>
void CopyItems(const arrow::Array& array, int64_t at, TupleWriter& to, size_t field) {
  const auto& list = ArrayAs<List>(array);
  const arrow::ArrayVector parts = array.type_id() == ArrowId::MAP
                                       ? ArrayAs<arrow::StructArray>(*list.values()).fields()
                                       : arrow::ArrayVector{list.values()};
  const size_t count = parts.size() * list.value_length(at);
  TupleWriter items;
  items.Reset(count);
  for (size_t i = 0; i < count; ++i) {
    CopyFromArrow(*parts[i % parts.size()],
                  list.value_offset(at) + static_cast<int64_t>(i / parts.size()), items, i);
  }
  to.SetNested(field, items.View());
}

TupleView CopyFields(const arrow::ArrayVector& fields, int64_t at, TupleWriter& to) {
  to.Reset(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) CopyFromArrow(*fields[i], at, to, i);
  return to.View();
}

void CopyFromArrow(const arrow::Array& array, int64_t at, TupleWriter& to, size_t field) {
  if (array.IsNull(at)) return;
  switch (array.type_id()) {
    case ArrowId::BOOL:
      return to.SetInt(field, ArrayAs<arrow::BooleanArray>(array).Value(at) ? 1 : 0);
    case ArrowId::INT8:
      return to.SetInt(field, ArrayAs<arrow::Int8Array>(array).Value(at));
    case ArrowId::INT16:
      return to.SetInt(field, ArrayAs<arrow::Int16Array>(array).Value(at));
    // Times of day and durations are counts in the file's own unit.
    case ArrowId::INT32:
    case ArrowId::DATE32:
    case ArrowId::TIME32:
      return to.SetInt(field, array.data()->GetValues<int32_t>(1)[at]);
    case ArrowId::INT64:
    case ArrowId::TIME64:
    case ArrowId::DURATION:
      return to.SetInt(field, array.data()->GetValues<int64_t>(1)[at]);
    case ArrowId::UINT8:
      return to.SetInt(field, ArrayAs<arrow::UInt8Array>(array).Value(at));
    case ArrowId::UINT16:
      return to.SetInt(field, ArrayAs<arrow::UInt16Array>(array).Value(at));
    case ArrowId::UINT32:
      return to.SetInt(field, ArrayAs<arrow::UInt32Array>(array).Value(at));
    case ArrowId::UINT64:
      return to.SetUnscaled(field, ArrayAs<arrow::UInt64Array>(array).Value(at));
    case ArrowId::TIMESTAMP:
      return to.SetInt(field, MicrosOf(array, at));
    case ArrowId::FLOAT:
      return to.SetReal(field, ArrayAs<arrow::FloatArray>(array).Value(at));
    case ArrowId::DOUBLE:
      return to.SetReal(field, ArrayAs<arrow::DoubleArray>(array).Value(at));
    case ArrowId::STRING:
    case ArrowId::BINARY:
      return to.SetText(field, ArrayAs<arrow::BinaryArray>(array).GetView(at));
    case ArrowId::LARGE_STRING:
    case ArrowId::LARGE_BINARY:
      return to.SetText(field, ArrayAs<arrow::LargeBinaryArray>(array).GetView(at));
    case ArrowId::STRING_VIEW:
    case ArrowId::BINARY_VIEW:
      return to.SetText(field, ArrayAs<arrow::BinaryViewArray>(array).GetView(at));
    // Arrow's decimals are the same 16 little-endian bytes as ours.
    case ArrowId::FIXED_SIZE_BINARY:
    case ArrowId::DECIMAL128:
      return to.SetText(field, ArrayAs<arrow::FixedSizeBinaryArray>(array).GetView(at));
    case ArrowId::DICTIONARY: {
      const auto& coded = ArrayAs<arrow::DictionaryArray>(array);
      return CopyFromArrow(*coded.dictionary(), coded.GetValueIndex(at), to, field);
    }
    case ArrowId::LIST:
    case ArrowId::MAP:
      return CopyItems<arrow::ListArray>(array, at, to, field);
    case ArrowId::LARGE_LIST:
      return CopyItems<arrow::LargeListArray>(array, at, to, field);
    case ArrowId::FIXED_SIZE_LIST:
      return CopyItems<arrow::FixedSizeListArray>(array, at, to, field);
    case ArrowId::EXTENSION:
      return CopyFromArrow(*ArrayAs<arrow::ExtensionArray>(array).storage(), at, to, field);
    case ArrowId::HALF_FLOAT:
      return to.SetReal(
          field, arrow::util::Float16::FromBits(ArrayAs<arrow::HalfFloatArray>(array).Value(at))
                     .ToFloat());
    case ArrowId::STRUCT: {
      TupleWriter nested;
      return to.SetNested(field,
                          CopyFields(ArrayAs<arrow::StructArray>(array).fields(), at, nested));
    }
    default:
      return;
  }
}

class ParquetCursor : public RowCursor {
 public:
  explicit ParquetCursor(std::string path) : path_(std::move(path)) {}

  Status Open(Storage& storage, const ColumnFilter& is_wanted, int64_t first_row) {
    std::unique_ptr<parquet::ParquetFileReader> file = TRY(OpenParquetFile(storage, path_));
    const parquet::SchemaDescriptor& stored = *file->metadata()->schema();
    std::vector<int> leaves;
    for (int leaf = 0; leaf < stored.num_columns(); ++leaf) {
      if (is_wanted(stored.Column(leaf)->path()->ToDotVector())) leaves.push_back(leaf);
    }
    std::vector<int> groups;
    next_ = first_row;
    total_rows_ = file->metadata()->num_rows();
    for (int group = 0; group < file->metadata()->num_row_groups(); ++group) {
      const int64_t rows = file->metadata()->RowGroup(group)->num_rows();
      if (groups.empty() && rows <= next_) {
        next_ -= rows;
      } else {
        groups.push_back(group);
        const int64_t bytes = file->metadata()->RowGroup(group)->total_byte_size();
        most_rows_ = std::clamp<int64_t>(
            kRecordBatchBytes / (1 + (std::max<int64_t>(bytes, 0) / std::max<int64_t>(rows, 1))), 1,
            most_rows_);
      }
    }

    parquet::ArrowReaderProperties properties(false);
    properties.set_batch_size(1);
    properties.set_pre_buffer(false);
    properties.set_arrow_extensions_enabled(false);
    properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    TRY(Check(
        parquet::arrow::FileReader::Make(arrow::system_memory_pool(), std::move(file), properties)
            .Value(&file_)));
    TRY(Check(file_->GetRecordBatchReader(groups, leaves).Value(&batches_)));
    columns_ =
        TRY(At(path_, TypeFromArrow(*arrow::struct_(batches_->schema()->fields())))).children;
    return {};
  }

  const Schema& Columns() const override { return columns_; }
  int64_t TotalRows() const override { return total_rows_; }

  Result<std::optional<TupleView>> Next() override {
    while (!batch_ || next_ >= batch_->num_rows()) {
      if (batch_) next_ -= batch_->num_rows();
      TRY(Check(batches_->ReadNext(&batch_)));
      if (!batch_) return std::nullopt;
      SizeNextBatch();
    }
    return CopyFields(batch_->columns(), next_++, row_);
  }

 private:
  // The footer's sizes are those of encoded values, and a dictionary can stand for any amount. So
  // batches start small, and grow as far as the rows that have been decoded allow.
  void SizeNextBatch() {
    const int64_t rows = std::max<int64_t>(batch_->num_rows(), 1);
    const int64_t fitting =
        kRecordBatchBytes / (1 + (arrow::util::TotalBufferSize(*batch_) / rows));
    file_->set_batch_size(std::clamp<int64_t>(std::min(2 * rows, fitting), 1, most_rows_));
  }

  Status Check(const arrow::Status& status) const {
    return status.ok() ? Status() : Failed("cannot read {}: {}", path_, status.message());
  }

  std::string path_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  Schema columns_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t next_ = 0;
  int64_t total_rows_ = 0;
  /// In a batch, as the row group with the largest rows allows.
  int64_t most_rows_ = kMostRowsPerRecordBatch;
  TupleWriter row_;
};

}  // namespace

Result<std::unique_ptr<RowCursor>> OpenParquet(Storage& storage, const std::string& path,
                                               const ColumnFilter& is_wanted, int64_t first_row) {
  auto cursor = std::make_unique<ParquetCursor>(path);
  TRY(cursor->Open(storage, is_wanted, first_row));
  return cursor;
}

}  // namespace tailrace
