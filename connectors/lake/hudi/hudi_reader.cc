#include "connectors/lake/hudi/hudi_reader.h"

#include <algorithm>
#include <ranges>

#include "connectors/lake/hudi/hudi_logs.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/instants.h"
#include "connectors/lake/model/paths.h"
#include "connectors/lake/model/table_folders.h"

namespace tailrace::lake {
namespace {

// `FOLDER/FILEID_`, for a base file or a log file.
std::string FileGroupOf(std::string_view path) {
  const std::string_view name = FileNameOf(path);
  const size_t start = name.starts_with('.') ? 1 : 0;
  return fmt::format("{}{}", path.substr(0, path.size() - name.size()),
                     name.substr(start, name.find('_') + 1 - start));
}

std::unexpected<Error> HasLogFile(const std::string& path) {
  return Unsupported(path, "changes in a Hudi log file (merge-on-read)",
                     "Compact the table first, or make it copy-on-write");
}

}  // namespace

std::string HudiReader::PathInTimeline(std::string_view name) const {
  return fmt::format("{}/{}/{}", context_.path, config_.TimelineFolder(), name);
}

Result<HudiCommit> HudiReader::Read(const std::string& instant) const {
  return ReadHudiCommit(context_.storage, PathInTimeline(timeline_.at(instant).completed));
}

DataFile HudiReader::FileAt(std::string_view relative) const {
  DataFile file{fmt::format("{}/{}", context_.path, relative)};
  if (state_.layout && relative.contains('/'))
    file.partition = config_.ValuesOf(FolderOf(relative), *state_.layout);
  return file;
}

Status HudiReader::Refresh() {
  return LoadBesideCleanUp([&] {
    Status updated = Update();
    if (!updated) Invalidate();
    return updated;
  });
}

// Our own timelines keep every commit within `retention`, and change at their end. So a long one is
// listed whole only now and then, which keeps the cost of a Refresh constant on average.
// Returns the instants that have completed since the last call.
Result<std::vector<std::string>> HudiReader::ListTimeline() {
  constexpr ptrdiff_t kInstantsAtEnd = 32;
  constexpr size_t kInstantsForOnePartialListing = 128;
  std::string after;
  if (is_loaded_ && partial_listings_left_ > 0)
    after = std::prev(timeline_.end(), std::min(kInstantsAtEnd, std::ssize(timeline_)))->first;
  std::vector<std::string> names = TRY(context_.storage.ListAfter(PathInTimeline(""), after));
  const auto known = std::ranges::upper_bound(listing_, after);
  std::vector<std::string> completed = UpdateTimeline({known, listing_.end()}, names, timeline_);
  listing_.erase(known, listing_.end());
  std::ranges::move(names, std::back_inserter(listing_));
  if (after.empty()) {
    const bool is_ours = !config_.OwnProperties().empty();
    partial_listings_left_ = is_ours ? timeline_.size() / kInstantsForOnePartialListing : 0;
  } else {
    partial_listings_left_ = timeline_.empty() ? 0 : partial_listings_left_ - 1;
  }
  // An instant that we know of stays pending until it is listed again.
  const std::optional<Micros> from = ParseInstant(after);
  std::erase_if(state_.pending, [&](Micros time) { return time >= from; });
  for (const auto& [start, instant] :
       std::ranges::subrange(timeline_.lower_bound(after), timeline_.end())) {
    if (instant.completed.empty() && instant.IsWrite())
      state_.pending.push_back(ParseInstant(start).value_or(0));
  }
  return completed;
}

Result<const KeptHistory*> HudiReader::Kept() {
  const auto saved = std::ranges::find_if(
      timeline_, [](const auto& entry) { return !entry.second.savepoint_files.empty(); });
  kept_.since = saved == timeline_.end() ? kNever : ParseInstant(saved->first).value_or(0);
  return &kept_;
}

Status HudiReader::Update() {
  const Result<std::string> text =
      context_.storage.Read(context_.path + "/.hoodie/hoodie.properties");
  if (FailedWith(text, ErrorKind::kNotFound)) {
    state_ = {};
    Invalidate();
    return {};
  }
  const HudiConfig config(TRY(text));
  TRY(config.CheckReadable(context_.path));
  if (config != std::exchange(config_, config)) Invalidate();
  const bool lists_all = !is_loaded_ || partial_listings_left_ == 0;
  const std::vector<std::string> completed = TRY(ListTimeline());
  if (CanApplyIncrementally(completed)) {
    for (const std::string& instant : completed) {
      if (timeline_.at(instant).IsCommit()) TRY(ApplyCommit(instant));
    }
  } else {
    Invalidate();
    if (!lists_all) TRY(ListTimeline());
    TRY(Reload());
  }
  state_.last_commit_time = ParseInstant(state_.last_commit).value_or(0);
  ids_.KeepOnly(state_.files);
  is_loaded_ = true;
  return {};
}

Status HudiReader::ApplyCommit(const std::string& instant) {
  HudiCommit commit = TRY(Read(instant));
  std::vector<std::string> logs;
  std::erase_if(commit.sizes_of_written, [&](const auto& written) {
    const bool is_log = config_.HasDeleteLogs() && !DataFileName::OfPath(written.first);
    if (is_log) logs.push_back(written.first);
    return is_log;
  });
  TRY(ApplySchemaAndProperties(commit));
  state_.ApplyFiles(TRY(Translate(instant, commit)));
  state_.last_commit = instant;
  return ApplyLogs(logs);
}

bool HudiReader::IsCommitted(const std::string& instant) const {
  const auto found = timeline_.find(instant);
  return (found != timeline_.end() && found->second.IsCommit()) ||
         instant < ArchivedBefore(timeline_);
}

// Null unless the log's file group is live. The log's path is relative to the table.
DataFile* HudiReader::BaseFileOf(const std::string& log) {
  const std::string group = context_.path + "/" + FileGroupOf(log);
  const auto file = state_.files.lower_bound(group);
  return file != state_.files.end() && file->first.starts_with(group) ? &file->second : nullptr;
}

Status HudiReader::ApplyLogs(const std::vector<std::string>& logs) {
  std::map<DataFile*, RowIds> deleted;
  for (const std::string& relative : logs) {
    DataFile* file = BaseFileOf(relative);
    if (file == nullptr) continue;
    ++file->hudi_logs;
    if (!context_.reads_deletes) continue;
    const std::string path = context_.path + "/" + relative;
    const std::optional<DeleteLog> log = DecodeDeleteLog(TRY(context_.storage.Read(path)));
    if (!log) return HasLogFile(path);
    if (IsCommitted(log->instant)) deleted[file].Add(log->ids);
  }
  for (const auto& [file, ids] : deleted)
    file->deleted =
        DeletedRows(file->deleted.Positions() | TRY(IdsOf(file->path))->PositionsOf(ids));
  return {};
}

// Before the table's first commit, that commit needs a full reload: Hudi counts every file that is
// older than the first instant as committed.
bool HudiReader::CanApplyIncrementally(const std::vector<std::string>& completed) const {
  if (!is_loaded_) return false;
  if (state_.last_commit.empty()) return completed.empty();
  const auto last = timeline_.find(state_.last_commit);
  if (last == timeline_.end() || !last->second.IsCommit()) return false;
  return std::ranges::none_of(completed, [&](const std::string& instant) {
    return instant < state_.last_commit || timeline_.at(instant).IsRollback() ||
           (config_.IsMergeOnRead() && !config_.HasDeleteLogs());
  });
}

// Each of Tailrace's commits carries all of its properties. The sync metadata counts only if the
// last commit has it.
Status HudiReader::ApplySchemaAndProperties(const HudiCommit& commit) {
  if (!commit.schema.empty() && commit.schema != schema_) {
    state_.layout = TRY(config_.Layout(context_.path, commit.schema));
    schema_ = commit.schema;
  }
  if (!OwnPropertiesIn(commit.properties).empty()) state_.properties = config_.OwnProperties();
  state_.properties.erase(kSyncProperty);
  ApplyProperties(commit.properties, state_.properties);
  return {};
}

Status HudiReader::Reload() {
  state_ = {.pending = std::move(state_.pending), .properties = config_.OwnProperties()};
  schema_.clear();
  std::set<std::string> replaced;
  std::vector<HudiCommit> newest;
  bool lacks_schema = true;
  bool lacks_properties = !state_.properties.empty();
  for (const auto& [start, instant] : std::views::reverse(timeline_)) {
    const bool is_wanted = lacks_schema || lacks_properties;
    if (!instant.IsCommit() || (!is_wanted && !instant.IsReplaceCommit())) continue;
    HudiCommit commit = TRY(Read(start));
    state_.last_commit = std::max(state_.last_commit, start);
    replaced.insert(commit.replaced_groups.begin(), commit.replaced_groups.end());
    lacks_schema &= commit.schema.empty();
    lacks_properties &= OwnPropertiesIn(commit.properties).empty();
    if (is_wanted) newest.push_back(std::move(commit));
  }
  for (const HudiCommit& commit : std::views::reverse(newest))
    TRY(ApplySchemaAndProperties(commit));
  if (!state_.layout) state_.layout = TRY(config_.Layout(context_.path, ""));
  return FindLiveFiles(replaced);
}

Status HudiReader::FindLiveFiles(const std::set<std::string>& replaced) {
  if (state_.last_commit.empty()) return {};
  if (state_.properties.contains(kSyncProperty) && !config_.CheckWritable("")) {
    return Unsupported(context_.path,
                       "files that only Hudi's metadata table lists, as Apache XTable writes it",
                       "Use the format that it was synced from as the source; if it is a target, "
                       "remove its .hoodie folder");
  }
  const DataListing listed = TRY(ListDataFolders(context_.storage, context_.path));
  std::map<std::string, std::pair<std::string, std::string>> newest_of_group;
  for (const std::string& path : listed.parquet_files) {
    const std::optional<DataFileName> name = DataFileName::OfPath(path);
    if (!name || !IsCommitted(name->instant) || replaced.contains(FileGroupOf(path))) continue;
    auto& newest = newest_of_group[FileGroupOf(path)];
    newest = std::max(newest, {name->instant, path});
  }
  for (const auto& entry : newest_of_group) {
    DataFile file = FileAt(entry.second.second);
    file.bytes = static_cast<int64_t>(TRY(context_.storage.Open(file.path))->Size());
    state_.files[file.path] = file;
  }
  return config_.HasDeleteLogs() ? ApplyLogs(listed.log_files)
                                 : CheckHasNoLogs(listed.log_files, replaced);
}

// A log file is named `.FILEID_INSTANT.log.N`. The instant is that of its base file or, in later
// table versions, that of its own commit.
Status HudiReader::CheckHasNoLogs(const std::vector<std::string>& logs,
                                  const std::set<std::string>& replaced) {
  for (const std::string& path : logs) {
    const std::string_view name = FileNameOf(path);
    std::string at(name.substr(name.find('_') + 1, name.find(".log.") - name.find('_') - 1));
    if (const auto own = timeline_.find(at);
        own != timeline_.end() && own->second.completed.contains('_')) {
      at = own->second.completed.substr(at.size() + 1, at.size());
    }
    const DataFile* base = BaseFileOf(path);
    if (!replaced.contains(FileGroupOf(path)) && (base == nullptr || at >= InstantOf(base->path)))
      return HasLogFile(context_.path + "/" + path);
  }
  return {};
}

Result<TableCommit> HudiReader::Translate(const std::string& instant,
                                          const HudiCommit& stored) const {
  TableCommit commit{.id = instant,
                     .time = ParseInstant(instant).value_or(0),
                     .is_rewrite = stored.is_clustering,
                     .properties = stored.properties};
  for (const std::string& group : stored.replaced_groups)
    commit.removed_prefixes.push_back(context_.path + "/" + group);
  for (const auto& [path, size] : stored.sizes_of_written) {
    if (!DataFileName::OfPath(path)) return HasLogFile(context_.path + "/" + path);
    DataFile& file = commit.added.emplace_back(FileAt(path));
    file.bytes = size;
    commit.removed_prefixes.push_back(FileGroupOf(file.path));
  }
  return commit;
}

Result<std::vector<TableCommit>> HudiReader::CommitsAfter(const std::string& id) {
  if (config_.HasDeleteLogs()) return Fail(ErrorKind::kNotFound, "the source has logs of deletes");
  const auto from = timeline_.find(id);
  if (from == timeline_.end() || !from->second.IsCommit()) {
    return Fail(ErrorKind::kNotFound, "the source's instant {} has been archived or rolled back",
                id);
  }
  std::vector<TableCommit> commits;
  for (const auto& [start, instant] : std::ranges::subrange(std::next(from), timeline_.end())) {
    if (instant.IsCommit()) commits.push_back(TRY(Translate(start, TRY(Read(start)))));
  }
  return commits;
}

Result<std::optional<TableCommit>> HudiReader::CommitBegunAt(Micros time) {
  for (const auto& [start, instant] : timeline_) {
    if (instant.IsCommit() && ParseInstant(start) == time)
      return TRY(Translate(start, TRY(Read(start))));
  }
  for (const std::string& path : std::views::keys(state_.files)) {
    if (const std::string start = InstantOf(path); ParseInstant(start) == time)
      return Fail(ErrorKind::kNotFound, "the source's instant {} has been archived", start);
  }
  return std::nullopt;
}

}  // namespace tailrace::lake
