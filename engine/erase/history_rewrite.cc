#include "engine/erase/history_rewrite.h"

#include <ranges>
#include <set>

#include "common/base/crash_points.h"
#include "common/base/scratch_folder.h"
#include "engine/checkpoint/file_names.h"
#include "engine/checkpoint/snapshot_manifests.h"
#include "engine/checkpoint/store_commit.h"
#include "state/changelog_replay.h"

namespace tailrace {
namespace {

// A stamp that matches no commit record.
Stamp RewrittenAt(BatchId batch) { return {batch, "rewritten"}; }

// A store that is removed with its folder.
class ScratchStore {
 public:
  explicit ScratchStore(const std::string& path) : folder_(path) {}

  std::string Path() const { return folder_ / ""; }
  Store& Get() const { return *store_; }

  Status Open(size_t memory_bytes) {
    store_ = TRY(Store::Open(Path(), memory_bytes));
    return {};
  }

 private:
  ScratchFolder folder_;
  std::unique_ptr<Store> store_;
};

class HistoryRewriter {
 public:
  explicit HistoryRewriter(const HistoryRewrite& parts) : parts_(parts), log_(parts.log) {}

  Result<Commit> Run(const Commit& head, Micros now) {
    const Topology topology = TRY(log_.ReadTopology(head));
    end_of_spaces_ = topology.next_space;
    TRY(ReadRecords());
    TRY(RewriteChangelogs());
    for (const auto& entry : snapshots_) TRY(RewriteSnapshot(entry.second, head));
    if (!head.snapshot) TRY(StartStore());
    TRY(ReplayThrough(head.batch));

    Progress progress = TRY(log_.ReadProgress(head));
    progress.state_rows = TRY(CountStateRows(store_->Get(), topology));
    Commit commit = TRY(CommitStore(log_, log_.Successor(head, now), progress, store_->Get()));
    CrashPoint("erasure-committed");
    Note(commit);
    TRY(DeleteUnnamed());
    return commit;
  }

 private:
  Status CheckNotCancelled() const {
    return parts_.bytes.is_cancelled ? Failed("the erasure was called off") : Status();
  }

  void Note(const Commit& commit) {
    changelogs_[commit.batch] = commit.changelog;
    if (!commit.snapshot) return;
    snapshots_[commit.snapshot->batch] = *commit.snapshot;
    // Seeding and rollbacks bring new metadata with their snapshot. An erasure does not.
    if (commit.snapshot->batch == commit.batch && commit.operators &&
        commit.operators->path.starts_with("operators/" + NumberName(commit.batch)))
      seeded_.insert(commit.batch);
  }

  Status ReadRecords() {
    const std::vector<BatchId> batches = TRY(log_.ListBatches());
    ReadAhead<Commit> commits(log_.Traits(), batches.size(),
                              [&](size_t i) { return log_.Read(batches[i]); });
    for (size_t i = 0; i < batches.size(); ++i) Note(TRY(commits.Next()));
    return {};
  }

  std::vector<FileRef> ChangelogsBetween(BatchId after, BatchId through) const {
    std::vector<FileRef> files;
    for (const auto& entry :
         std::ranges::subrange(changelogs_.upper_bound(after), changelogs_.upper_bound(through))) {
      if (const std::optional<FileRef>& file = entry.second) files.push_back(*file);
    }
    return files;
  }

  Status RewriteChangelogs() const {
    const std::vector<FileRef> files = ChangelogsBetween(kNoBatch, changelogs_.rbegin()->first);
    ReadAhead<Changelog> changelogs = log_.ReadChangelogs(files, parts_.memory_bytes / 2);
    for (const FileRef& file : files) {
      TRY(CheckNotCancelled());
      Changelog changelog = TRY(changelogs.Next());
      const FileFormat format{kChangelogFormat.kind, changelog.version};
      const std::optional<std::string> body = TRY(parts_.keys.Filter(std::move(changelog)));
      if (!body) continue;
      TRY(log_.CheckOwner());
      TRY(ReplaceSealed(log_.GetStorage(), log_.Root(), file, format, *body));
      CrashPoint("changelog-rewritten");
    }
    return {};
  }

  Status StartStore() {
    store_.reset();
    store_ = std::make_unique<ScratchStore>(parts_.scratch + "/rewritten");
    store_batch_ = kNoBatch;
    return store_->Open(parts_.memory_bytes / 2);
  }

  Status CopySnapshot(const SnapshotRef& snapshot) {
    ScratchStore original(parts_.scratch + "/original");
    TRY(DownloadSnapshot(TRY(ReadManifest(log_, snapshot)).files, log_.GetStorage(), log_.Root(),
                         original.Path(), parts_.bytes));
    TRY(original.Open(parts_.memory_bytes / 2));
    TRY(StartStore());
    store_batch_ = snapshot.batch;
    return parts_.keys.Copy(original.Get(), end_of_spaces_, store_->Get(),
                            RewrittenAt(snapshot.batch));
  }

