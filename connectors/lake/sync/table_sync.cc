#include "connectors/lake/sync/table_sync.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/crash_points.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/waker.h"
#include "connectors/lake/glue/glue_sync.h"
#include "connectors/lake/hudi/hudi_table.h"
#include "connectors/lake/iceberg/iceberg_table.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/instants.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/model/table_folders.h"
#include "connectors/lake/sync/file_fit.h"
#include "connectors/lake/sync/hudi_mirror.h"
#include "connectors/lake/sync/overwrite_guard.h"
#include "connectors/lake/sync/schema_fingerprint.h"
#include "connectors/lake/sync/sync_metadata.h"

namespace tailrace::lake {
namespace {

// A run starts again if another writer commits to the target first.
constexpr int kAttemptsAgainstOtherWriters = 20;
constexpr Micros kTimeForCommitUnderWay = kSecond;
// In the daemon, one run looks for deleted files in this many folders, so that commits never wait
// long for it.
constexpr size_t kFoldersCheckedInRun = 32;
// A clean-up may write a checkpoint of all files. So in a long replay, one is due after this many
// commits, and one more for each so many files.
constexpr size_t kCommitsBetweenCleanUps = 10;
constexpr size_t kFilesForOneMoreCommit = 200;
// Each Hudi commit adds a log to each file that has lost rows, and each log slows its readers.
constexpr Micros kHudiLogInterval = 55 * kSecond;

bool OnlyAddsColumns(const Columns& before, const Columns& after) {
  return std::ranges::all_of(before, [&](const Column& old) {
    const Column* now = FindByName(after, old.name);
    return now != nullptr && RowTypeOf({.type = old.type}) == RowTypeOf({.type = now->type}) &&
           OnlyAddsColumns(old.children, now->children);
  });
}

bool HasPartitionsOf(const TableState& table, const TableLayout& layout) {
  const TableLayout known = table.layout.value_or(TableLayout());
  return known.partition_by == layout.partition_by &&
         std::ranges::all_of(layout.partition_by, [&](const std::string& name) {
           return IsSameOrPromoted(known.ColumnNamed(name).type, layout.ColumnNamed(name).type);
         });
}

std::unexpected<Error> AnotherSyncWasFirst(const Table& target) {
  return Fail(ErrorKind::kAlreadyExists,
              "another process keeps writing to {}. Have only one of them sync it",
              target.Describe());
}

}  // namespace

TableSync::TableSync(Storage& storage, SyncOptions options, TableFormat target)
    : storage_(storage),
      options_(std::move(options)),
      format_(target),
      source_(options_.format, {storage, options_.path, options_.settings}) {}

// A keyed table's sink names its files for one instant until Hudi has completed that. Hudi shows
// all files of that name at once, so none may be on its way into the table then.
std::optional<Micros> TableSync::Pace() const {
  if (format_ != TableFormat::kHudi || !options_.keyed_sink_mode) return std::nullopt;
  return options_.keyed_sink_mode == WriteMode::kMergeOnRead ? kHudiLogInterval : 0;
}

Status TableSync::CatchUp(const OwnerCheck& check_owner) {
  const SyncReport report = TRY(Run(check_owner, kFoldersCheckedInRun));
  if (!report.snapshot_reason.empty()) {
    log::Info("synced a full snapshot to {}, since {}", target_->Describe(),
              report.snapshot_reason);
  }
  return {};
}

Result<SyncReport> TableSync::Run(const OwnerCheck& check_owner, size_t most_folders) {
  SyncReport report;
  Status outcome = Attempt(check_owner, report);
  for (int attempt = 1;
       attempt < kAttemptsAgainstOtherWriters && FailedWith(outcome, ErrorKind::kAlreadyExists);
       ++attempt) {
    Sleep(static_cast<Micros>(RandomBits() % (attempt * kMillisecond)));
    outcome = Attempt(check_owner, report);
  }
  if (outcome) outcome = missing_files_.Step(storage_, *target_, most_folders);
  lag_ = outcome ? 0 : std::max<uint64_t>(lag_, 1);
  steps_.done = steps_.total = 1;
  // The user may fix the error by removing the target, so the next run looks for it again.
  if (!outcome) target_.reset();
  TRY(std::move(outcome));
  if (report.commits > 0 && !translation_->Warning().empty()) {
    report.warning = translation_->Warning();
    log::Warn("{}: {}", target_->Describe(), report.warning);
  }
  return report;
}

Status TableSync::Attempt(const OwnerCheck& check_owner, SyncReport& report) {
  if (!target_) TRY(Locate());
  report.path = target_->Path();
  // A mirror's writer deletes the files that an aborted commit left. The lock ensures that they are
  // not another process's commit in progress.
  auto lock =
      is_mirror_ ? storage_.TryLock(target_->Path() + "/.hoodie/.aux/tailrace.lock") : nullptr;
  if (FailedWith(lock, ErrorKind::kAlreadyExists)) return AnotherSyncWasFirst(*target_);
  const std::unique_ptr<StorageLock> held = TRY(std::move(lock));
  // The target is read first. Otherwise another sync could move it past the source's state that was
  // read here.
  TRY(target_->Reader().Refresh());
  TRY(RefreshSource());
  fingerprint_ = FingerprintOf(source_.State().layout.value_or(TableLayout()));
  const bool has_target = target_->State().layout.has_value();
  if (has_target) {
    TRY(target_->Writer().CheckWritable());
    TRY(CheckMayOverwrite(source_, *target_));
    TRY(Repair(check_owner));
  }
  Status followed = Heads() == equal_at_ ? Status() : Follow(check_owner, report);
  if (has_target && FailedWith(followed, ErrorKind::kInvalid))
    followed = StartOver(followed.error(), check_owner, report);
  TRY(std::move(followed));
  if (options_.hands_back && format_ == TableFormat::kIceberg) TRY(HandBack(check_owner, report));
  if (std::exchange(is_placing_, false)) TRY(UnmarkPlacing(storage_, target_->Path()));
  equal_at_ = Heads();
  return CleanUp(check_owner);
}

std::string TableSync::Heads() const {
  const TableState& source = source_.State();
  const TableState& target = target_->State();
  return fmt::format("{} {} {} {} {} {} {} {}", source.last_commit, source.last_commit_time,
                     fmt::join(source.pending, ","), source.files.size(), fingerprint_,
                     target.last_commit, target.files.size(),
                     target.Property(kFingerprintProperty));
}

Status TableSync::RefreshSource() {
  TRY(source_.Reader().Refresh());
  if (source_.State().layout) return {};
  return Failed("there is no {} table at {}. Correct the path or the format",
                NameOf(source_.Format()), source_.Path());
}

Status TableSync::Locate() {
  TRY(RefreshSource());
  const auto is_at = [&](const std::string& path) -> Result<bool> {
    return !path.empty() &&
           !TRY(storage_.List(fmt::format("{}/{}", path, MetadataFolderOf(format_)))).empty();
  };
  std::string path = !TRY(is_at(options_.path)) && TRY(is_at(options_.data_path))
                         ? options_.data_path
                         : options_.path;
  const std::string mirror = fmt::format("{}/{}", options_.path, kMirrorFolder);
  is_mirror_ = format_ == TableFormat::kHudi && !TRY(is_at(path)) &&
               (TRY(is_at(mirror)) || !TRY(CanShowInPlace(storage_, source_)));
  target_ = std::make_unique<Table>(
      format_, TableContext{storage_, is_mirror_ ? mirror : path, options_.settings, is_mirror_});
  translation_.reset();
  equal_at_.clear();
  is_mirror_repaired_ = is_placing_ = false;
  return {};
}

bool TableSync::HasNewColumns() const {
  return target_->State().Property(kFingerprintProperty) != fingerprint_;
}

Status TableSync::Repair(const OwnerCheck& check_owner) {
  if (is_mirror_) {
    is_placing_ = TRY(WasLeftPlacing(storage_, target_->Path()));
    if (is_mirror_repaired_ && !is_placing_) return {};
  }
  TRY(check_owner());
  TRY(target_->Writer().Repair());
  is_mirror_repaired_ = is_mirror_;
  if (format_ != TableFormat::kIceberg || !options_.settings.catalog_entry) return {};
  // The table may have just been registered in its catalog.
  const std::string before = target_->State().last_commit;
  TRY(target_->Reader().Refresh());
  return target_->State().last_commit == before ? Status() : AnotherSyncWasFirst(*target_);
}

Status TableSync::Translate(Translation::Basis basis) {
  translation_.reset();
  translation_ = std::make_unique<Translation>(
      TRY(Translation::For(storage_, source_.State(), *target_, is_mirror_, basis)));
  return {};
}

Status TableSync::CreateTarget(const OwnerCheck& check_owner) {
  // A mirror has copies without the deleted rows, and needs no logs.
  Properties properties = is_mirror_ ? Properties() : KeyPropertiesIn(source_.State().properties);
  ApplyProperties({{kOwnTableProperty, source_.State().Property(kOwnTableProperty)},
                   {kFingerprintProperty, fingerprint_}},
                  properties);
  TRY(check_owner());
  hidden_file_.clear();
  if (is_mirror_) {
    TRY(ClearMirror(storage_, target_->Path()));
    target_ = std::make_unique<Table>(
        format_, TableContext{storage_, std::string(target_->Path()), options_.settings, true});
  }
  TRY(target_->Writer().Create(translation_->Layout(), properties));
  CrashPoint("target-created");
  TRY(target_->Reader().Refresh());
  return target_->State().files.empty() ? Status() : AnotherSyncWasFirst(*target_);
}

Status TableSync::Follow(const OwnerCheck& check_owner, SyncReport& report) {
  if (!target_->State().layout) {
    TRY(Translate(Translation::Basis::kFiles));
    TRY(CreateTarget(check_owner));
  } else {
    TRY(Translate(HasNewColumns() ? Translation::Basis::kNewColumns
                                  : Translation::Basis::kKnownColumns));
  }
  if (IsKeyed(source_.State())) return FollowKeyed(check_owner, report);
  TargetFiles files(target_->State(), is_mirror_);
  const Status replayed = Replay(files, check_owner, report);
  const bool may_compare =
      FailedWith(replayed, ErrorKind::kNotFound) || FailedWith(replayed, ErrorKind::kInvalid);
  if (!replayed && !may_compare) return replayed;
  TableCommit rest = files.DifferenceTo(source_.State(), is_mirror_ && HasNewColumns());
  if (IsHudiInPlace()) TRY(PrepareInPlace(rest));
  const bool differs = rest.ChangesFiles();
  const bool lacks_sync_metadata = !replayed && !source_.State().files.empty();
  if (!differs && !lacks_sync_metadata && !HasNewColumns()) return {};
  if (!replayed) report.snapshot_reason = replayed.error().message;
  if (replayed && differs)
    report.snapshot_reason = "the source's commits do not account for its files";
  return ApplyDifference(std::move(rest), files, check_owner, report);
}

// The target goes straight to the source's head, in one commit.
Status TableSync::FollowKeyed(const OwnerCheck& check_owner, SyncReport& report) {
  // Hudi could not take another engine's deletes back, once those are undone.
  if (IsHudiInPlace()) TRY(LastWriterOf(source_.State(), source_.Path()));
  TargetFiles files(target_->State(), is_mirror_);
  TableCommit difference = files.DifferenceTo(source_.State(), is_mirror_ && HasNewColumns());
  if (IsHudiInPlace()) TRY(PrepareInPlace(difference));
  if (!difference.ChangesFiles() && !HasNewColumns()) return {};
  return ApplyDifference(std::move(difference), files, check_owner, report);
}

Status TableSync::ApplyDifference(TableCommit difference, TargetFiles& files,
                                  const OwnerCheck& check_owner, SyncReport& report) {
  if (!IsHudiInPlace()) return Apply(std::move(difference), files, check_owner, report);
  TRY(Apply(difference, files, check_owner, report));
  for (const DataFile& file : difference.added) {
    if (target_->State().files.contains(file.path)) continue;
    // A second sync may be ahead of us. If the source still has the file next time, it is not.
    hidden_file_ = file.path;
    return AnotherSyncWasFirst(*target_);
  }
  return {};
}

// In place, Hudi hides a file for good. So no file may be hidden that a second pipeline has only
// just put in the folder, and is about to commit.
Status TableSync::PrepareInPlace(TableCommit& difference) {
  if (std::ranges::contains(difference.added, hidden_file_, &DataFile::path))
    return HudiHasReplaced(target_->Path(), hidden_file_);
  // A keyed table has one writer, whose earlier instants have been dealt with.
  const bool is_keyed = IsKeyed(source_.State());
  if (!difference.added.empty()) {
    const std::string after = is_keyed ? target_->State().last_commit : "";
    for (std::string& path : TRY(FindOrphanFiles(storage_, source_, after))) {
      if (!target_->State().files.contains(path)) difference.removed.push_back(std::move(path));
    }
  }
  if (difference.removed.empty() || is_keyed) return {};
  Sleep(kTimeForCommitUnderWay);
  const Table later(options_.format, {storage_, options_.path, options_.settings});
  TRY(later.Reader().Refresh());
  const auto is_live = [&](const std::string& path) { return later.State().files.contains(path); };
  return std::ranges::any_of(difference.removed, is_live) ? AnotherSyncWasFirst(*target_)
                                                          : Status();
}

// The source's files no longer fit the target's partitions, field ids or physical names. If other
// ones do, the target changes to those.
Status TableSync::StartOver(const Error& refusal, const OwnerCheck& check_owner,
                            SyncReport& report) {
  if (IsHudiInPlace()) return std::unexpected(refusal);
  TRY(Translate(Translation::Basis::kFiles));
  if (is_mirror_ && HasPartitionsOf(target_->State(), translation_->Layout()))
    return std::unexpected(refusal);
  report.snapshot_reason = "the source's partitions or stored columns have changed";
  // A Hudi table's partitions are fixed.
  if (is_mirror_) TRY(CreateTarget(check_owner));
  TargetFiles files(target_->State(), is_mirror_);
  return Apply(files.DifferenceTo(source_.State(), true), files, check_owner, report);
}

// Apache XTable compares paths by their text, and listing each file anew spells them as it does. It
// also fails if it must make a column required, or may not expire snapshots.
Status TableSync::HandBack(const OwnerCheck& check_owner, SyncReport& report) {
  translation_->RequireAs(source_.State().layout.value_or(TableLayout()));
  TargetFiles files(target_->State(), false);
  TableCommit commit = files.DifferenceTo(source_.State(), true);
  commit.is_rewrite = true;
  report.snapshot_reason = "it is handed back";
  return Apply(std::move(commit), files, check_owner, report, {{kGarbageCollectionProperty, ""}});
}

Status TableSync::Replay(TargetFiles& files, const OwnerCheck& check_owner, SyncReport& report) {
  std::vector<TableCommit> commits =
      TRY(source_.Reader().CommitsAfter(TRY(LastSyncedCommit(*target_, source_.Format()))));
  for (const TableCommit& commit : commits) {
    if (commit.unread_deletes != UnreadDeletes::kNone)
      return Fail(ErrorKind::kNotFound, "the source had deleted rows at its commit {}", commit.id);
  }
  lag_ = commits.size();
  steps_.done = 0;
  steps_.total = std::ssize(commits) + 1;
  const Columns known = target_->State().layout.value_or(TableLayout()).columns;
  if (HasNewColumns() &&
      (is_mirror_ ||
       !OnlyAddsColumns(known, source_.State().layout.value_or(TableLayout()).columns))) {
    return Fail(ErrorKind::kNotFound, "the source's columns have changed");
  }
  for (TableCommit& commit : commits) {
    files.Narrow(commit);
    commit.is_followed = lag_ > 1;
    if (!commit.added.empty() || !commit.removed.empty() || lag_ == 1)
      TRY(Apply(std::move(commit), files, check_owner, report));
    --lag_;
    ++steps_.done;
  }
  return {};
}

Status TableSync::DescribeAdded(TableCommit& commit) {
  const TableLayout& layout = translation_->Layout();
  const std::string instant = InstantAfter(target_->State().last_commit);
  if (is_mirror_ && !std::exchange(is_placing_, true)) TRY(MarkPlacing(storage_, target_->Path()));
  for (DataFile& file : commit.added) {
    if (IsHudiInPlace()) TRY(CheckHudiCanShow(target_->Path(), file.path));
    const Footer footer = TRY(translation_->Describe(file));
    if (IsHudiInPlace()) TRY(CheckHudiCanShow(target_->Path(), layout, file));
    if (is_mirror_)
      TRY(AddToMirror(storage_, target_->Path(), *translation_, footer, instant, file));
    commit.has_null_type |= footer.has_null_type;
    if (format_ != TableFormat::kIceberg || HasAllIds(footer.columns)) continue;
    if (Columns schema = FileSchemaOf(footer, layout);
        !std::ranges::contains(commit.file_schemas, schema))
      commit.file_schemas.push_back(std::move(schema));
  }
  return {};
}

Status TableSync::Apply(TableCommit commit, TargetFiles& files, const OwnerCheck& check_owner,
                        SyncReport& report, const Properties& also_set) {
  if (Status described = DescribeAdded(commit); !described) {
    if (is_mirror_) TRY(target_->Writer().Repair());
    return described;
  }
  // Tailrace's properties are copied too, so that every format of a table shows who wrote it.
  commit.properties = OwnPropertiesIn(std::move(commit.properties));
  commit.properties.insert(also_set.begin(), also_set.end());
  commit.properties[kFingerprintProperty] = fingerprint_;
  commit.properties[kSyncProperty] = EncodeSyncMetadata(source_.Format(), source_.State(), commit);
  TRY(check_owner());
  TRY(target_->Writer().Commit(translation_->Layout(), commit));
  CrashPoint("target-synced");
  ++report.commits;
  ++commits_made_;
  ++commits_since_clean_up_;
  TRY(target_->Reader().Refresh());
  // If another sync has moved the target on, our next commits would take it back.
  if (target_->State().Property(kSyncProperty) != commit.properties[kSyncProperty])
    return AnotherSyncWasFirst(*target_);
  files.NoteCommit(commit);
  const size_t due =
      kCommitsBetweenCleanUps + (target_->State().files.size() / kFilesForOneMoreCommit);
  return commits_since_clean_up_ < due ? Status() : CleanUp(check_owner);
}

Status TableSync::CleanUp(const OwnerCheck& check_owner) {
  return std::exchange(commits_since_clean_up_, 0) == 0 ? Status()
                                                        : target_->Writer().CleanUp(check_owner);
}

std::vector<std::unique_ptr<SyncTarget>> MakeTableSyncs(Storage& storage,
                                                        const SyncOptions& options) {
  std::vector<std::unique_ptr<SyncTarget>> syncs;
  syncs.reserve(options.targets.size() + options.settings.glue_entries.size());
  for (const TableFormat target : options.targets)
    syncs.push_back(std::make_unique<TableSync>(storage, options, target));
  // These come last, so that at the end of a run they see the targets' last commits.
  for (const GlueEntry& entry : options.settings.glue_entries)
    syncs.push_back(MakeGlueSync(storage, options, entry));
  return syncs;
}

std::vector<std::string> TargetNamesOf(const SyncOptions& options) {
  std::vector<std::string> names;
  names.reserve(options.targets.size() + options.settings.glue_entries.size());
  for (const TableFormat target : options.targets) names.emplace_back(NameOf(target));
  for (const GlueEntry& entry : options.settings.glue_entries) names.push_back(TargetNameOf(entry));
  return names;
}

}  // namespace tailrace::lake
