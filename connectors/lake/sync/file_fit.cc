#include "connectors/lake/sync/file_fit.h"

#include <algorithm>
#include <ranges>

#include "connectors/lake/delta/delta_schema.h"
#include "connectors/lake/model/promotion.h"

namespace tailrace::lake {
namespace {

bool HasExactly(const Columns& columns, const std::vector<StoredColumn>& level, bool by_id,
                bool is_named) {
  if (columns.size() != level.size()) return false;
  return std::ranges::all_of(std::views::zip(columns, level), [&](const auto& pair) {
    const auto& [column, stored] = pair;
    if (is_named && (column.name != stored.name ||
                     FindStored(column, level, by_id, &stored - level.data()) != &stored))
      return false;
    return column.type == stored.type && stored.time_form == StoredColumn::TimeForm::kPlain &&
           column.type.kind != ColumnKind::kUuid && column.type.kind != ColumnKind::kInt8 &&
           column.type.kind != ColumnKind::kInt16 &&
           HasExactly(column.children, stored.children, by_id,
                      column.type.kind == ColumnKind::kStruct);
  });
}

// Says why Iceberg's Java reader would throw on this column. Empty if it would not.
std::string ProblemForJavaReader(const StoredColumn& stored) {
  if (stored.children.empty()) return "";
  const StoredColumn& first = stored.children[0];
  if (stored.type.kind != ColumnKind::kStruct && stored.id != 0 && first.id == 0)
    return "has a field id, but none for its items";
  if (stored.type.kind == ColumnKind::kList && first.name == "array" && first.type.IsNested())
    return "is a two-level list of structs";
  for (const StoredColumn& child : stored.children) {
    if (std::string problem = ProblemForJavaReader(child); !problem.empty()) return problem;
  }
  return "";
}

struct FitCheck {
  TableFormat format;
  bool by_id;
  const std::string& path;
  bool is_own_table;

  Status Level(const Columns& columns, const std::vector<StoredColumn>& level) const {
    for (const Column& column : columns) {
      const size_t position = &column - columns.data();
      const StoredColumn* stored = FindStored(column, level, by_id, position);
      if (format == TableFormat::kIceberg) {
        // Where a file has no ids, the name mapping follows the source.
        if (std::ranges::any_of(level, &StoredColumn::id) &&
            stored != FindStored(column, level, true, position))
          return Refuse("the column {} under another field id than the table's", column.name);
      } else {
        // Some of these readers ignore a name's case, and some do not.
        const std::string& name = PhysicalNameOf(column);
        if (stored != FindStored({name}, level, false, position) ||
            (stored != nullptr && stored->name != name))
          return Refuse("the column {} renamed, or dropped and added again", column.name);
      }
      if (stored != nullptr) TRY(Field(column, *stored));
    }
    return {};
  }

  Status Field(const Column& column, const StoredColumn& stored) const {
    const bool is_iceberg = format == TableFormat::kIceberg;
    if (stored.time_form == StoredColumn::TimeForm::kNanos)
      return Refuse("the column {} in nanoseconds", column.name);
    if (!IsSameStorage(stored.type, column.type) &&
        !((is_iceberg || is_own_table) && IsPromotion(stored.type, column.type))) {
      return Refuse("the {} column {} stored as {}", ToString(column.type), column.name,
                    ToString(stored.type));
    }
    if (is_iceberg && stored.id != 0 && stored.id != column.id)
      return Refuse("a {} with another field id than the table's", column.name);
    if (column.type.kind == ColumnKind::kStruct) return Level(column.children, stored.children);
    for (const auto& [child, stored_child] : std::views::zip(column.children, stored.children))
      TRY(Field(child, stored_child));
    return {};
  }

  template <class... Args>
  std::unexpected<Error> Refuse(fmt::format_string<Args...> what, Args&&... args) const {
    return Misread(format, path, fmt::format(what, std::forward<Args>(args)...));
  }
};

}  // namespace

bool IsSameStorage(const ColumnType& stored, const ColumnType& type) {
  if (stored.kind == ColumnKind::kOther) return false;
  const auto is_bytes = [](const ColumnType& candidate) {
    return candidate.kind == ColumnKind::kString || candidate.kind == ColumnKind::kBinary;
  };
  return RowTypeOf({.type = stored}) == RowTypeOf({.type = type}) ||
         (is_bytes(stored) && is_bytes(type));
}

bool IsSameOrPromoted(const ColumnType& stored, const ColumnType& type) {
  return IsSameStorage(stored, type) || IsPromotion(stored, type);
}

std::string WarningForIceberg(const TableLayout& layout, const std::string& path,
                              const Footer& footer) {
  for (const Column& column : layout.columns) {
    const StoredColumn* stored = FindStored(column, footer.columns, layout.by_id);
    if (const std::string problem = stored == nullptr ? "" : ProblemForJavaReader(*stored);
        !problem.empty()) {
      return fmt::format(
          "in {} the column {} {}. PyIceberg reads that, but Spark's Iceberg reader fails on it. "
          "In Spark, read such columns through another format",
          path, column.name, problem);
    }
  }
  return "";
}

bool FitsExactly(const TableLayout& layout, const Footer& footer) {
  return !footer.overrides_arrow_types &&
         HasExactly(layout.columns, footer.columns, layout.by_id, true);
}

std::unexpected<Error> Misread(TableFormat format, std::string_view path, std::string_view what) {
  return Invalid(
      "{0} has {1}, which {2} readers would get wrong. Rewrite it, or leave {2} out of the targets",
      path, what, NameOf(format));
}

Status CheckFileFits(TableFormat format, const TableLayout& layout, const Footer& footer,
                     const DataFile& file, bool is_own_table) {
  const FitCheck check{format, layout.by_id, file.path, is_own_table};
  Columns from_file;
  for (const Column& column : layout.columns) {
    const bool is_partition = std::ranges::contains(layout.partition_by, column.name);
    const auto value = file.partition.find(column.name);
    const bool is_left_out = value != file.partition.end() && value->second &&
                             FindStored(column, footer.columns, layout.by_id) == nullptr;
    if (is_left_out && (!is_partition || format == TableFormat::kHudi))
      return check.Refuse("its value of {} only in the source's metadata", column.name);
    if (!is_partition || format != TableFormat::kDelta) from_file.push_back(column);
  }
  return check.Level(from_file, footer.columns);
}

}  // namespace tailrace::lake
