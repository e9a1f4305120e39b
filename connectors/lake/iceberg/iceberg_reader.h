#pragma once

#include "connectors/lake/iceberg/delete_files.h"
#include "connectors/lake/iceberg/iceberg_manifests.h"
#include "connectors/lake/iceberg/metadata_files.h"
#include "connectors/lake/iceberg/rest_catalog.h"

namespace tailrace::lake {

/// Reads the metadata that the table's catalog has, or else the newest file of `metadata/`. Paths
/// under the location that it records are taken to be under the table's path, so a table that was
/// copied reads as the copy.
// NOLINTNEXTLINE(bugprone-exception-escape): the JSON library's destructor allocates
class IcebergReader : public TableReader {
 public:
  /// How a manifest has a live data file.
  struct Listed {
    std::string uri;
    int spec_id = 0;
    int64_t sequence_number = 0;
  };

  explicit IcebergReader(const TableContext& context)
      : context_(context), folder_(context.path + "/metadata"), finder_(context.storage, folder_) {
    if (context.settings.catalog_entry)
      catalog_ = std::make_unique<RestCatalog>(*context.settings.catalog_entry);
  }

  Status Refresh() override;
  const TableState& State() const override { return state_; }
  Result<std::vector<TableCommit>> CommitsAfter(const std::string& id) override;
  Result<const KeptHistory*> Kept() override;

  /// Null if the table has no name in a catalog.
  RestCatalog* Catalog() const { return catalog_.get(); }
  /// Whether the metadata came from the catalog.
  bool IsInCatalog() const { return is_in_catalog_; }
  const std::string& Folder() const { return folder_; }
  /// What is in that folder.
  const std::vector<std::string>& Listing() const { return listing_; }
  /// Empty while there is no table.
  const std::string& MetadataName() const { return metadata_name_; }
  const Json& Metadata() const { return metadata_; }
  /// The current snapshot's manifests, and the live files of each, by KeyOfEntry.
  const std::vector<ManifestRef>& Manifests() const { return manifests_; }
  const std::set<std::string>& FilesOf(const ManifestRef& manifest) const {
    return files_of_.at(manifest.path);
  }
  int64_t LiveBytes() const { return live_bytes_; }
  const Listed& ListingOf(const std::string& path) const { return listed_.at(path); }
  /// The current snapshot's, by KeyOfEntry.
  const std::map<std::string, DeleteFile>& DeleteFiles() const { return delete_files_; }
  /// Whether the data file at `path` is live, and `file` deletes the rows of it that it names.
  bool Applies(const DeleteFile& file, const std::string& path) const;
  Locator GetLocator() const { return std::bind_front(&IcebergReader::Locate, this); }
  /// Of any snapshot.
  Result<std::vector<ManifestRef>> ManifestsOf(const Json& snapshot) const;
  /// Where a path that the metadata names is now.
  std::string Locate(std::string_view stored) const;
  /// The reverse, for a new path. It has a scheme, as the specification demands. It is spelled as
  /// Hadoop spells it, since Apache XTable compares paths by their text.
  std::string UriOf(const std::string& path) const;

 private:
  Status Update();
  Status RefreshFromFolder();
  Status RefreshFromCatalog(RestCatalog::Loaded loaded);
  Status Load(Json metadata);
  Status LoadFiles();
  Status AddDataFile(const Json& entry, const ManifestRef& manifest);
  Result<DeleteFile> DeleteFileOf(const Json& entry, const ManifestRef& manifest) const;
  void ApplyDeletes();
  void Forget();
  Status AddFilesOf(const Json& snapshot, std::set<std::string>& manifests_read);
  Result<DataFile> FileOf(const Json& entry, const ManifestRef& manifest) const;
  Result<TableCommit> CommitOf(const Json& snapshot) const;
  Status CheckManifestsExist() const;
  const Json* FindSnapshot(const Json& id) const;

  const TableContext& context_;
  std::string folder_;
  MetadataFinder finder_;
  std::unique_ptr<RestCatalog> catalog_;
  bool is_in_catalog_ = false;
  std::vector<std::string> listing_;
  std::string metadata_name_;
  Micros metadata_time_ = 0;
  Json metadata_;
  std::string location_;
  std::vector<ManifestRef> manifests_;
  std::map<std::string, std::set<std::string>> files_of_;
  std::map<std::string, Listed> listed_;
  std::map<std::string, DeleteFile> delete_files_;
  int64_t live_bytes_ = 0;
  TableState state_;
  KeptHistory kept_;
  /// The snapshots whose files `kept_` has.
  std::set<int64_t> kept_for_;
};

}  // namespace tailrace::lake
