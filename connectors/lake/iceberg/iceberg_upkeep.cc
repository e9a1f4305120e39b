#include "connectors/lake/iceberg/iceberg_upkeep.h"

#include "common/base/crash_points.h"
#include "connectors/lake/iceberg/iceberg_snapshot.h"
#include "connectors/lake/iceberg/snapshot_retention.h"
#include "connectors/lake/model/hadoop_files.h"
#include "connectors/lake/model/paths.h"

namespace tailrace::lake {

Result<std::vector<std::string>> IcebergCleaner::FilesOf(const Json& snapshot) const {
  std::vector<std::string> names;
  for (const ManifestRef& manifest : TRY(reader_.ManifestsOf(snapshot))) {
    names.emplace_back(FileNameOf(manifest.path));
    if (!manifest.holds_deletes) continue;
    for (const Json& entry :
         TRY(ReadManifest(storage_, reader_.Locate(manifest.path), manifest)).entries) {
      if (StatusOf(entry) != EntryStatus::kDeleted)
        names.emplace_back(FileNameOf(entry.at("data_file").at("file_path").get<std::string>()));
    }
  }
  return names;
}

// A snapshot gets these files from its parent, or writes them itself. So every one that
// outlives the snapshot that wrote it is listed by a snapshot whose parent has expired.
Result<std::set<std::string>> IcebergCleaner::InheritedFiles() {
  const SnapshotsById snapshots = IndexSnapshots(reader_.Metadata());
  std::erase_if(files_of_roots_,
                [&](const auto& entry) { return !snapshots.contains(entry.first); });
  std::set<std::string> inherited;
  for (const auto& [id, snapshot] : snapshots) {
    const Json parent = snapshot->value("parent-snapshot-id", Json());
    if (!parent.is_null() && snapshots.contains(parent)) continue;
    if (!files_of_roots_.contains(id)) files_of_roots_[id] = TRY(FilesOf(*snapshot));
    inherited.insert(files_of_roots_[id].begin(), files_of_roots_[id].end());
  }
  return inherited;
}

Status IcebergCleaner::Run(const OwnerCheck& check_owner) {
  if (reader_.State().last_commit.empty()) return {};
  const Json& metadata = reader_.Metadata();
  const Result<std::set<std::string>> read = InheritedFiles();
  // Another writer has gone on and cleaned up since our Refresh.
  if (FailedWith(read, ErrorKind::kNotFound)) return {};
  const std::set<std::string> inherited = TRY(read);
  std::set<int64_t> sequences;
  for (const Json& snapshot : metadata.at("snapshots"))
    sequences.insert(snapshot.value("sequence-number", int64_t{0}));
  const int64_t last_sequence = metadata.at("last-sequence-number");
  const int64_t oldest_version =
      IcebergVersionOf(reader_.MetadataName()).value_or(0) - MetadataFilesKept(metadata);

  for (const std::string& name : reader_.Listing()) {
    const std::optional<int64_t> version = IcebergVersionOf(WithoutChecksumAffixes(name));
    // A file with a later sequence number belongs to a commit that is under way.
    const std::optional<int64_t> sequence = SequenceOfOwnFile(name);
    const bool has_expired = sequence && *sequence <= last_sequence &&
                             !sequences.contains(*sequence) && !inherited.contains(name);
    if (!has_expired && version.value_or(oldest_version) >= oldest_version) continue;
    TRY(check_owner());
    TRY(storage_.Delete(reader_.Folder() + "/" + name));
    CrashPoint("iceberg-file-deleted");
  }
  return {};
}

}  // namespace tailrace::lake
