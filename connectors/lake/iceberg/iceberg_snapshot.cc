#include "connectors/lake/iceberg/iceberg_snapshot.h"

#include <algorithm>
#include <set>

#include "common/base/crash_points.h"
#include "common/base/random.h"
#include "common/row/text_values.h"
#include "connectors/lake/iceberg/delete_writer.h"
#include "connectors/lake/iceberg/manifest_schemas.h"
#include "connectors/lake/iceberg/partition_specs.h"

namespace tailrace::lake {
namespace {

constexpr std::string_view kOwnFilePrefix = "tailrace-";
// Once there are this many small manifests, some are merged.
constexpr size_t kMostSmallManifests = 32;
constexpr int64_t kSmallManifestBytes = 1 << 20;
constexpr size_t kEntriesInManifest = 10'000;

// Merges the smaller half, and beyond that only a manifest that would at least double in size. So
// an entry is rewritten a logarithmic number of times.
std::set<std::string> ManifestsToMerge(const std::vector<ManifestRef>& manifests) {
  std::vector<const ManifestRef*> small;
  for (const ManifestRef& manifest : manifests) {
    if (manifest.bytes < kSmallManifestBytes) small.push_back(&manifest);
  }
  std::set<std::string> chosen;
  if (small.size() < kMostSmallManifests) return chosen;
  std::ranges::stable_sort(small, {}, &ManifestRef::LiveFiles);
  int64_t files = 0;
  for (const ManifestRef* manifest : small) {
    if (chosen.size() >= small.size() / 2 && manifest->LiveFiles() > files) break;
    chosen.insert(manifest->path);
    files += manifest->LiveFiles();
  }
  return chosen;
}

class SnapshotWriter {
 public:
  SnapshotWriter(Storage& storage, const IcebergReader& reader, const Json& metadata,
                 const TableLayout& layout)
      : storage_(storage),
        reader_(reader),
        metadata_(metadata),
        layout_(layout),
        id_(static_cast<int64_t>(RandomBits() >> 1)),
        sequence_(metadata.at("last-sequence-number").get<int64_t>() + 1) {}

  Result<Json> Write(const TableCommit& commit) {
    for (const DataFile& file : commit.added) TRY(AddFile(file));
    std::set<std::string> removed = TRY(AddDeleteFiles(commit));
    removed.insert(commit.removed.begin(), commit.removed.end());
    TRY(CarryOverManifests(removed));
    for (auto& [key, manifest] : unwritten_) TRY(Flush(key.first, manifest));

    const std::string list = NewPath("list.avro");
    Json snapshot = {{"snapshot-id", id_},
                     {"sequence-number", sequence_},
                     {"timestamp-ms", metadata_.at("last-updated-ms")},
                     {"manifest-list", reader_.UriOf(list)},
                     {"summary", SummaryOf(commit)},
                     {"schema-id", metadata_.at("current-schema-id")}};
    if (!reader_.State().last_commit.empty())
      snapshot["parent-snapshot-id"] = metadata_.at("current-snapshot-id");
    const int version = metadata_.at("format-version");
    if (version >= 3) AssignRowIds(snapshot);
    TRY(storage_.Create(list, EncodeManifestList(manifests_, snapshot, version)));
    CrashPoint("iceberg-list-written");
    return snapshot;
  }

 private:
  /// What all entries of a manifest share.
  struct ManifestKind {
    int spec_id;
    bool holds_deletes = false;

    auto operator<=>(const ManifestKind&) const = default;
  };

  std::string NewPath(std::string_view ending) const {
    return fmt::format("{}/{}{}-{}-{}", reader_.Folder(), kOwnFilePrefix, sequence_, RandomUuid(),
                       ending);
  }

  // A manifest has one spec, and one Avro schema for its partitions.
  Manifest& UnwrittenFor(ManifestKind kind, const Json& partition_schema) {
    Manifest& manifest = unwritten_[{kind, partition_schema}];
    if (manifest.partition_schema.is_null()) manifest.partition_schema = partition_schema;
    return manifest;
  }

