#include "connectors/lake/iceberg/delete_writer.h"

#include <algorithm>

#include "common/base/crash_points.h"
#include "connectors/lake/iceberg/iceberg_snapshot.h"
#include "connectors/lake/iceberg/manifest_values.h"
#include "connectors/lake/iceberg/position_deletes.h"
#include "connectors/lake/model/paths.h"

namespace tailrace::lake {
namespace {

constexpr std::string_view kPuffinMagic = "PFA1";

class DeleteWriter {
 public:
  DeleteWriter(const DeleteWriterParts& parts, const TableCommit& commit)
      : parts_(parts), reader_(parts.reader), gone_(commit.removed.begin(), commit.removed.end()) {}

  Result<DeleteFileChanges> Write(const TableCommit& commit) {
    for (const auto& [path, deleted] : commit.masked) {
      const IcebergReader::Listed& listed = reader_.ListingOf(path);
      const DataFile& file = reader_.State().files.at(path);
      groups_[{listed.spec_id, file.partition}].positions[listed.uri] =
          parts_.writes_vectors ? deleted.Positions()
                                : deleted.Positions() - file.deleted.Positions();
    }
    for (const DataFile& file : commit.added) {
      if (file.deleted.Empty()) continue;
      groups_[{parts_.spec_of(file), file.partition}].positions[reader_.UriOf(file.path)] =
          file.deleted.Positions();
    }
    ReviewExisting(commit);
    TRY(parts_.writes_vectors ? WriteVectors() : WritePositions());
    return std::move(changes_);
  }

 private:
  /// A spec's id, and values for it.
  using Partition = std::pair<int, PartitionValues>;
  struct Group {
    /// What the partition's new file gets.
    PositionDeletes positions;
    /// The keys of the files that it may take in, by how many live deletes they have.
    std::multimap<int64_t, std::string> mergeable;
  };

  bool StillApplies(const DeleteFile& file, const std::string& path) const {
    return reader_.Applies(file, path) && !gone_.contains(path);
  }

  void ReviewExisting(const TableCommit& commit) {
    for (const auto& [key, file] : reader_.DeleteFiles()) {
      int64_t live = 0;
      for (const auto& [path, positions] : file.positions)
        live += StillApplies(file, path) ? static_cast<int64_t>(positions.cardinality()) : 0;
      if (live == 0 || (file.vector && commit.masked.contains(file.vector->data_file))) {
        changes_.removed.insert(key);
      } else if (!parts_.writes_vectors && SequenceOfOwnFile(FileNameOf(file.path))) {
        groups_[{file.spec_id, file.partition}].mergeable.emplace(live, key);
      }
    }
  }

  // A new file takes in each one that is at most twice its size, and each that is mostly for data
  // files that have gone. So a partition has few, and a delete is rewritten a logarithmic number of
  // times.
  void Merge(Group& group) {
    int64_t count = 0;
    for (const auto& entry : group.positions)
      count += static_cast<int64_t>(entry.second.cardinality());
    for (const auto& [live, key] : group.mergeable) {
      const DeleteFile& file = reader_.DeleteFiles().at(key);
      if (live > 2 * count && 2 * live > file.rows) continue;
      for (const auto& [path, positions] : file.positions) {
        if (StillApplies(file, path)) group.positions[reader_.ListingOf(path).uri] |= positions;
      }
      count += live;
      changes_.removed.insert(key);
    }
  }

  Status WritePositions() {
    for (auto& [partition, group] : groups_) {
      Merge(group);
      if (group.positions.empty()) continue;
      const std::string path = parts_.new_path("deletes.parquet");
      DataFile file{path, partition.second};
      TRY(WriteParquet(group.positions, file));
      // Readers pass over the file by these, so they must not be cut short.
      const auto bound = [](const std::string& uri) {
        return Json::array(
            {Json{{"key", kDeletedPathId}, {"value", BoundOf(uri, {ColumnKind::kString})}}});
      };
      changes_.added.push_back({partition.first,
                                std::move(file),
                                {{"lower_bounds", bound(group.positions.begin()->first)},
                                 {"upper_bounds", bound(group.positions.rbegin()->first)}}});
    }
    return {};
  }

  Status WriteParquet(const PositionDeletes& deletes, DataFile& file) const {
    const Staging folder{&parts_.storage, std::string(FolderOf(file.path))};
    for (const auto& entry : deletes) file.rows += static_cast<int64_t>(entry.second.cardinality());
    StagedFile staged = TRY(StagedFile::Begin(folder, FileNameOf(file.path)));
    file.bytes = static_cast<int64_t>(TRY(WritePositionDeletes(deletes, std::move(staged))).size);
    CrashPoint("iceberg-deletes-written");
    return {};
  }

  // A Puffin file is its magic, the blobs, and a footer that lists them.
  Status WriteVectors() {
    constexpr int kRowPositionId = 2'147'483'645;
    if (groups_.empty()) return {};
    const std::string path = parts_.new_path("vectors.puffin");
    ByteBuffer bytes;
    bytes.Append(kPuffinMagic);
    Json blobs = Json::array();
    for (auto& [partition, group] : groups_) {
      for (auto& [uri, positions] : group.positions) {
        const DeletedRows deleted(std::move(positions));
        const std::string blob = EncodeVectorBlob(deleted);
        const Properties properties = {{"referenced-data-file", uri},
                                       {"cardinality", std::to_string(deleted.Count())}};
        blobs.push_back({{"type", "deletion-vector-v1"},
                         {"fields", {kRowPositionId}},
                         {"snapshot-id", -1},
                         {"sequence-number", -1},
                         {"offset", bytes.Size()},
                         {"length", blob.size()},
                         {"properties", properties}});
        changes_.added.push_back(
            {partition.first,
             {.path = path, .partition = partition.second, .rows = deleted.Count()},
             {{"file_format", "PUFFIN"},
              {"referenced_data_file", uri},
              {"content_offset", bytes.Size()},
              {"content_size_in_bytes", blob.size()}}});
        bytes.Append(blob);
      }
    }
    const std::string footer = Json{{"blobs", blobs}}.dump();
    bytes.Append(kPuffinMagic);
    bytes.Append(footer);
    bytes.AppendRaw(static_cast<uint32_t>(footer.size()));
    bytes.AppendRaw(uint32_t{0});
    bytes.Append(kPuffinMagic);
    for (DeleteFileChanges::Added& added : changes_.added)
      added.file.bytes = static_cast<int64_t>(bytes.Size());
    TRY(parts_.storage.Create(path, bytes.View()));
    CrashPoint("iceberg-deletes-written");
    return {};
  }

  const DeleteWriterParts& parts_;
  const IcebergReader& reader_;
  std::set<std::string> gone_;
  std::map<Partition, Group> groups_;
  DeleteFileChanges changes_;
};

}  // namespace

Result<DeleteFileChanges> WriteDeleteFiles(const DeleteWriterParts& parts,
                                           const TableCommit& commit) {
  if (commit.removed.empty() && !commit.HasDeletedRows()) return {};
  return DeleteWriter(parts, commit).Write(commit);
}

}  // namespace tailrace::lake
