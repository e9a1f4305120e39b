#pragma once

#include <span>
#include <vector>

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

namespace tailrace {

/// Reads one top-level column that has no nulls, without making rows of it. All methods may throw
/// parquet::ParquetException.
template <class Type>
class ParquetColumn {
 public:
  using Value = Type::c_type;

  ParquetColumn(parquet::ParquetFileReader& file, const std::string& name)
      : file_(file), column_(file.metadata()->schema()->ColumnIndex(name)) {
    const auto* found = column_ < 0 ? nullptr : file.metadata()->schema()->Column(column_);
    if (found == nullptr || found->physical_type() != Type::type_num ||
        found->max_repetition_level() > 0)
      throw parquet::ParquetException("it lacks the column ", name);
  }

  /// The next values, which last until the next call. Empty at the end.
  std::span<const Value> Next(size_t most = kMostValues) {
    while (!reader_ || !reader_->HasNext()) {
      if (next_group_ == file_.metadata()->num_row_groups()) return {};
      reader_ = std::static_pointer_cast<Reader>(file_.RowGroup(next_group_++)->Column(column_));
    }
    int64_t values = 0;
    const int64_t rows = reader_->ReadBatch(static_cast<int64_t>(std::min(most, kMostValues)),
                                            levels_.data(), nullptr, values_.data(), &values);
    if (rows != values) throw parquet::ParquetException("a required value is null");
    return std::span(values_).first(values);
  }

 private:
  using Reader = parquet::TypedColumnReader<Type>;
  static constexpr size_t kMostValues = 1024;

  parquet::ParquetFileReader& file_;
  int column_;
  int next_group_ = 0;
  std::shared_ptr<Reader> reader_;
  std::vector<int16_t> levels_ = std::vector<int16_t>(kMostValues);
  std::vector<Value> values_ = std::vector<Value>(kMostValues);
};

}  // namespace tailrace
