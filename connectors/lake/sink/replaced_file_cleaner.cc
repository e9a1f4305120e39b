#include "connectors/lake/sink/replaced_file_cleaner.h"

#include <algorithm>

#include "common/base/crash_points.h"
#include "common/ports/sealed_file.h"
#include "connectors/lake/hudi/hudi_logs.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/instants.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/model/table_folders.h"
#include "connectors/lake/sink/retired_record.h"
#include "connectors/lake/sink/savepoints.h"

namespace tailrace::lake {
namespace {

constexpr FileFormat kRetiredFormat{"retired", 1};

}  // namespace

ReplacedFileCleaner::ReplacedFileCleaner(Storage& storage, const SinkTable& table, Micros retention)
    : storage_(storage),
      table_(table),
      retention_(retention),
      folder_(fmt::format("{}/{}/retired", table.Path(), kOwnFolder)) {}

Status ReplacedFileCleaner::Record(const std::string& instant,
                                   const std::vector<std::string>& files) {
  oldest_ = std::min(oldest_, instant);
  TRY(CreateSealed(storage_, folder_, instant, kRetiredFormat, EncodeRetiredRecord({files})));
  CrashPoint("retirement-recorded");
  return {};
}

Result<std::string> ReplacedFileCleaner::LastRecorded() const {
  std::vector<std::string> instants = TRY(storage_.List(folder_));
  std::erase_if(instants, [](const std::string& name) { return !ParseInstant(name); });
  return instants.empty() ? "" : instants.back();
}

Status ReplacedFileCleaner::RefreshFormats() {
  kept_.clear();
  TRY(table_.Refresh());
  kept_.push_back(TRY(table_.Reader().Kept()));
  for (const auto& [format, other] : table_.OtherFormats()) {
    TRY(other->Reader().Refresh());
    kept_.push_back(TRY(other->Reader().Kept()));
  }
  saved_.files.clear();
  if (!IsKeyed(table_.State())) return {};
  for (const Savepoint& savepoint : TRY(Savepoints(storage_, table_).All())) {
    for (const auto& entry : savepoint.files) saved_.files.insert(table_.PathOf(entry.first));
  }
  kept_.push_back(&saved_);
  return {};
}

Result<std::vector<std::string>> ReplacedFileCleaner::HudiLogsOf(
    const std::vector<std::string>& paths) const {
  std::vector<std::string> logs;
  if (!IsMergeOnRead(table_.State().properties)) return logs;
  std::map<std::string, std::vector<std::string>> listings;
  for (const std::string& path : paths) {
    const std::string folder(FolderOf(path));
    if (!listings.contains(folder)) listings[folder] = TRY(storage_.List(folder));
    const std::vector<std::string>& names = listings[folder];
    const std::string prefix = LogPrefixOf(path);
    for (auto name = std::ranges::lower_bound(names, prefix);
         name != names.end() && name->starts_with(prefix); ++name)
      logs.push_back(folder + "/" + *name);
  }
  return logs;
}

bool ReplacedFileCleaner::IsPinned(const std::string& path) const {
  return std::ranges::any_of(kept_,
                             [&](const KeptHistory* kept) { return kept->files.contains(path); });
}

Status ReplacedFileCleaner::DeleteExpired(const OwnerCheck& check_owner) {
  const std::string expired = FormatInstant(SystemNow() - retention_);
  if (oldest_ > expired && pinned_.empty()) return {};
  std::vector<std::string> instants = TRY(storage_.List(folder_));
  std::erase_if(instants, [](const std::string& name) { return !ParseInstant(name); });
  // The table is read after the records. A file that a record names and the table lacks has then
  // been removed, and is not one that a second pipeline has just added.
  if (!instants.empty() && instants[0] <= expired) TRY(RefreshFormats());
  std::erase_if(pinned_, [&](const auto& entry) {
    return !std::ranges::binary_search(instants, entry.first) || !IsPinned(entry.second);
  });
  for (const std::string& instant : instants) {
    if (pinned_.contains(instant)) continue;
    oldest_ = instant;
    if (instant > expired) return {};
    const std::string record = folder_ + "/" + instant;
    const Result<SealedFile> read = ReadSealed(storage_, record, kRetiredFormat);
    // A second pipeline has dealt with it.
    if (FailedWith(read, ErrorKind::kNotFound)) continue;
    std::vector<std::string> paths = TRY(DecodeRetiredRecord(record, TRY(read).body)).files;
    for (std::string& path : paths) path = table_.PathOf(path);
    // Files that are still live must stay. The compaction may have been abandoned, or undone by a
    // restore.
    std::erase_if(paths,
                  [&](const std::string& path) { return table_.State().files.contains(path); });
    if (!MayDelete(instant, paths)) return {};
    std::erase_if(paths, [&](const std::string& path) {
      if (IsPinned(path)) pinned_[instant] = path;
      return IsPinned(path);
    });
    // The logs go first. Hudi's timeline hides a file group only as long as its base file is there.
    std::vector<std::string> unneeded = TRY(HudiLogsOf(paths));
    unneeded.insert(unneeded.end(), paths.begin(), paths.end());
    if (!pinned_.contains(instant)) unneeded.push_back(record);
    for (const std::string& path : unneeded) {
      TRY(check_owner());
      TRY(storage_.Delete(path));
      CrashPoint("retired-file-deleted");
    }
  }
  oldest_ = expired;
  return {};
}

// It is not enough that another format does not list the files. If it is behind the compaction, it
// may be about to add them.
bool ReplacedFileCleaner::MayDelete(const std::string& instant,
                                    const std::vector<std::string>& paths) const {
  const Micros time = ParseInstant(instant).value_or(0);
  if (std::ranges::any_of(kept_, [&](const KeptHistory* kept) { return time >= kept->since; }))
    return false;
  return std::ranges::none_of(table_.OtherFormats(), [&](const auto& entry) {
    const TableState& other = entry.second->State();
    const auto is_live = [&](const std::string& path) { return other.files.contains(path); };
    return other.layout &&
           (LatestInstant(other) < std::min(instant, LatestInstant(table_.State())) ||
            std::ranges::any_of(paths, is_live));
  });
}

}  // namespace tailrace::lake
