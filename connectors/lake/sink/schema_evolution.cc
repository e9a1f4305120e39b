#include "connectors/lake/sink/schema_evolution.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/find_near.h"
#include "connectors/lake/model/avro_name.h"
#include "connectors/lake/model/promotion.h"

namespace tailrace::lake {
namespace {

Status AddNewColumns(Columns& stored, const Columns& wanted, const std::string& prefix) {
  for (const Column& column : wanted) {
    const auto same = FindNear(stored, &column - wanted.data(),
                               [&](const Column& other) { return other.name == column.name; });
    if (same == stored.end()) {
      stored.push_back(column);
    } else if (IsPromotion(same->type, column.type)) {
      same->type = column.type;
    } else if (same->type != column.type && !IsPromotion(column.type, same->type)) {
      return Invalid(
          "its column {}{} is of the type {}, and this pipeline writes {}. Columns can only be "
          "added, and widened from int32, from float or in a decimal's precision. Use a new name, "
          "or write to a new path",
          prefix, column.name, ToString(RowTypeOf(*same)), ToString(RowTypeOf(column)));
    } else {
      TRY(AddNewColumns(same->children, column.children, prefix + column.name + "."));
    }
  }
  return {};
}

}  // namespace

Status CheckColumnNames(const Columns& columns) {
  for (const Column& column : columns) {
    if (column.name != AvroName(column.name)) {
      return Invalid(
          "a table's column cannot be named '{}'. Use letters, digits and '_', and no digit first; "
          "a source's column can keep reading its field through `path`",
          column.name);
    }
    TRY(CheckColumnNames(column.children));
  }
  if (const Column* twin = FindCaseTwin(columns)) {
    return Invalid(
        "two columns are named '{}' but for their case or punctuation, which tables do not tell "
        "apart. Rename one",
        twin->name);
  }
  return {};
}

Result<TableLayout> EvolveSchema(TableLayout stored, const TableLayout& wanted) {
  if (stored.partition_by != wanted.partition_by) {
    return Invalid(
        "it is partitioned by [{}], and this pipeline by [{}]. Make them equal, or write to a new "
        "path",
        fmt::join(stored.partition_by, ", "), fmt::join(wanted.partition_by, ", "));
  }
  if (!stored.columns.empty() && !stored.columns[0].physical_name.empty())
    return Unwritable("it", "column mapping");
  if (ShapeOf(stored.columns) != ShapeOf(ColumnsOf(RowSchemaOf(stored.columns)))) {
    return Unwritable("it",
                      "required columns or other engines' types, in " + ShapeOf(stored.columns));
  }
  TRY(AddNewColumns(stored.columns, wanted.columns, ""));
  TRY(CheckColumnNames(stored.columns));
  return stored;
}

}  // namespace tailrace::lake
