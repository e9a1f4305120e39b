#include <algorithm>
#include <ranges>

#include "common/base/crash_points.h"
#include "common/base/json.h"
#include "connectors/lake/hudi/hudi_logs.h"
#include "connectors/lake/hudi/hudi_reader.h"
#include "connectors/lake/hudi/hudi_schema.h"
#include "connectors/lake/hudi/hudi_table.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/instants.h"
#include "connectors/lake/model/paths.h"
#include "connectors/lake/model/table_folders.h"

namespace tailrace::lake {
namespace {

constexpr int64_t kLeastInstantsKept = 10;

// A commit completes the instant that its files are named for. If they are named for several, it
// completes each in turn.
class HudiWriter : public TableWriter {
 public:
  HudiWriter(const TableContext& context, HudiReader& reader)
      : context_(context), reader_(reader) {}

  Status CheckWritable() const override { return reader_.Config().CheckWritable(context_.path); }

  Status Create(const TableLayout& layout, const Properties& properties) override {
    return context_.storage.Create(context_.path + "/.hoodie/hoodie.properties",
                                   HudiConfig::Encode(layout, context_.settings, properties));
  }

  // Deletes the files of an aborted commit. Hudi would count them as committed once archiving has
  // moved the start of the timeline past them.
  Status Repair() override {
    if (!context_.owns_files) return {};
    for (const std::string& path :
         TRY(ListDataFolders(context_.storage, context_.path)).parquet_files) {
      if (NameAt(path).instant > reader_.State().last_commit)
        TRY(context_.storage.Delete(context_.path + "/" + path));
    }
    for (const auto& entry : reader_.Timeline()) TRY(RemovePendingInstant(entry.first));
    return {};
  }

  Status Commit(const TableLayout& layout, const TableCommit& commit) override {
    if (commit.HasDeletedRows() && !reader_.Config().HasDeleteLogs()) {
      return Invalid(
          "rows of {0} have been deleted, which Hudi cannot show in place. Remove {0}/.hoodie, to "
          "have Hudi synced afresh. Unless it is a keyed table, Hudi is then a mirror in {0}/{1}",
          context_.path, kMirrorFolder);
    }
    std::map<std::string, TableCommit> parts;
    for (const DataFile& file : commit.added)
      parts[NameAt(file.path).instant].added.push_back(file);
    if (!commit.removed.empty() && !parts.empty())
      TRY(CheckNotReplaced(commit, parts.begin()->first));
    // Two pipelines may name files for one instant, and each may sync it. Once it is complete, Hudi
    // shows all files of that name.
    const HudiTimeline& timeline = reader_.Timeline();
    if (std::erase_if(parts, [&](const auto& part) {
          return timeline.contains(part.first) && timeline.at(part.first).IsCommit();
        }) > 0)
      reader_.Invalidate();
    if (!parts.empty() && parts.begin()->first <= reader_.State().last_commit)
      reader_.ListWholeTimeline();
    // Readers take the properties from the latest instant. A second pipeline's files may be named
    // for an earlier one.
    if (parts.empty() || parts.rbegin()->first <= reader_.State().last_commit) {
      const Micros last = reader_.State().last_commit_time;
      parts[FormatInstant(last == 0 ? SystemNow() : last + kMillisecond)] = {};
    }
    // Removals go in the first instant, so that no reader sees a row twice between the instants.
    parts.begin()->second.removed = commit.removed;
    parts.begin()->second.masked = commit.masked;
    parts.begin()->second.is_rewrite = commit.is_rewrite;
    parts.rbegin()->second.properties = commit.properties;
    for (const auto& [instant, part] : parts) {
      Status completed = Complete(instant, layout, part);
      if (completed) continue;
      reader_.Invalidate();
      return completed;
    }
    return {};
  }

  Status CleanUp(const OwnerCheck& check_owner) override {
    TRY(Archive(check_owner));
    return RemoveOldPendingFiles(check_owner);
  }

 private:
  // The reader may go on showing what was deleted here, so each pass starts where the last ended.
  auto InstantsAfter(const std::string& start, int64_t left_out_at_end) const {
    const HudiTimeline& timeline = reader_.Timeline();
    const auto end = std::prev(timeline.end(), std::min(left_out_at_end, std::ssize(timeline)));
    const bool is_past_end = end != timeline.end() && end->first <= start;
    return std::ranges::subrange(is_past_end ? end : timeline.upper_bound(start), end);
  }

  Status Delete(const std::vector<std::string>& names, const OwnerCheck& check_owner) const {
    if (!names.empty()) TRY(check_owner());
    for (const std::string& name : names)
      TRY(context_.storage.Delete(reader_.PathInTimeline(name)));
    return {};
  }