  Status AddFile(const DataFile& file) {
    const std::optional<int> spec_id = SpecFor(file, metadata_, layout_);
    if (!spec_id) {
      return Invalid(
          "{} fits none of the table's partition specs. Restore the partitions that it was written "
          "for, until it is committed",
          file.path);
    }
    const Json& fields = IcebergPartitionFields(metadata_, *spec_id);
    Manifest*& manifest = for_added_files_[*spec_id];
    if (manifest == nullptr) manifest = &UnwrittenFor({*spec_id}, PartitionSchema(fields, layout_));
    return Add({*spec_id}, *manifest,
               EntryOf(file, reader_.UriOf(file.path), fields, layout_, id_));
  }

  // Returns the keys of the delete files that go.
  Result<std::set<std::string>> AddDeleteFiles(const TableCommit& commit) {
    DeleteFileChanges changes = TRY(WriteDeleteFiles(
        {storage_, reader_, metadata_.at("format-version") >= 3,
         [this](const DataFile& file) { return SpecFor(file, metadata_, layout_).value_or(0); },
         std::bind_front(&SnapshotWriter::NewPath, this)},
        commit));
    for (const auto& [spec_id, file, own_fields] : changes.added) {
      const Json& fields = IcebergPartitionFields(metadata_, spec_id);
      Json entry = EntryOf(file, reader_.UriOf(file.path), fields, layout_, id_);
      entry["data_file"]["content"] = 1;
      entry["data_file"].update(own_fields);
      const ManifestKind kind{spec_id, true};
      TRY(Add(kind, UnwrittenFor(kind, PartitionSchema(fields, layout_)), std::move(entry)));
    }
    return std::move(changes.removed);
  }

  Status Add(ManifestKind kind, Manifest& manifest, Json entry) {
    manifest.entries.push_back(std::move(entry));
    return manifest.entries.size() < kEntriesInManifest ? Status() : Flush(kind, manifest);
  }

  Status Flush(ManifestKind kind, Manifest& manifest) {
    if (manifest.entries.empty()) return {};
    const std::string path = NewPath("manifest.avro");
    ManifestRef listed{.path = reader_.UriOf(path),
                       .spec_id = kind.spec_id,
                       .holds_deletes = kind.holds_deletes,
                       .sequence_number = sequence_,
                       .snapshot_id = id_};
    TRY(storage_.Create(
        path, EncodeManifest({manifest.partition_schema, std::exchange(manifest.entries, {})},
                             metadata_, listed)));
    CrashPoint("iceberg-manifest-written");
    manifests_.push_back(std::move(listed));
    return {};
  }

  Status CarryOverManifests(const std::set<std::string>& removed) {
    const std::set<std::string> merged = ManifestsToMerge(reader_.Manifests());
    for (const ManifestRef& manifest : reader_.Manifests()) {
      const std::set<std::string>& files = reader_.FilesOf(manifest);
      const auto& [fewer, more] =
          files.size() < removed.size() ? std::tie(files, removed) : std::tie(removed, files);
      const size_t lost = std::ranges::count_if(
          fewer, [&](const std::string& path) { return more.contains(path); });
      // Readers fail on a manifest that is partitioned by a dropped column, even if all of its
      // entries are deleted ones.
      const bool is_readable =
          HasSourceColumns(IcebergPartitionFields(reader_.Metadata(), manifest.spec_id), layout_);
      if (files.empty() || (lost == files.size() && !is_readable)) continue;
      // Release 0.1.0 listed its manifests without their partitions.
      if (lost > 0 || merged.contains(manifest.path) || manifest.partitions.is_null()) {
        TRY(Rewrite(manifest, removed));
      } else {
        manifests_.push_back(manifest);
      }
    }
    return {};
  }

  Status Rewrite(const ManifestRef& listed, const std::set<std::string>& removed) {
    Manifest old = TRY(ReadManifest(storage_, reader_.Locate(listed.path), listed));
    const ManifestKind kind{listed.spec_id, listed.holds_deletes};
    Manifest& manifest = UnwrittenFor(kind, old.partition_schema);
    for (Json& entry : old.entries) {
      if (StatusOf(entry) == EntryStatus::kDeleted) continue;
      const bool is_removed = removed.contains(KeyOfEntry(entry, reader_.GetLocator()));
      entry["status"] = is_removed ? EntryStatus::kDeleted : EntryStatus::kExisting;
      if (is_removed) entry["snapshot_id"] = id_;
      TRY(Add(kind, manifest, std::move(entry)));
    }
    return {};
  }

