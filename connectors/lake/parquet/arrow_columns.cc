#include "connectors/lake/parquet/arrow_columns.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>
#include <arrow/stl_allocator.h>
#include <arrow/util/key_value_metadata.h>

namespace tailrace::lake {
namespace {

// So many rows stay in the processor's cache while each column takes its values from them.
constexpr size_t kRowsPerBlock = 64;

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

// Fills one column, or one field of a struct. The usual types need no check of the type and of the
// builder's room for each value.
class ColumnFiller {
 public:
  ColumnFiller(const Column& column, arrow::ArrayBuilder& builder,
               std::map<int, RealStats>& real_stats)
      : type_(RowTypeOf(column)),
        builder_(builder),
        stats_(column.type.IsReal() ? &real_stats[column.id] : nullptr) {
    if (type_.kind != TypeKind::kStruct) return;
    all_null_.Reset(column.children.size());
    for (const Column& child : column.children)
      fields_.emplace_back(child, *builder.child(static_cast<int>(fields_.size())), real_stats);
  }

  arrow::Status Reserve(int64_t rows) {
    for (ColumnFiller& field : fields_) ARROW_RETURN_NOT_OK(field.Reserve(rows));
    return builder_.Reserve(rows);
  }

  arrow::Status Fill(std::span<const TupleView> block, size_t field) {
    if (stats_ != nullptr) AddToStats(block, field);
    switch (type_.kind) {
      case TypeKind::kInt64:
        return FillAs<arrow::Int64Builder, int64_t>(block, field);
      case TypeKind::kTimestamp:
        return FillAs<arrow::TimestampBuilder, int64_t>(block, field);
      case TypeKind::kBool:
        return FillAs<arrow::BooleanBuilder, bool>(block, field);
      case TypeKind::kDouble:
        return FillAs<arrow::DoubleBuilder, double>(block, field);
      case TypeKind::kString:
        return FillAs<arrow::BinaryBuilder, std::string_view>(block, field);
      case TypeKind::kStruct:
        return FillStruct(block, field);
      default:
        for (const TupleView row : block)
          ARROW_RETURN_NOT_OK(AppendValue(row, field, type_, builder_));
        return arrow::Status::OK();
    }
  }

 private:
  void AddToStats(std::span<const TupleView> block, size_t field) {
    const bool is_float = type_.kind == TypeKind::kFloat;
    for (const TupleView row : block) {
      if (row.IsNull(field)) continue;
      stats_->Add(is_float ? static_cast<float>(row.Real(field)) : row.Real(field));
    }
  }

  template <class Builder, class Value>
  arrow::Status FillAs(std::span<const TupleView> block, size_t field) {
    auto& builder = As<Builder>(builder_);
    for (const TupleView row : block) {
      if (row.IsNull(field)) {
        builder.UnsafeAppendNull();
      } else if constexpr (std::is_same_v<Value, std::string_view>) {
        const std::string_view text = row.Text(field);
        if (builder.value_data_length() + std::ssize(text) > builder.value_data_capacity())
          ARROW_RETURN_NOT_OK(builder.ReserveData(std::ssize(text)));
        builder.UnsafeAppend(text);
      } else if constexpr (std::is_same_v<Value, double>) {
        builder.UnsafeAppend(row.Real(field));
      } else {
        builder.UnsafeAppend(static_cast<Value>(row.Int(field)));
      }
    }
    return arrow::Status::OK();
  }

  arrow::Status FillStruct(std::span<const TupleView> block, size_t field) {
    std::array<TupleView, kRowsPerBlock> structs;
    std::array<uint8_t, kRowsPerBlock> is_present{};
    for (size_t i = 0; i < block.size(); ++i) {
      is_present[i] = block[i].IsNull(field) ? 0 : 1;
      structs[i] = is_present[i] == 0 ? all_null_.View() : block[i].Nested(field);
    }
    for (size_t i = 0; i < fields_.size(); ++i)
      ARROW_RETURN_NOT_OK(fields_[i].Fill(std::span(structs).first(block.size()), i));
    return As<arrow::StructBuilder>(builder_).AppendValues(std::ssize(block), is_present.data());
  }

  Type type_;
  arrow::ArrayBuilder& builder_;
  RealStats* stats_;
  std::vector<ColumnFiller> fields_;
  TupleWriter all_null_;
};

}  // namespace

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

arrow::Result<arrow::ArrayVector> ToArrays(std::span<const TupleView> rows, const Columns& columns,
                                           std::map<int, RealStats>& real_stats) {
  // The daemon's allocator keeps freed pages for a while. The system's would fault them in anew.
  static arrow::stl::STLMemoryPool<std::allocator<uint8_t>> pool{std::allocator<uint8_t>()};
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders;
  std::vector<ColumnFiller> fillers;
  for (const Column& column : columns) {
    ARROW_ASSIGN_OR_RAISE(auto builder, arrow::MakeBuilder(ArrowTypeOf(column), &pool));
    ARROW_RETURN_NOT_OK(
        fillers.emplace_back(column, *builder, real_stats).Reserve(std::ssize(rows)));
    builders.push_back(std::move(builder));
  }
  for (size_t first = 0; first < rows.size(); first += kRowsPerBlock) {
    const auto block = rows.subspan(first, std::min(kRowsPerBlock, rows.size() - first));
    for (size_t field = 0; field < fillers.size(); ++field)
      ARROW_RETURN_NOT_OK(fillers[field].Fill(block, field));
  }
  arrow::ArrayVector arrays(builders.size());
  for (size_t field = 0; field < builders.size(); ++field)
    ARROW_RETURN_NOT_OK(builders[field]->Finish(&arrays[field]));
  return arrays;
}

}  // namespace tailrace::lake