  // An instant is archived by deleting it. That must go oldest first, one at a time, because Hudi
  // takes a gap in the timeline for a failed commit.
  Status Archive(const OwnerCheck& check_owner) {
    const std::string expired = FormatInstant(SystemNow() - context_.settings.retention);
    for (const auto& [start, instant] : InstantsAfter(archived_through_, kLeastInstantsKept)) {
      if (start >= expired || instant.completed.empty() || !instant.savepoint_files.empty() ||
          !TRY(ClearReplacedFiles(instant, check_owner)))
        break;
      // The last expired instant stays. After a quiet spell, a follower that is only seconds behind
      // must go on from there.
      if (reader_.Timeline().upper_bound(start)->first >= expired) break;
      TRY(Delete(instant.pending_files, check_owner));
      TRY(Delete({instant.completed}, check_owner));
      CrashPoint("hudi-instant-archived");
      archived_through_ = start;
    }
    return {};
  }

  // A completed instant no longer needs its `.requested` and `.inflight` files.
  Status RemoveOldPendingFiles(const OwnerCheck& check_owner) {
    for (const auto& [start, instant] : InstantsAfter(std::max(trimmed_through_, archived_through_),
                                                      context_.settings.max_history)) {
      if (!instant.completed.empty()) TRY(Delete(instant.pending_files, check_owner));
      trimmed_through_ = start;
    }
    return {};
  }

  static DataFileName NameAt(std::string_view path) {
    return DataFileName::OfPath(path).value_or(DataFileName());
  }
  std::string PartitionOf(const std::string& path) const {
    return std::string(RelativeTo(context_.path, FolderOf(path)).value_or(""));
  }

  // Hudi never shows a replaced file again, as a restore of the source would have it do. Then the
  // commit's removals must not be made either. `earliest` is the first instant of its files.
  Status CheckNotReplaced(const TableCommit& commit, const std::string& earliest) const {
    std::set<std::string> replaced;
    const HudiTimeline& timeline = reader_.Timeline();
    for (const auto& [start, instant] :
         std::ranges::subrange(timeline.lower_bound(earliest), timeline.end())) {
      if (!instant.IsReplaceCommit()) continue;
      for (const std::string& group :
           TRY(ReadHudiCommit(context_.storage, reader_.PathInTimeline(instant.completed)))
               .replaced_groups)
        replaced.insert(context_.path + "/" + group);
    }
    for (const DataFile& file : commit.added) {
      if (replaced.contains(fmt::format("{}/{}_", FolderOf(file.path), NameAt(file.path).file_id)))
        return HudiHasReplaced(context_.path, file.path);
    }
    return {};
  }

  Status RemovePendingInstant(const std::string& start) const {
    const auto found = reader_.Timeline().find(start);
    if (found == reader_.Timeline().end() || !found->second.completed.empty()) return {};
    for (const std::string& name : found->second.pending_files)
      TRY(context_.storage.Delete(reader_.PathInTimeline(name)));
    return {};
  }

  Status Complete(const std::string& instant, const TableLayout& layout,
                  const TableCommit& part) const {
    const bool replaces = !part.removed.empty();
    const bool has_logs = reader_.Config().HasDeleteLogs();
    const char* action = has_logs ? ".deltacommit" : ".commit";
    const std::string path =
        reader_.PathInTimeline(instant + (replaces ? ".replacecommit" : action));
    TRY(RemovePendingInstant(instant));
    for (const std::string& removed : part.removed)
      TRY(RemovePendingInstant(NameAt(removed).instant));
    TRY(UnlessExists(context_.storage.Create(path + ".requested", std::string_view())));
    CrashPoint("hudi-requested");
    TRY(UnlessExists(context_.storage.Create(
        (replaces || has_logs ? path : reader_.PathInTimeline(instant)) + ".inflight",
        std::string_view())));
    CrashPoint("hudi-inflight");
    for (const DataFile& file : part.added)
      TRY(MarkPartition(FolderOf(file.path), instant, layout.partition_by.size()));
    CrashPoint("hudi-partitions-marked");

    Properties properties = reader_.State().properties;
    ApplyProperties(part.properties, properties);
    properties["schema"] = ToHudiSchema(layout.columns, context_.settings.name);
    Json completed = {{"partitionToWriteStats", WriteStatsOf(part)},
                      {"compacted", false},
                      {"extraMetadata", properties},
                      {"operationType", part.masked.empty() ? "INSERT" : "UPSERT"}};
    Json& statistics = completed["partitionToWriteStats"];
    for (const DataFile& file : part.added)
      TRY(WriteLog(instant, {file.path}, file.deleted, statistics));
    for (const auto& [masked, deleted] : part.masked)
      TRY(WriteLog(instant, reader_.State().files.at(masked), deleted, statistics));
    if (replaces) completed["operationType"] = part.is_rewrite ? "CLUSTER" : "INSERT_OVERWRITE";
    for (const std::string& removed : part.removed) {
      completed["partitionToReplaceFileIds"][PartitionOf(removed)].push_back(
          NameAt(removed).file_id);
    }
    return context_.storage.Create(path, completed.dump());
  }