  // Each new manifest reserves an id for each of its rows, whether or not its files have ids.
  void AssignRowIds(Json& snapshot) {
    const int64_t first = metadata_.at("next-row-id");
    int64_t next = first;
    for (ManifestRef& manifest : manifests_) {
      if (manifest.first_row_id || manifest.holds_deletes) continue;
      manifest.first_row_id = next;
      next += manifest.LiveRows();
    }
    snapshot["first-row-id"] = first;
    snapshot["added-rows"] = next - first;
  }

  static const char* OperationOf(const TableCommit& commit) {
    if (commit.removed.empty() && !commit.HasDeletedRows()) return "append";
    if (commit.is_rewrite) return "replace";
    return commit.added.empty() ? "delete" : "overwrite";
  }

  Properties SummaryOf(const TableCommit& commit) const {
    std::map<std::string, int64_t> counts = {{"total-delete-files", 0},
                                             {"total-position-deletes", 0},
                                             {"total-equality-deletes", 0},
                                             {"total-data-files", 0},
                                             {"total-records", 0}};
    for (const ManifestRef& manifest : manifests_) {
      const std::string files = manifest.holds_deletes ? "-delete-files" : "-data-files";
      const std::string rows = manifest.holds_deletes ? "-position-deletes" : "-records";
      const char* gone = manifest.holds_deletes ? "removed" : "deleted";
      counts["total" + files] += manifest.LiveFiles();
      counts["total" + rows] += manifest.LiveRows();
      if (manifest.snapshot_id != id_) continue;
      for (const auto& [status, word] :
           {std::pair(EntryStatus::kAdded, "added"), std::pair(EntryStatus::kDeleted, gone)}) {
        counts[word + files] += manifest.files.at(static_cast<size_t>(status));
        counts[word + rows] += manifest.rows.at(static_cast<size_t>(status));
      }
    }
    for (const DataFile& file : commit.added) counts["added-files-size"] += file.bytes;
    int64_t bytes = reader_.LiveBytes();
    for (const DataFile& file : commit.added) bytes += file.bytes;
    for (const std::string& path : commit.removed) {
      const auto file = reader_.State().files.find(path);
      if (file == reader_.State().files.end()) continue;
      counts["removed-files-size"] += file->second.bytes;
      bytes -= file->second.bytes;
    }
    counts["total-files-size"] = bytes;
    Properties summary = {{"operation", OperationOf(commit)}};
    for (const auto& [name, count] : counts) summary[name] = std::to_string(count);
    ApplyProperties(commit.properties, summary);
    return summary;
  }

  Storage& storage_;
  const IcebergReader& reader_;
  const Json& metadata_;
  const TableLayout& layout_;
  int64_t id_;
  int64_t sequence_;
  /// By their kind and partition schema.
  std::map<std::pair<ManifestKind, Json>, Manifest> unwritten_;
  std::map<int, Manifest*> for_added_files_;
  std::vector<ManifestRef> manifests_;
};

}  // namespace

Result<Json> WriteIcebergSnapshot(Storage& storage, const IcebergReader& reader,
                                  const Json& metadata, const TableLayout& layout,
                                  const TableCommit& commit) {
  return SnapshotWriter(storage, reader, metadata, layout).Write(commit);
}

std::optional<int64_t> SequenceOfOwnFile(std::string_view name) {
  if (!name.starts_with(kOwnFilePrefix) ||
      (!name.ends_with(".avro") && !name.ends_with("-deletes.parquet") &&
       !name.ends_with(".puffin")))
    return std::nullopt;
  name.remove_prefix(kOwnFilePrefix.size());
  return ParseInteger(name.substr(0, name.find('-')));
}

}  // namespace tailrace::lake
