#include "connectors/lake/iceberg/iceberg_reader.h"

#include <algorithm>
#include <ranges>

#include "common/row/text_values.h"
#include "connectors/lake/iceberg/iceberg_schema.h"
#include "connectors/lake/iceberg/partition_specs.h"
#include "connectors/lake/iceberg/snapshot_retention.h"
#include "connectors/lake/model/paths.h"
#include "connectors/storage/any_storage.h"

namespace tailrace::lake {
namespace {

std::string Plain(std::string_view stored) {
  std::string location = PlainLocation(stored.substr(stored.starts_with("./") ? 2 : 0));
  if (location.ends_with('/')) location.pop_back();
  return location;
}

Properties TextsOf(const Json& object) {
  Properties properties;
  for (const auto& [name, value] : object.items()) {
    if (value.is_string()) properties[name] = value;
  }
  return properties;
}

}  // namespace

std::string IcebergReader::Locate(std::string_view stored) const {
  const std::string plain = Plain(stored);
  const std::optional<std::string_view> relative = RelativeTo(location_, plain);
  return relative ? fmt::format("{}/{}", context_.path, *relative) : plain;
}

std::string IcebergReader::UriOf(const std::string& path) const {
  // After a scheme, PyIceberg would take these two characters for the end of the path.
  if (!IsInObjectStore(path))
    return path.contains('#') || path.contains('?') ? path : "file:" + path;
  if (!path.starts_with("s3:")) return path;
  std::string scheme = context_.settings.s3_scheme;
  if (scheme.empty() && state_.layout) {
    const std::string location = metadata_.at("location");
    if (location.starts_with("s3")) scheme = location.substr(0, location.find(':'));
  }
  return scheme.empty() ? path : scheme + path.substr(path.find(':'));
}

const Json* IcebergReader::FindSnapshot(const Json& id) const {
  if (!metadata_.contains("snapshots")) return nullptr;
  const Json& snapshots = metadata_["snapshots"];
  for (size_t i = snapshots.size(); i > 0; --i) {
    if (snapshots[i - 1].at("snapshot-id") == id) return &snapshots[i - 1];
  }
  return nullptr;
}

Result<std::vector<ManifestRef>> IcebergReader::ManifestsOf(const Json& snapshot) const {
  if (!snapshot.contains("manifest-list"))
    return Unsupported(context_.path, "a snapshot without a manifest list");
  return ReadManifestList(context_.storage, Locate(snapshot["manifest-list"].get<std::string>()));
}

Result<DataFile> IcebergReader::FileOf(const Json& entry, const ManifestRef& manifest) const {
  const Json& file = entry.at("data_file");
  const std::string path = Locate(file.at("file_path").get<std::string>());
  const std::string format = file.at("file_format");
  if (file["content"] == 2) {
    return Unsupported(context_.path, "equality delete files, such as " + path,
                       "Rewrite its data files, and have its writers delete by position");
  }
  if (strcasecmp(format.c_str(), "parquet") != 0 && strcasecmp(format.c_str(), "puffin") != 0)
    return Unsupported(context_.path,
                       (manifest.holds_deletes ? "delete files in " : "data files in ") + format);
  const TableLayout& layout =
      state_.layout.value();  // NOLINT(bugprone-unchecked-optional-access): Load sets it first
  DataFile found{
      path, PartitionOfEntry(entry, IcebergPartitionFields(metadata_, manifest.spec_id), layout),
      file.at("file_size_in_bytes")};
  if (const Json first = file.value("first_row_id", Json()); !first.is_null())
    found.lineage = {first, entry.at("sequence_number")};
  return found;
}

Status IcebergReader::AddDataFile(const Json& entry, const ManifestRef& manifest) {
  DataFile file = TRY(FileOf(entry, manifest));
  const std::string path = file.path;
  live_bytes_ += file.bytes;
  listed_[path] = {entry["data_file"]["file_path"], manifest.spec_id, entry["sequence_number"]};
  if (state_.files.emplace(path, std::move(file)).second) return {};
  return Unsupported(context_.path, "the file " + path + " twice");
}

Result<DeleteFile> IcebergReader::DeleteFileOf(const Json& entry,
                                               const ManifestRef& manifest) const {
  const Json& stored = entry.at("data_file");
  DataFile listed = TRY(FileOf(entry, manifest));
  DeleteFile file{std::move(listed.path),      entry.at("sequence_number"), manifest.spec_id,
                  std::move(listed.partition), stored.at("record_count"),   listed.bytes};
  if (!stored.value("content_offset", Json()).is_null()) {
    file.vector = {Locate(stored.at("referenced_data_file").get<std::string>()),
                   stored["content_offset"], stored.at("content_size_in_bytes")};
  }
  if (context_.reads_deletes) TRY(ReadDeletes(context_.storage, GetLocator(), file));
  return file;
}

bool IcebergReader::Applies(const DeleteFile& file, const std::string& path) const {
  const auto data = listed_.find(path);
  return data != listed_.end() && data->second.sequence_number <= file.sequence_number;
}

void IcebergReader::ApplyDeletes() {
  std::map<std::string, Bitmap> deleted;
  for (const auto& entry : delete_files_) {
    for (const auto& [path, positions] : entry.second.positions) {
      if (Applies(entry.second, path)) deleted[path] |= positions;
    }
  }
  for (auto& [path, file] : state_.files) {
    const auto found = deleted.find(path);
    file.deleted = found == deleted.end() ? DeletedRows() : DeletedRows(std::move(found->second));
  }
}

// Manifests and delete files never change, so only the new ones are read.
Status IcebergReader::LoadFiles() {
  const bool had_deletes = !delete_files_.empty();
  // These may come back in a new manifest.
  std::map<std::string, DeleteFile> unlisted;
  std::erase_if(files_of_, [&](const auto& known) {
    if (std::ranges::contains(manifests_, known.first, &ManifestRef::path)) return false;
    for (const std::string& key : known.second) {
      unlisted.insert(delete_files_.extract(key));
      if (listed_.erase(key) > 0) live_bytes_ -= state_.files.extract(key).mapped().bytes;
    }
    return true;
  });
  for (const ManifestRef& manifest : manifests_) {
    const auto [known, is_new] = files_of_.try_emplace(manifest.path);
    if (!is_new) continue;
    for (const Json& entry :
         TRY(ReadManifest(context_.storage, Locate(manifest.path), manifest)).entries) {
      if (StatusOf(entry) == EntryStatus::kDeleted) continue;
      const std::string& key = *known->second.insert(KeyOfEntry(entry, GetLocator())).first;
      if (!manifest.holds_deletes) {
        TRY(AddDataFile(entry, manifest));
      } else if (!delete_files_.insert(unlisted.extract(key)).inserted) {
        delete_files_[key] = TRY(DeleteFileOf(entry, manifest));
      }
    }
  }
  if (had_deletes || !delete_files_.empty()) ApplyDeletes();
  return {};
}

void IcebergReader::Forget() {
  state_ = {};
  files_of_.clear();
  listed_.clear();
  delete_files_.clear();
  live_bytes_ = 0;
}

Status IcebergReader::Load(Json metadata) {
  metadata_ = std::move(metadata);
  location_ = Plain(metadata_.at("location").get<std::string>());
  if (is_in_catalog_ && location_ != context_.path) {
    return Invalid("{} is at {}, not at {}. Correct the path, leave it out, or choose another name",
                   catalog_->Describe(), location_, context_.path);
  }
  // A catalog may list them in any order.
  if (is_in_catalog_ && metadata_.contains("snapshots")) {
    std::ranges::stable_sort(
        metadata_["snapshots"].get_ref<Json::array_t&>(), {},
        [](const Json& snapshot) { return snapshot.value("sequence-number", int64_t{0}); });
  }
  TableLayout layout = TRY(FromIcebergMetadata(context_.path, metadata_));
  // Partition values are kept by their columns' names.
  if (state_.layout != layout) {
    Forget();
    state_.layout = std::move(layout);
  }
  state_.properties = TextsOf(metadata_.value("properties", Json::object()));
  const Json* current = FindSnapshot(metadata_.value("current-snapshot-id", Json()));
  state_.last_commit = current == nullptr ? "" : current->at("snapshot-id").dump();
  state_.last_commit_time =
      current == nullptr ? 0 : current->at("timestamp-ms").get<int64_t>() * kMillisecond;
  manifests_ = current == nullptr ? std::vector<ManifestRef>() : TRY(ManifestsOf(*current));
  return LoadFiles();
}

// Manifests are cached, so without this check, one that another engine deleted would go unnoticed.
Status IcebergReader::CheckManifestsExist() const {
  for (const ManifestRef& manifest : manifests_) {
    const std::string path = Locate(manifest.path);
    if (FolderOf(path) != folder_ || std::ranges::binary_search(listing_, FileNameOf(path)))
      continue;
    if (!TRY(context_.storage.Exists(path)))
      return Fail(ErrorKind::kNotFound, "{} is missing", path);
  }
  return {};
}

Status IcebergReader::RefreshFromFolder() {
  const std::string known = std::exchange(metadata_name_, TRY(finder_.Newest(listing_)));
  if (metadata_name_.empty()) return {};
  const std::string path = folder_ + "/" + metadata_name_;
  const Micros time = TRY(context_.storage.Open(path))->ModifiedAt();
  if (std::exchange(metadata_time_, time) == time && known == metadata_name_) return {};
  Json metadata = TRY(ReadMetadataFile(context_.storage, path));
  return CatchJsonErrors(path, [&] { return Load(std::move(metadata)); });
}

Status IcebergReader::RefreshFromCatalog(RestCatalog::Loaded loaded) {
  const std::string known = std::exchange(metadata_name_, FileNameOf(loaded.metadata_location));
  if (known == metadata_name_) return {};
  return CatchJsonErrors(catalog_->Describe(), [&] { return Load(std::move(loaded.metadata)); });
}

Status IcebergReader::Update() {
  std::optional<RestCatalog::Loaded> listed;
  if (catalog_) listed = TRY(catalog_->Load());
  listing_ = TRY(context_.storage.List(folder_));
  is_in_catalog_ = listed.has_value();
  Status loaded = listed ? RefreshFromCatalog(*std::move(listed)) : RefreshFromFolder();
  if (loaded && !metadata_name_.empty()) loaded = CheckManifestsExist();
  if (!loaded) metadata_name_.clear();
  if (metadata_name_.empty()) Forget();
  return loaded;
}

Status IcebergReader::Refresh() {
  Status loaded = LoadBesideCleanUp([&] { return Update(); });
  if (!FailedWith(loaded, ErrorKind::kNotFound)) return loaded;
  return Fail(ErrorKind::kCorrupt,
              "the Iceberg table {} lacks a file, as after another format's clean-up: {}. If it is "
              "a target, remove "
              "{} to have it synced afresh",
              context_.path, loaded.error().message, folder_);
}

Status IcebergReader::AddFilesOf(const Json& snapshot, std::set<std::string>& manifests_read) {
  for (const ManifestRef& manifest : TRY(ManifestsOf(snapshot))) {
    if (!manifests_read.insert(manifest.path).second) continue;
    for (const Json& entry :
         TRY(ReadManifest(context_.storage, Locate(manifest.path), manifest)).entries) {
      if (StatusOf(entry) != EntryStatus::kDeleted)
        kept_.files.insert(Locate(entry.at("data_file").at("file_path").get<std::string>()));
    }
  }
  return {};
}

Result<const KeptHistory*> IcebergReader::Kept() {
  return CatchJsonErrors(folder_, [&]() -> Result<const KeptHistory*> {
    const Json none = Json::object();
    const Json& metadata = state_.layout ? metadata_ : none;
    // Readers that trust the hint still see an earlier snapshot.
    kept_.since = !is_in_catalog_ && IsHintBehind(context_.storage, folder_, metadata_name_)
                      ? kNoTime
                      : KeptByPropertiesSince(metadata);
    const std::set<int64_t> held = SnapshotsOfOtherRefs(metadata, context_.settings);
    if (held == kept_for_) return &kept_;
    kept_for_.clear();
    kept_.files.clear();
    std::set<std::string> manifests_read;
    for (const int64_t id : held) {
      if (const Json* snapshot = FindSnapshot(id)) TRY(AddFilesOf(*snapshot, manifests_read));
    }
    kept_for_ = held;
    return &kept_;
  });
}

Result<TableCommit> IcebergReader::CommitOf(const Json& snapshot) const {
  const int64_t id = snapshot.at("snapshot-id");
  TableCommit commit{.id = std::to_string(id),
                     .time = snapshot.at("timestamp-ms").get<int64_t>() * kMillisecond,
                     .properties = TextsOf(snapshot.value("summary", Json::object()))};
  commit.is_rewrite = commit.properties["operation"] == "replace";
  for (const ManifestRef& manifest : TRY(ManifestsOf(snapshot))) {
    if (manifest.holds_deletes && (manifest.LiveFiles() > 0 || manifest.snapshot_id == id)) {
      // An append may merge the manifests of earlier deletes.
      const bool is_own = manifest.snapshot_id == id && commit.properties["operation"] != "append";
      commit.unread_deletes =
          std::max(commit.unread_deletes, is_own ? UnreadDeletes::kOwn : UnreadDeletes::kEarlier);
    }
    if (manifest.snapshot_id != id || manifest.holds_deletes) continue;
    for (const Json& entry :
         TRY(ReadManifest(context_.storage, Locate(manifest.path), manifest)).entries) {
      if (entry["snapshot_id"] != id || StatusOf(entry) == EntryStatus::kExisting) continue;
      DataFile file = TRY(FileOf(entry, manifest));
      if (StatusOf(entry) == EntryStatus::kDeleted) commit.removed.push_back(file.path);
      if (StatusOf(entry) == EntryStatus::kAdded) commit.added.push_back(std::move(file));
    }
  }
  return commit;
}

Result<std::vector<TableCommit>> IcebergReader::CommitsAfter(const std::string& id) {
  return CatchJsonErrors(folder_, [&]() -> Result<std::vector<TableCommit>> {
    const SnapshotsById snapshots = IndexSnapshots(metadata_);
    std::vector<const Json*> chain;
    for (Json at = metadata_.value("current-snapshot-id", Json()); at.dump() != id;
         at = chain.back()->value("parent-snapshot-id", Json())) {
      const auto snapshot = at.is_null() ? snapshots.end() : snapshots.find(at);
      if (snapshot == snapshots.end() || chain.size() == snapshots.size()) {
        return Fail(ErrorKind::kNotFound, "the source's snapshots no longer lead back to {}", id);
      }
      chain.push_back(snapshot->second);
    }
    std::vector<TableCommit> commits;
    commits.reserve(chain.size());
    for (const Json* snapshot : std::views::reverse(chain))
      commits.push_back(TRY(CommitOf(*snapshot)));
    return commits;
  });
}

}  // namespace tailrace::lake
