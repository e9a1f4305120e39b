#include "connectors/lake/sink/sink_columns.h"

#include <algorithm>
#include <climits>

#include "common/base/utf8.h"
#include "common/row/portable_name.h"
#include "common/row/text_values.h"
#include "connectors/lake/hudi/hudi_schema.h"
#include "connectors/lake/model/partition_paths.h"
#include "connectors/lake/sink/schema_evolution.h"

namespace tailrace::lake {

TableOptions WithPortableNames(TableOptions options) {
  for (std::string& name : options.primary_key) name = PortableName(name);
  if (!options.order_by.empty()) options.order_by = PortableName(options.order_by);
  for (PartitionOption& option : options.partition_by) {
    option.column = PortableName(option.column);
    if (!option.from.empty()) option.from = PortableName(option.from);
  }
  return options;
}

Result<SinkColumns> SinkColumns::For(const Schema& input, const TableOptions& options) {
  SinkColumns columns;
  columns.written_ = input;
  // A key in an object store has 1,024 bytes at most, and a local path 4,095.
  constexpr size_t kFileNameBytes = 72;
  const size_t bucket =
      std::min(options.path.find('/', options.path.find("://") + 3), options.path.size());
  const size_t longest = IsInObjectStore(options.path) ? bucket + 1 + 1024 : PATH_MAX - 1;
  columns.most_folder_bytes_ = longest - std::min(longest, options.path.size() + kFileNameBytes);
  for (const PartitionOption& option : options.partition_by)
    TRY(At("table.partition_by", columns.AddPartition(input, option)));
  if (columns.partition_by_.size() == columns.written_.size()) {
    return Invalid("table.partition_by: it names every column. Leave at least one out");
  }
  TRY(CheckColumnNames(ColumnsOf(columns.written_)));
  if (options.format == TableFormat::kHudi ||
      std::ranges::contains(options.targets, TableFormat::kHudi)) {
    TRY(CheckHudiColumns(ColumnsOf(columns.written_)));
  }
  return columns;
}

Status SinkColumns::AddPartition(const Schema& input, const PartitionOption& option) {
  if (std::ranges::contains(partition_by_, option.column))
    return Invalid("it names '{}' twice. Remove one", option.column);
  partition_by_.push_back(option.column);
  const bool is_derived = option.unit != PartitionOption::Unit::kValue;
  const size_t field = TRY(FindColumn(input, is_derived ? option.from : option.column));
  const auto& [name, type] = input[field];
  if (!is_derived) {
    by_value_.push_back(field);
    if (CanNameFolders(ColumnsOf(input)[field].type)) return {};
    return Invalid(
        "'{}' is a {}. Partition by a string, an integer or a date, or by a timestamp's day or "
        "hour, as "
        "in {{day: COLUMN}}",
        name, ToString(type));
  }
  if (type.kind != TypeKind::kTimestamp)
    return Invalid("'{}' is a {}. Take the day or hour of a timestamp", name, ToString(type));
  if (FindColumn(input, option.column))
    return Invalid("there is a column '{}' already. Give another name in `as`", option.column);
  derived_.push_back({field, option.unit});
  written_.push_back(
      {option.column,
       {option.unit == PartitionOption::Unit::kDay ? TypeKind::kDate : TypeKind::kString}});
  return {};
}

std::optional<Rejection> SinkColumns::Judge(TupleView row) const {
  for (const size_t field : by_value_) {
    const auto& [name, type] = written_[field];
    if (type.kind != TypeKind::kString || row.IsNull(field) || CanNameFolder(name, row.Text(field)))
      continue;
    return Rejection{
        name, fmt::format("the partition value '{}' {}", Excerpt(row.Text(field)),
                          row.Text(field) == kNullPartition ? "is what tables use for null"
                                                            : "is too long for a folder's name")};
  }
  if (by_value_.size() * (NAME_MAX + 1) <= most_folder_bytes_) return std::nullopt;
  size_t bytes = 0;
  for (const size_t field : by_value_) {
    if (written_[field].type.kind == TypeKind::kString && !row.IsNull(field))
      bytes += 1 + PartitionFolder(written_[field].name, std::string(row.Text(field))).size();
  }
  if (bytes <= most_folder_bytes_) return std::nullopt;
  return Rejection{"", "its partition values together are too long for a file's path"};
}

TupleView SinkColumns::Extend(TupleView row, TupleWriter& scratch) const {
  if (derived_.empty()) return row;
  scratch.Reset(written_.size());
  const size_t given = written_.size() - derived_.size();
  for (size_t field = 0; field < given; ++field)
    CopyField(row, field, written_[field].type, scratch, field);
  for (size_t i = 0; i < derived_.size(); ++i) {
    if (row.IsNull(derived_[i].from)) continue;
    const Micros time = row.Int(derived_[i].from);
    const int64_t day = FloorDivide(time, kDay);
    if (derived_[i].unit == PartitionOption::Unit::kDay) {
      scratch.SetInt(given + i, day);
    } else {
      scratch.SetText(given + i,
                      fmt::format("{}-{:02}", FormatDate(day), (time - (day * kDay)) / kHour));
    }
  }
  return scratch.View();
}

}  // namespace tailrace::lake