  bool CanReplayThrough(BatchId batch) const {
    const auto records =
        std::distance(changelogs_.upper_bound(store_batch_), changelogs_.upper_bound(batch));
    return store_ && records == batch.Value() - store_batch_.Value() &&
           seeded_.upper_bound(store_batch_) == seeded_.upper_bound(batch);
  }

  Status ReplayThrough(BatchId batch) {
    if (!CanReplayThrough(batch))
      return Damaged(log_.Root() + "/commits", "a record after the last snapshot is missing");
    const std::vector<FileRef> files = ChangelogsBetween(store_batch_, batch);
    ReadAhead<Changelog> changelogs = log_.ReadChangelogs(files, parts_.memory_bytes / 2);
    ChangelogReplay replay(store_->Get(), parts_.memory_bytes);
    for (size_t i = 0; i < files.size(); ++i) {
      TRY(CheckNotCancelled());
      TRY(replay.Add(TRY(changelogs.Next()), RewrittenAt(batch)));
    }
    store_batch_ = batch;
    return replay.Finish(RewrittenAt(batch));
  }

  // A snapshot is made from the one before it where that can be done, so that they share files as
  // the originals did. The last is copied, since replays leave stale entries in the indexes.
  Status RewriteSnapshot(const SnapshotRef& snapshot, const Commit& head) {
    Storage& storage = log_.GetStorage();
    const bool is_last = snapshot == head.snapshot;
    // An expired record may outlast its snapshot, for the sake of rows that wait or of a later pin.
    if (!is_last &&
        !TRY(storage.Exists(log_.Root() + "/" + TRY(LocateManifest(log_, snapshot)).path)))
      return {};
    TRY(!is_last && CanReplayThrough(snapshot.batch) ? ReplayThrough(snapshot.batch)
                                                     : CopySnapshot(snapshot));
    uploaded_ =
        TRY(UploadSnapshot(store_->Get(), TRY(store_->Get().HoldFiles()), storage, log_.Root(),
                           log_.AttemptPath("snapshot-files", snapshot.batch) + "-", uploaded_));
    TRY(ReplaceManifest(log_, snapshot, {uploaded_}));
    CrashPoint("snapshot-rewritten");
    return {};
  }

  Result<std::set<std::string>> NamedFiles() const {
    std::set<std::string> paths;
    for (FileRef& file : ChangelogsBetween(kNoBatch, changelogs_.rbegin()->first))
      paths.insert(std::move(file.path));
    for (const auto& entry : snapshots_) {
      const FileRef manifest = TRY(LocateManifest(log_, entry.second));
      if (!TRY(log_.GetStorage().Exists(log_.Root() + "/" + manifest.path))) continue;
      paths.insert(manifest.path);
      for (const auto& file : TRY(ReadManifest(log_, entry.second)).files)
        paths.insert(file.second.path);
    }
    return paths;
  }

  // These are the originals, what has expired, and what failed attempts have left.
  Status DeleteUnnamed() const {
    const std::set<std::string> named = TRY(NamedFiles());
    std::vector<std::string> paths;
    for (const char* folder : {"changelog", "snapshots", "snapshot-files"}) {
      for (const std::string& name : TRY(log_.GetStorage().List(log_.Root() + "/" + folder)))
        paths.push_back(fmt::format("{}/{}", folder, name));
    }
    std::erase_if(paths, [&](const std::string& path) { return named.contains(path); });
    for (const std::string& path : paths) {
      TRY(log_.CheckOwner());
      TRY(log_.GetStorage().Delete(log_.Root() + "/" + path));
      CrashPoint("erased-file-deleted");
    }
    return {};
  }

  const HistoryRewrite& parts_;
  const CheckpointLog& log_;
  SpaceId end_of_spaces_ = 0;
  /// With an entry for each record.
  std::map<BatchId, std::optional<FileRef>> changelogs_;
  std::map<BatchId, SnapshotRef> snapshots_;
  /// The batches whose state does not follow from the batch before.
  std::set<BatchId> seeded_;
  /// It has never had the keys.
  std::unique_ptr<ScratchStore> store_;
  BatchId store_batch_ = kNoBatch;
  SnapshotFiles uploaded_;
};

}  // namespace

Result<Commit> RewriteHistory(const HistoryRewrite& parts, const Commit& head, Micros now) {
  return HistoryRewriter(parts).Run(head, now);
}

}  // namespace tailrace