  // Logs the rows of `deleted` that `file` still has. A log that an earlier attempt has left can
  // stay, since its rows are among them.
  Status WriteLog(const std::string& instant, const DataFile& file, const DeletedRows& deleted,
                  Json& statistics) const {
    const Bitmap positions = deleted.Positions() - file.deleted.Positions();
    if (positions.isEmpty()) return {};
    const std::string partition = PartitionOf(file.path);
    const auto* ids = TRY(reader_.IdsOf(file.path));
    const std::string log = EncodeDeleteLog({instant, ids->At(positions)}, partition);
    std::string path;
    Status created;
    int number = file.hudi_logs;
    do {
      path = LogPathOf(file.path, ++number);
      created = context_.storage.Create(path, log);
    } while (FailedWith(created, ErrorKind::kAlreadyExists));
    TRY(std::move(created));
    CrashPoint("hudi-log-written");
    statistics[partition].push_back({{"fileId", NameAt(file.path).file_id},
                                     {"path", RelativeTo(context_.path, path)},
                                     {"partitionPath", partition},
                                     {"prevCommit", NameAt(file.path).instant},
                                     {"baseFile", FileNameOf(file.path)},
                                     {"logFiles", {FileNameOf(path)}},
                                     {"numDeletes", positions.cardinality()},
                                     {"totalWriteBytes", log.size()},
                                     {"fileSizeInBytes", log.size()}});
    return {};
  }

  Json WriteStatsOf(const TableCommit& part) const {
    Json statistics = Json::object();
    for (const DataFile& file : part.added) {
      statistics[PartitionOf(file.path)].push_back({{"fileId", NameAt(file.path).file_id},
                                                    {"path", RelativeTo(context_.path, file.path)},
                                                    {"partitionPath", PartitionOf(file.path)},
                                                    {"prevCommit", "null"},
                                                    {"numWrites", file.rows},
                                                    {"numInserts", file.rows},
                                                    {"totalWriteBytes", file.bytes},
                                                    {"fileSizeInBytes", file.bytes}});
    }
    return statistics;
  }

  // Hudi's Java readers find partitions by these files.
  Status MarkPartition(std::string_view folder, const std::string& instant, size_t depth) const {
    const std::string marker = fmt::format("{}/.hoodie_partition_metadata", folder);
    if (TRY(context_.storage.Exists(marker))) return {};
    return UnlessExists(context_.storage.Create(
        marker, fmt::format("commitTime={}\npartitionDepth={}\n", instant, depth)));
  }

  // Deletes the files that an instant replaced, if the table owns them, and returns whether all are
  // gone. Until they are, the instant must stay: without it, Hudi would show them again.
  Result<bool> ClearReplacedFiles(const HudiInstant& instant, const OwnerCheck& check_owner) const {
    if (!instant.IsReplaceCommit()) return true;
    std::map<std::string, std::vector<std::string>> listings;
    const Result<HudiCommit> commit =
        ReadHudiCommit(context_.storage, reader_.PathInTimeline(instant.completed));
    // Another writer has archived it.
    if (FailedWith(commit, ErrorKind::kNotFound)) return true;
    for (const std::string& group : TRY(commit).replaced_groups) {
      const std::string folder(FolderOf(context_.path + "/" + group));
      if (!listings.contains(folder)) listings[folder] = TRY(context_.storage.List(folder));
      const std::vector<std::string>& names = listings[folder];
      for (auto name = std::ranges::lower_bound(names, FileNameOf(group));
           name != names.end() && name->starts_with(FileNameOf(group)); ++name) {
        if (!context_.owns_files) return false;
        TRY(check_owner());
        TRY(context_.storage.Delete(folder + "/" + *name));
      }
    }
    return true;
  }

  const TableContext& context_;
  HudiReader& reader_;
  std::string archived_through_;
  std::string trimmed_through_;
};

}  // namespace

std::unexpected<Error> HudiHasReplaced(std::string_view table, std::string_view path) {
  return Invalid(
      "the table has {} again, which Hudi has replaced and cannot show in place. Remove "
      "{}/.hoodie, "
      "to have it synced afresh",
      path, table);
}

std::pair<std::unique_ptr<TableReader>, std::unique_ptr<TableWriter>> OpenHudi(
    const TableContext& context) {
  auto reader = std::make_unique<HudiReader>(context);
  auto writer = std::make_unique<HudiWriter>(context, *reader);
  return {std::move(reader), std::move(writer)};
}

}  // namespace tailrace::lake
