#include "connectors/lake/source/table_feed.h"

#include <algorithm>
#include <ranges>

#include "common/base/json.h"
#include "common/base/log.h"
#include "common/row/text_values.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/paths.h"
#include "connectors/lake/sync/sync_metadata.h"

namespace tailrace::lake {
namespace {

constexpr int kFeedVersion = 1;

}  // namespace

TableFeed::TableFeed(const TableSourceOptions& options, Storage& storage)
    : options_(options),
      storage_(storage),
      table_(options.format, {storage, options.path, options.settings}) {}

Status TableFeed::Refresh() {
  TRY(table_.Reader().Refresh());
  const std::optional<TableLayout>& layout = State().layout;
  if (!layout) {
    return Invalid("there is no {} table at {}. Correct its `path` or `format`",
                   NameOf(options_.format), options_.path);
  }
  const std::scoped_lock lock(mutex_);
  layout_ = *layout;
  return {};
}

// A sync gives a target the right files, but not the right history. One of its commits may mix
// appends with compactions, and Hudi may show a file that no commit names.
Status TableFeed::CheckCanBeFollowed() const {
  const std::string own = SyncedFrom(State());
  if (own.empty()) return {};
  return Invalid(
      "{} is a sync's target, whose commits do not tell which rows are new. Read the table that it "
      "is synced from, with `format: {}`. If no sync writes it any more, remove its property {}",
      table_.Describe(), own, kSyncProperty);
}

void TableFeed::Begin() { GoToHead(!options_.starts_at_latest); }

void TableFeed::GoToHead(bool takes_files) {
  const std::scoped_lock lock(mutex_);
  table_id_ = State().table_id;
  commit_ = State().last_commit;
  pending_ = {State().pending.begin(), State().pending.end()};
  if (!takes_files) return;
  for (const auto& entry : State().files) unread_.push_back({entry.second, true});
  // Where the names say when files were written, a key's rows keep their order.
  std::ranges::stable_sort(unread_, {},
                           [](const Entry& entry) { return InstantOf(entry.file.path); });
}

// A Hudi commit names the group of each file that it writes, whether or not that had rows.
Result<bool> TableFeed::ChangesRows(const TableCommit& commit) const {
  if (!commit.removed.empty() || commit.unread_deletes == UnreadDeletes::kOwn ||
      commit.removed_prefixes.size() > commit.added.size())
    return true;
  for (const auto& [group, file] : std::views::zip(commit.removed_prefixes, commit.added)) {
    const std::string start(FileNameOf(group));
    for (const std::string& name : TRY(storage_.ListAfter(std::string(FolderOf(group)), start))) {
      if (name.starts_with(start) && InstantOf(name) < InstantOf(file.path)) return true;
    }
  }
  return false;
}

Result<std::vector<DataFile>> TableFeed::AppendedBy(const TableCommit& commit) const {
  if (commit.is_rewrite) return {};
  if (!TRY(ChangesRows(commit))) return commit.added;
  if (!options_.skips_changes) {
    return Invalid(
        "the commit {} of {} updates or deletes rows, and a source follows only appends. To pass "
        "over such commits, with all that they add, set `table.on_change: skip`. Rows that a later "
        "commit adds again are then read again",
        commit.id, table_.Describe());
  }
  log::Info("passing over the commit {} of {}, which updates or deletes rows", commit.id,
            table_.Describe());
  return {};
}

Status TableFeed::TakeOvertakenCommits() {
  for (const Micros time : std::set(pending_)) {
    if (std::ranges::contains(State().pending, time)) continue;
    const std::optional<TableCommit> commit = TRY(table_.Reader().CommitBegunAt(time));
    std::vector<DataFile> files;
    if (commit && commit->id < commit_) files = TRY(AppendedBy(*commit));
    const std::scoped_lock lock(mutex_);
    pending_.erase(time);
    for (DataFile& file : files) unread_.push_back({std::move(file)});
  }
  const std::scoped_lock lock(mutex_);
  pending_.insert(State().pending.begin(), State().pending.end());
  return {};
}

Status TableFeed::TakeNewCommits() {
  if (State().last_commit == commit_) return {};
  for (const TableCommit& commit : TRY(table_.Reader().CommitsAfter(commit_))) {
    std::vector<DataFile> files = TRY(AppendedBy(commit));
    const std::scoped_lock lock(mutex_);
    commit_ = commit.id;
    for (DataFile& file : files) unread_.push_back({std::move(file)});
  }
  return {};
}

Status TableFeed::Poll() {
  TRY(Refresh());
  TRY(CheckCanBeFollowed());
  if (State().table_id != table_id_) {
    return Invalid(
        "{} was deleted and created anew. To read the new table, give the source a new name, and "
        "add the old name to `dropped`",
        table_.Describe());
  }
  // The table had no commit to go on from, so all of its rows are new.
  if (commit_.empty()) GoToHead(true);
  Status taken = TakeOvertakenCommits();
  if (taken) taken = TakeNewCommits();
  if (!FailedWith(taken, ErrorKind::kNotFound)) return taken;
  return Invalid(
      "{} cannot be followed from its commit {}: {}. To go on without what came since, give the "
      "source a new name and `start: latest`, and add the old name to `dropped`. If a sink writes "
      "the table, its {} how far a source may fall behind",
      table_.Describe(), commit_, taken.error().message,
      options_.format == TableFormat::kIceberg ? "`retention` and `max_history` set"
                                               : "`retention` sets");
}

std::string TableFeed::Save(int64_t rows_of_first) const {
  const std::scoped_lock lock(mutex_);
  Json files = Json::array();
  for (const auto& [file, is_initial] : unread_) {
    const std::optional<std::string_view> relative = RelativeTo(options_.path, file.path);
    Json& saved = files.emplace_back();
    saved[relative ? "name" : "path"] = relative.value_or(file.path);
    if (is_initial) saved["initial"] = true;
    if (!file.partition.empty()) saved["partition"] = file.partition;
    if (file.deleted.Empty()) continue;
    std::string bitmap;
    AppendBitmap(file.deleted.Positions(), bitmap);
    saved["deleted"] = FormatBase64(bitmap);
  }
  return Json{{"version", kFeedVersion}, {"table", table_id_},    {"commit", commit_},
              {"pending", pending_},     {"rows", rows_of_first}, {"files", files}}
      .dump();
}

Result<int64_t> TableFeed::Restore(const std::string& saved) {
  constexpr std::string_view kWhat = "the position of a table source";
  const std::scoped_lock lock(mutex_);
  return CatchJsonErrors(kWhat, [&]() -> Result<int64_t> {
    const Json json = ParseJson(saved);
    if (json.at("version") > kFeedVersion)
      return Invalid("{} is from a newer release. Run a newer Tailrace", kWhat);
    table_id_ = json.at("table");
    commit_ = json.at("commit");
    pending_ = json.value("pending", std::set<Micros>());
    for (const Json& entry : json.at("files")) {
      DataFile file{entry.contains("name") ? options_.path + "/" + entry["name"].get<std::string>()
                                           : entry.at("path").get<std::string>(),
                    entry.value("partition", PartitionValues())};
      if (entry.contains("deleted")) {
        const std::string bytes = ParseBase64(entry["deleted"].get<std::string>()).value_or("");
        std::string_view rest = bytes;
        std::optional<Bitmap> positions = TakeBitmap(rest);
        if (!positions) return Damaged(kWhat, "a file's deleted rows are unreadable");
        file.deleted = DeletedRows(*std::move(positions));
      }
      unread_.push_back({std::move(file), entry.value("initial", false)});
    }
    return json.at("rows").get<int64_t>();
  });
}

std::optional<TableFeed::Entry> TableFeed::First() const {
  const std::scoped_lock lock(mutex_);
  return unread_.empty() ? std::nullopt : std::optional(unread_.front());
}

void TableFeed::PopFirst() {
  const std::scoped_lock lock(mutex_);
  unread_.pop_front();
}

TableLayout TableFeed::Layout() const {
  const std::scoped_lock lock(mutex_);
  return layout_;
}

}  // namespace tailrace::lake
