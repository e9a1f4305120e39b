#include "connectors/lake/iceberg/iceberg_reader.h"

#include <algorithm>
#include <ranges>

#include "common/text_values.h"
#include "connectors/lake/data_files.h"
#include "connectors/lake/iceberg/iceberg_schema.h"

namespace tailrace::lake {
namespace {

constexpr std::string_view kMetadataSuffix = ".metadata.json";

std::string_view Plain(std::string_view location) {
  location = WithoutFileScheme(location);
  if (location.starts_with("./")) location.remove_prefix(2);
  return location.ends_with('/') ? location.substr(0, location.size() - 1) : location;
}

// Of `vN.metadata.json`, or of a catalog's `N-UUID.metadata.json`.
std::optional<int64_t> NumberOfMetadata(std::string_view name) {
  if (!name.ends_with(kMetadataSuffix)) return std::nullopt;
  if (name.starts_with('v'))
    return ParseInteger(
        name.substr(1, name.find(name.contains(".gz.") ? ".gz." : kMetadataSuffix) - 1));
  return ParseInteger(name.substr(0, name.find('-')));
}

Properties TextsOf(const Json& object) {
  Properties properties;
  for (const auto& [name, value] : object.items()) {
    if (value.is_string()) properties[name] = value;
  }
  return properties;
}

}  // namespace

std::optional<int64_t> IcebergVersionOf(std::string_view name) {
  return name.starts_with('v') && !name.contains(".gz.") ? NumberOfMetadata(name) : std::nullopt;
}

std::string IcebergReader::Locate(std::string_view stored) const {
  const std::optional<std::string_view> relative = RelativeTo(location_, Plain(stored));
  return relative ? fmt::format("{}/{}", site_.path, *relative) : std::string(Plain(stored));
}

// A hint that is a number may be stale, so only one that names a catalog's file is asked.
Result<std::string> IcebergReader::NewestMetadata() const {
  std::map<int64_t, std::vector<std::string>> by_number;
  for (const std::string& name : listing_) {
    if (const std::optional<int64_t> number = NumberOfMetadata(name))
      by_number[*number].push_back(name);
  }
  if (by_number.empty()) return "";
  const std::vector<std::string>& newest = by_number.rbegin()->second;
  if (newest.size() == 1) return newest[0];
  std::string hinted = site_.storage.Read(folder_ + "/version-hint.text").value_or("") +
                       std::string(kMetadataSuffix);
  if (std::ranges::contains(newest, hinted)) return hinted;
  return Unsupported(
      folder_, fmt::format("both {} and {}, between which only its catalog can decide", newest[0],
                           newest[1]));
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
    return Unsupported(site_.path, "a snapshot without a manifest list");
  return ReadManifestList(site_.storage, Locate(snapshot["manifest-list"].get<std::string>()));
}

Result<DataFile> IcebergReader::FileOf(const Json& entry, const ManifestRef& manifest) const {
  const Json& file = entry.at("data_file");
  const std::string path = Locate(file.at("file_path").get<std::string>());
  const std::string format = file.at("file_format");
  if (file["content"] != 0) {
    const std::string_view kind =
        file["content"] == 2 ? "equality delete files" : "position delete files";
    return Unsupported(
        site_.path,
        fmt::format("{}, such as {}", format == "PUFFIN" ? "deletion vectors" : kind, path),
        "Rewrite its data files, and have deletes and updates use copy-on-write");
  }
  if (strcasecmp(format.c_str(), "parquet") != 0)
    return Unsupported(site_.path, "data files in " + format);
  const TableLayout& layout =
      state_.layout.value();  // NOLINT(bugprone-unchecked-optional-access): Load sets it first
  return DataFile{
      path, PartitionOfEntry(entry, IcebergPartitionFields(metadata_, manifest.spec_id), layout),
      file.at("file_size_in_bytes")};
}

// Manifests never change, so only the new ones are read.
Status IcebergReader::LoadFiles() {
  std::erase_if(files_of_, [&](const auto& known) {
    if (std::ranges::contains(manifests_, known.first, &ManifestRef::path)) return false;
    for (const std::string& path : known.second) state_.files.erase(path);
    return true;
  });
  for (const ManifestRef& manifest : manifests_) {
    const auto [known, is_new] = files_of_.try_emplace(manifest.path);
    if (!is_new) continue;
    for (const Json& entry : TRY(ReadManifest(site_.storage, Locate(manifest.path), manifest))) {
      if (StatusOf(entry) == EntryStatus::kDeleted) continue;
      DataFile file = TRY(FileOf(entry, manifest));
      const std::string& path = known->second.emplace_back(file.path);
      if (!state_.files.emplace(path, std::move(file)).second)
        return Unsupported(site_.path, "the file " + path + " twice");
    }
  }
  return {};
}

Status IcebergReader::Load(const std::string& name) {
  const std::string path = folder_ + "/" + name;
  if (name.contains(".gz."))
    return Unsupported(path, "compressed metadata", "Set write.metadata.compression-codec to none");
  metadata_ = ParseJson(TRY(site_.storage.Read(path)));
  location_ = Plain(metadata_.at("location").get<std::string>());
  TableLayout layout = TRY(FromIcebergMetadata(site_.path, metadata_));
  // Partition values are kept by their columns' names.
  if (state_.layout != layout) {
    files_of_.clear();
    state_ = {.layout = std::move(layout)};
  }
  state_.properties = TextsOf(metadata_.value("properties", Json::object()));
  const Json* current = FindSnapshot(metadata_.value("current-snapshot-id", Json()));
  state_.last_commit = current == nullptr ? "" : current->at("snapshot-id").dump();
  state_.last_commit_time =
      current == nullptr ? 0 : current->at("timestamp-ms").get<int64_t>() * kMillisecond;
  manifests_ = current == nullptr ? std::vector<ManifestRef>() : TRY(ManifestsOf(*current));
  return LoadFiles();
}

// What was read once is remembered, so another engine's clean-up would otherwise go unnoticed.
Status IcebergReader::CheckIsThere() const {
  for (const ManifestRef& manifest : manifests_) {
    const std::string path = Locate(manifest.path);
    if (FolderOf(path) != folder_ || std::ranges::binary_search(listing_, FileNameOf(path)))
      continue;
    if (!TRY(site_.storage.Exists(path))) return Fail(ErrorKind::kNotFound, "{} is missing", path);
  }
  return {};
}

Status IcebergReader::Refresh() {
  listing_ = TRY(site_.storage.List(folder_));
  const std::string name = TRY(NewestMetadata());
  const Micros time =
      name.empty() ? 0 : TRY(site_.storage.Open(folder_ + "/" + name))->ModifiedAt();
  Status loaded;
  if (!name.empty() && (name != metadata_name_ || time != metadata_time_)) {
    loaded = CatchJsonErrors(folder_ + "/" + name, [&] { return Load(name); });
  }
  if (loaded && !name.empty()) loaded = CheckIsThere();
  metadata_name_ = loaded ? name : "";
  metadata_time_ = time;
  if (metadata_name_.empty()) {
    state_ = {};
    files_of_.clear();
  }
  if (!FailedWith(loaded, ErrorKind::kNotFound)) return loaded;
  return Fail(ErrorKind::kCorrupt,
              "the Iceberg table {} lacks a file, as after another format's clean-up: {}. If it is "
              "a target, remove "
              "{} to have it synced afresh",
              site_.path, loaded.error().message, folder_);
}

Result<TableCommit> IcebergReader::CommitOf(const Json& snapshot) const {
  const int64_t id = snapshot.at("snapshot-id");
  TableCommit commit{.id = std::to_string(id),
                     .time = snapshot.at("timestamp-ms").get<int64_t>() * kMillisecond,
                     .properties = TextsOf(snapshot.value("summary", Json::object()))};
  commit.is_rewrite = commit.properties["operation"] == "replace";
  for (const ManifestRef& manifest : TRY(ManifestsOf(snapshot))) {
    if (manifest.holds_deletes && manifest.LiveFiles() > 0) {
      return Fail(ErrorKind::kNotFound, "the source's snapshot {} had delete files", id);
    }
    if (manifest.snapshot_id != id || manifest.holds_deletes) continue;
    for (const Json& entry : TRY(ReadManifest(site_.storage, Locate(manifest.path), manifest))) {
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
    std::vector<const Json*> chain;
    for (Json at = metadata_.value("current-snapshot-id", Json()); at.dump() != id;
         at = chain.back()->value("parent-snapshot-id", Json())) {
      const Json* snapshot = FindSnapshot(at);
      if (snapshot == nullptr || std::ranges::contains(chain, snapshot)) {
        return Fail(ErrorKind::kNotFound, "the source's snapshots no longer lead back to {}", id);
      }
      chain.push_back(snapshot);
    }
    std::vector<TableCommit> commits;
    commits.reserve(chain.size());
    for (const Json* snapshot : std::views::reverse(chain))
      commits.push_back(TRY(CommitOf(*snapshot)));
    return commits;
  });
}

}  // namespace tailrace::lake
