#include "connectors/lake/model/table_folders.h"

#include <algorithm>

#include "connectors/lake/model/data_files.h"

namespace tailrace::lake {
namespace {

// Iceberg's folder is not among these, since a Hudi partition may have the same name.
bool IsMetadataFolder(std::string_view name) {
  return name == kMirrorFolder || name == kOwnFolder ||
         name == MetadataFolderOf(TableFormat::kDelta);
}

// A listing does not tell files from folders, and trying each name as a folder costs a request.
bool IsMetadataFile(std::string_view folder, std::string_view name) {
  if (name.starts_with(".hoodie") || (name.starts_with('.') && name.ends_with(".crc"))) return true;
  if (name.starts_with("deletion_vector_") && name.ends_with(".bin")) return true;
  return folder == "metadata/" &&
         std::ranges::any_of(
             std::array{".avro", ".json", ".text", ".stats", ".gz", ".puffin", "-deletes.parquet"},
             [&](const char* ending) { return name.ends_with(ending); });
}

Status ListInto(DataListing& listing, Storage& storage, const std::string& table,
                const std::string& folder) {
  for (const std::string& name : TRY(storage.List(fmt::format("{}/{}", table, folder)))) {
    if (IsMetadataFile(folder, name) || (folder.empty() && IsMetadataFolder(name))) continue;
    const bool is_hidden = name.starts_with('.');
    if (is_hidden && name.contains(".log.")) {
      if (!name.ends_with("cdc")) listing.log_files.push_back(folder + name);
    } else if (name.ends_with(kDataFileExtension) && !name.contains('=')) {
      if (!is_hidden) listing.parquet_files.push_back(folder + name);
    } else {
      TRY(ListInto(listing, storage, table, folder + name + "/"));
    }
  }
  return {};
}

}  // namespace

Result<DataListing> ListDataFolders(Storage& storage, const std::string& table) {
  DataListing listing;
  TRY(ListInto(listing, storage, table, ""));
  return listing;
}

}  // namespace tailrace::lake
