#include "connectors/lake/sync/translation.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "connectors/lake/delta/delta_schema.h"
#include "connectors/lake/hudi/hudi_schema.h"
#include "connectors/lake/model/avro_name.h"
#include "connectors/lake/model/partition_paths.h"
#include "connectors/lake/sync/file_fit.h"
#include "connectors/lake/sync/partition_values.h"

namespace tailrace::lake {
namespace {

// Some sources number their columns, but not the items of their lists and maps. The ids for those
// start here, far above any that the source will assign.
constexpr int kFirstSpareId = 100'000;

std::string SignatureOf(const std::vector<StoredColumn>& columns) {
  std::string text;
  for (const StoredColumn& column : columns) {
    text += fmt::format("{}:{}:{}:{}({})", column.name, column.id, ToString(column.type),
                        static_cast<int>(column.time_form), SignatureOf(column.children));
  }
  return text;
}

// Iceberg's writers store a name that Avro does not allow in another form: `unit price` becomes
// `unit_x20price`. Delta finds such a column only through column mapping. This gives each field its
// physical name, from `files` or else from the target's columns, and returns whether any differs.
bool SetPhysicalNames(Column& parent, const Column* known,
                      const std::vector<const StoredColumn*>& files, bool by_id) {
  bool differs = false;
  for (size_t i = 0; i < parent.children.size(); ++i) {
    Column& column = parent.children[i];
    const Column* before = known == nullptr ? nullptr : FindByName(known->children, column.name);
    std::vector<const StoredColumn*> stored;
    for (const StoredColumn* file : files) {
      if (const StoredColumn* child = FindStoredChild(parent, i, file, by_id))
        stored.push_back(child);
    }
    if (parent.type.kind == ColumnKind::kStruct) {
      column.physical_name = before == nullptr ? column.name : PhysicalNameOf(*before);
      if (!stored.empty() && column.name != AvroName(column.name))
        column.physical_name = stored[0]->name;
      differs |= column.physical_name != column.name;
    }
    differs |= SetPhysicalNames(column, before, stored, by_id);
  }
  return differs;
}

void MapColumnsIfNeeded(const TableLayout& known, const std::map<std::string, Footer>& samples,
                        TableLayout& layout) {
  const ColumnType whole{ColumnKind::kStruct};
  std::vector<StoredColumn> roots;
  roots.reserve(samples.size());
  std::vector<const StoredColumn*> files;
  files.reserve(samples.size());
  for (const auto& [path, footer] : samples)
    files.push_back(&roots.emplace_back("", whole, footer.columns));
  Column mapped{.type = whole, .children = layout.columns};
  const Column before{.type = whole, .children = known.columns};
  if (SetPhysicalNames(mapped, &before, files, layout.by_id) || UsesColumnMapping(known))
    layout.columns = std::move(mapped.children);
}

}  // namespace

Result<Translation> Translation::For(Storage& storage, const TableState& source,
                                     const Table& target, bool copies, Basis basis) {
  Translation translation(storage, target.Format(), copies);
  translation.is_own_table_ = source.properties.contains(kOwnTableProperty);
  TableLayout& layout = translation.layout_;
  layout = source.layout.value_or(TableLayout());
  layout.transforms.clear();
  layout.lineage_columns.clear();
  TRY(translation.CheckColumns(target));
  const TableLayout known = target.State().layout.value_or(TableLayout());
  const bool is_afresh = basis == Basis::kFiles;
  if (!is_afresh) TRY(translation.KeepPartitions(known, target));
  const Samples samples =
      basis == Basis::kKnownColumns ? Samples() : TRY(translation.SampleFooters(source, is_afresh));
  translation.ChooseIds(known, samples, is_afresh);
  translation.RelaxPartitionColumns(known, samples);
  if (translation.format_ == TableFormat::kDelta) MapColumnsIfNeeded(known, samples, layout);

  for (const auto& [path, footer] : samples) {
    DataFile file = source.files.at(path);
    TRY(translation.Describe(file));
    if (translation.format_ == TableFormat::kIceberg && translation.warning_.empty())
      translation.warning_ = WarningForIceberg(layout, path, footer);
  }
  return translation;
}

Status Translation::CheckColumns(const Table& target) const {
  if (format_ == TableFormat::kIceberg) {
    std::set<std::string> paths;
    std::string twice;
    ForEachColumn(layout_.columns, [&](const Column&, const std::string& path) {
      if (!paths.insert(path).second) twice = path;
    });
    if (twice.empty()) return {};
    return Invalid(
        "a column and a field are both named '{}' in Iceberg. Rename one, or leave iceberg out of "
        "the targets",
        twice);
  }
  if (const Column* twin = FindCaseTwin(layout_.columns)) {
    return Invalid(
        "two columns are named '{0}' but for their case, which {1} readers ignore. Rename one, or "
        "leave {1} out of the targets",
        twin->name, NameOf(format_));
  }
  if (format_ == TableFormat::kHudi) return CheckHudiColumns(layout_.columns);
  bool has_uuid = false;
  ForEachColumn(layout_.columns, [&](const Column& column, const std::string&) {
    has_uuid |= column.type.kind == ColumnKind::kUuid;
  });
  return has_uuid ? Misread(format_, target.Path(), "a column of the type uuid") : Status();
}

Status Translation::KeepPartitions(const TableLayout& known, const Table& target) {
  layout_.partition_by = known.partition_by;
  layout_.transforms = known.transforms;
  std::vector<std::string> names = known.partition_by;
  for (const PartitionTransform& transform : known.transforms) names.push_back(transform.column);
  for (const std::string& name : names) {
    const Column* column = FindByName(layout_.columns, name);
    if (column != nullptr && IsSameOrPromoted(known.ColumnNamed(name).type, column->type)) continue;
    return Unwritable(
        target.Describe(),
        fmt::format("partitions by {}, a column that its source has dropped or changed", name));
  }
  return {};
}

// With `may_drop_partitions`, it also drops the partition columns that the target cannot hold.
Result<Translation::Samples> Translation::SampleFooters(const TableState& source,
                                                        bool may_drop_partitions) {
  if (may_drop_partitions) {
    std::erase_if(layout_.partition_by, [&](const std::string& name) {
      const ColumnType& type = layout_.ColumnNamed(name).type;
      if (format_ == TableFormat::kHudi) return !CanNameFolders(type);
      return type.kind == ColumnKind::kBinary || type.kind == ColumnKind::kUuid;
    });
  }
  Samples samples;
  std::set<std::string> signatures;
  for (const auto& entry : source.files) {
    DataFile file = entry.second;
    Footer footer = TRY(ReadFooter(*storage_, file.path));
    if (may_drop_partitions) {
      for (const std::string& name : TRY(ResolvePartition(footer, file)))
        std::erase(layout_.partition_by, name);
    }
    if (signatures.insert(SignatureOf(footer.columns)).second)
      samples[file.path] = std::move(footer);
  }
  return samples;
}

// PyIceberg looks for a required column in the file, even when the partition has its value.
void Translation::RelaxPartitionColumns(const TableLayout& known, const Samples& samples) {
  for (Column& column : layout_.columns) {
    if (!std::ranges::contains(layout_.partition_by, column.name)) continue;
    const Column* before = FindByName(known.columns, column.name);
    const auto has_it = [&](const auto& sample) {
      return FindStored(column, sample.second.columns, layout_.by_id) != nullptr;
    };
    column.required &= samples.empty() ? before != nullptr && before->required
                                       : std::ranges::all_of(samples, has_it);
  }
}

void Translation::RequireAs(const TableLayout& source) {
  for (Column& column : layout_.columns) column.required = source.ColumnNamed(column.name).required;
}

void Translation::ChooseIds(const TableLayout& known, const Samples& samples, bool prefers_files) {
  if (std::ranges::any_of(layout_.columns, &Column::id))
    layout_.last_id = std::max(layout_.last_id, kFirstSpareId);
  layout_.last_id = std::max(layout_.last_id, known.last_id);
  if (!prefers_files) InheritIds(layout_, known.columns);
  for (const auto& [path, footer] : samples) AdoptFileIds(layout_, footer);
  if (prefers_files) InheritIds(layout_, known.columns);
  AssignFreshIds(layout_);
}

Result<std::vector<std::string>> Translation::ResolvePartition(const Footer& footer,
                                                               DataFile& file) const {
  const auto can_hold = [&](const std::string& name, const std::optional<std::string>& value) {
    if (!value || format_ == TableFormat::kIceberg) return true;
    return !value->empty() && (format_ == TableFormat::kDelta || CanNameFolder(name, *value));
  };
  std::vector<std::string> unresolved;
  for (const std::string& name : layout_.partition_by) {
    TRY(FindPartitionValue(*storage_, layout_, footer, name, file));
    if (!file.partition.contains(name) || !can_hold(name, file.partition[name]))
      unresolved.push_back(name);
  }
  for (const PartitionTransform& transform : layout_.transforms) {
    TRY(FindPartitionValue(*storage_, layout_, footer, transform, file));
    if (!file.partition.contains(transform.Name())) unresolved.push_back(transform.Name());
  }
  return unresolved;
}

Result<Footer> Translation::Describe(DataFile& file) const {
  Footer footer = TRY(ReadFooter(*storage_, file.path));
  DescribeFile(footer, layout_, file);
  if (const std::vector<std::string> names = TRY(ResolvePartition(footer, file)); !names.empty()) {
    return Invalid(
        "{} has no single value of {} that a {} partition can hold. Remove the target's metadata, "
        "to have it synced afresh without that partition",
        file.path, names[0], NameOf(format_));
  }
  if (!copies_) TRY(CheckFileFits(format_, layout_, footer, file, is_own_table_));
  return footer;
}

}  // namespace tailrace::lake
