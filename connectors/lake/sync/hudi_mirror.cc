#include "connectors/lake/sync/hudi_mirror.h"

#include <algorithm>

#include "common/base/crash_points.h"
#include "common/base/hash.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/model/partition_paths.h"
#include "connectors/lake/model/paths.h"
#include "connectors/lake/model/table_folders.h"
#include "connectors/lake/sync/file_fit.h"
#include "connectors/lake/table_rows.h"

namespace tailrace::lake {
namespace {

constexpr const char* kPlacingMarker = "/.hoodie/.aux/tailrace.placing";

// Empty folders must go too. hudi-rs reads only the folders that have no folder inside them.
Status DeletePartitions(Storage& storage, const std::string& folder) {
  for (const std::string& name : TRY(storage.List(folder))) {
    const std::string path = fmt::format("{}/{}", folder, name);
    const bool is_partition = name.contains('=');
    if (is_partition) TRY(DeletePartitions(storage, path));
    if (is_partition || name.ends_with(kDataFileExtension) || name == ".hoodie_partition_metadata")
      TRY(storage.Delete(path));
  }
  return {};
}

}  // namespace

Result<bool> CanShowInPlace(Storage& storage, const Table& source) {
  if (!source.State().properties.contains(kOwnTableProperty)) return false;
  if (source.State().HasDeletedRows() && !IsMergeOnRead(source.State().properties)) return false;
  const TableLayout layout = source.State().layout.value_or(TableLayout());
  const DataListing listed = TRY(ListDataFolders(storage, source.Path()));
  return layout.transforms.empty() &&
         std::ranges::all_of(listed.parquet_files, [&](const std::string& path) {
           return DataFileName::OfPath(path) &&
                  std::ranges::count(path, '/') == std::ssize(layout.partition_by);
         });
}

Status CheckHudiCanShow(const std::string& table, const std::string& path) {
  if (RelativeTo(table, path) && DataFileName::OfPath(path)) return {};
  return Invalid(
      "another engine added {0} to the table, and Hudi cannot show a file of that name in place. "
      "Remove "
      "{1}/.hoodie, to have Hudi kept as a mirror in {1}/{2}",
      path, table, kMirrorFolder);
}

Result<std::vector<std::string>> FindOrphanFiles(Storage& storage, const Table& source,
                                                 const std::string& after) {
  // A file with a later instant is no orphan, since it may be about to be committed.
  const std::string latest = LatestInstant(source.State());
  std::vector<std::string> orphans;
  for (const std::string& relative : TRY(ListDataFolders(storage, source.Path())).parquet_files) {
    const std::string path = source.Path() + "/" + relative;
    TRY(CheckHudiCanShow(source.Path(), path));
    const bool is_past = InstantOf(path) <= latest && InstantOf(path) > after;
    if (is_past && !source.State().files.contains(path)) orphans.push_back(path);
  }
  return orphans;
}

Status CheckHudiCanShow(const std::string& table, const TableLayout& layout, const DataFile& file) {
  TRY(CheckHudiCanShow(table, file.path));
  if (RelativeTo(table, FolderOf(file.path)).value_or("") == PartitionPath(layout, file.partition))
    return {};
  return Invalid(
      "the table's partitions have changed, and Hudi cannot show {0} in place. Remove {1}/.hoodie, "
      "to have Hudi kept as a mirror in {1}/{2}",
      file.path, table, kMirrorFolder);
}

Status ClearMirror(Storage& storage, const std::string& mirror) {
  // Without this file there is no table, so no reader sees part of one.
  TRY(storage.Delete(mirror + "/.hoodie/hoodie.properties"));
  for (const std::string& name : TRY(storage.List(mirror + "/.hoodie"))) {
    if (std::isdigit(name[0]) != 0) TRY(storage.Delete(fmt::format("{}/.hoodie/{}", mirror, name)));
  }
  return DeletePartitions(storage, mirror);
}

Status MarkPlacing(Storage& storage, const std::string& mirror) {
  return UnlessExists(storage.Create(mirror + kPlacingMarker, std::string_view()));
}

Status UnmarkPlacing(Storage& storage, const std::string& mirror) {
  return storage.Delete(mirror + kPlacingMarker);
}

Result<bool> WasLeftPlacing(Storage& storage, const std::string& mirror) {
  return storage.Exists(mirror + kPlacingMarker);
}

std::string MirrorKeyOfSource(const std::string& path, const DeletedRows& deleted) {
  const std::vector<uint32_t> positions = ValuesOf(deleted.Positions());
  Checksum content;
  content.Add(path);
  content.Add({reinterpret_cast<const char*>(positions.data()), std::span(positions).size_bytes()});
  return content.Hex() + Checksum::Of(FileNameOf(path));
}

std::string MirrorKeyOfCopy(const std::string& path) {
  const std::string_view name = FileNameOf(path);
  return std::string(name.substr(0, name.find('-')));
}

Status AddToMirror(Storage& storage, const std::string& mirror, const Translation& translation,
                   const Footer& footer, const std::string& instant, DataFile& file) {
  // The file id includes the instant. The source may remove a file and add it again, but Hudi never
  // shows a file id again once it has been replaced.
  const DataFileName name{MirrorKeyOfSource(file.path, file.deleted) + "-" + instant, "0-0-0",
                          instant};
  const std::string folder = PartitionPath(translation.Layout(), file.partition);
  const std::string to =
      fmt::format("{}/{}{}{}", mirror, folder, folder.empty() ? "" : "/", name.ToString());
  if (file.deleted.Empty() && FitsExactly(translation.Layout(), footer)) {
    TRY(storage.LinkOrCopy(file.path, to));
  } else {
    file.bytes = TRY(CopyFileRows(storage, translation.Layout(), file, to));
  }
  file.path = to;
  file.rows -= std::exchange(file.deleted, {}).Count();
  CrashPoint("mirror-file-placed");
  return {};
}

}  // namespace tailrace::lake
