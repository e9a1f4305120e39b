#include "engine/checkpoint/local_state.h"

#include <algorithm>
#include <filesystem>

#include "common/base/crash_points.h"
#include "common/base/log.h"
#include "engine/checkpoint/snapshot_manifests.h"
#include "state/changelog_replay.h"

namespace tailrace {
namespace {

// A daemon that was taken over may still hold its folder, so there are a few to choose from.
constexpr int kFolderChoices = 8;

Status CheckLocal(const std::error_code& error, const std::string& path) {
  if (!error) return {};
  return Failed("cannot prepare {}: {}. Make it writable, or set `state_dir` to a folder that is",
                path, error.message());
}

Status RemoveFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  return CheckLocal(error, path);
}

// The batch that a store holds, if that is one of `chain`.
std::optional<BatchId> AppliedBatchIn(const Store& store, const std::vector<Commit>& chain) {
  const std::optional<Stamp> stamp = store.ReadStamp().value_or(std::nullopt);
  if (!stamp || !std::ranges::contains(chain, stamp->commit, &Commit::checksum))
    return std::nullopt;
  return stamp->batch;
}

}  // namespace

Result<LocalState> LocalState::Restore(const CheckpointLog& log, const Commit& head,
                                       const std::string& folder, size_t memory_bytes,
                                       SharedWorkProgress& bytes) {
  LocalState local;
  TRY(At("state_dir", local.Lock(log.GetStorage(), folder, log.GetShard().index)));
  const BatchId snapshot_batch = head.snapshot ? head.snapshot->batch : kNoBatch;
  const std::vector<Commit> chain = TRY(log.ReadChain(std::max(snapshot_batch, kFirstBatch), head));
  local.changelog_since_ = chain.front().time;

  std::optional<BatchId> holds;
  if (auto opened = Store::Open(local.folder_ + "/db", memory_bytes)) {
    local.store_ = *std::move(opened);
    holds = AppliedBatchIn(*local.store_, chain);
  }
  std::vector<const Commit*> to_replay;
  for (const Commit& commit : chain) {
    if (!commit.changelog) continue;
    if (commit.batch > snapshot_batch) local.changelog_bytes_ += commit.ReplayBytes();
    if (commit.batch <= holds.value_or(snapshot_batch)) continue;
    to_replay.push_back(&commit);
    bytes.total += static_cast<int64_t>(commit.changelog->size);
  }
  if (!holds) {
    if (head.offsets)
      log::Info("rebuilding the local state in {} from batch {} of {}", local.folder_, head.batch,
                log.Path());
    TRY(local.Rebuild(log, head, memory_bytes, bytes));
  }
  TRY(local.store_->SetReplaying(true));
  TRY(local.Replay(log, to_replay, head, memory_bytes, bytes));
  TRY(local.store_->SetReplaying(false));
  CrashPoint("state-restored");
  return local;
}

Status LocalState::Replay(const CheckpointLog& log, const std::vector<const Commit*>& commits,
                          const Commit& head, size_t memory_bytes, SharedWorkProgress& bytes) {
  std::vector<FileRef> files;
  files.reserve(commits.size());
  for (const Commit* commit : commits) files.push_back(commit->changelog.value_or(FileRef()));
  ReadAhead<Changelog> changelogs = log.ReadChangelogs(files, memory_bytes / 2);
  // The key caches are still empty, so their memory is free for this.
  ChangelogReplay replay(*store_, memory_bytes);
  for (size_t i = 0; i < commits.size(); ++i) {
    if (bytes.is_cancelled) return Failed("the restore was called off");
    TRY(replay.Add(TRY(changelogs.Next()), {commits[i]->batch, commits[i]->checksum}));
    bytes.done += static_cast<int64_t>(files[i].size);
  }
  return replay.Finish({head.batch, head.checksum});
}

Status LocalState::Lock(Storage& storage, const std::string& parent, int shard) {
  for (int choice = 0; choice < kFolderChoices; ++choice) {
    const std::string folder =
        fmt::format("{}/shard-{}", parent, shard) + (choice == 0 ? "" : fmt::format(".{}", choice));
    // Once we have a folder, only look for spare ones to remove.
    if (lock_ && !TRY(storage.Exists(folder))) continue;
    auto lock = storage.TryLock(folder + ".lock");
    if (FailedWith(lock, ErrorKind::kAlreadyExists)) continue;
    if (!lock) return std::unexpected(lock.error());
    if (lock_) {
      TRY(RemoveFolder(folder));
    } else {
      lock_ = *std::move(lock);
      folder_ = folder;
    }
  }
  if (lock_) return {};
  return Failed("{} daemons that were taken over still hold {}. Stop them", kFolderChoices, parent);
}

Status LocalState::Rebuild(const CheckpointLog& log, const Commit& head, size_t memory_bytes,
                           SharedWorkProgress& bytes) {
  store_.reset();
  TRY(RemoveFolder(folder_));
  // Filled under another name, so that a crash never leaves half a snapshot that opens.
  const std::string scratch = folder_ + "/scratch";
  std::error_code error;
  std::filesystem::create_directories(scratch, error);
  TRY(CheckLocal(error, scratch));
  if (head.snapshot) {
    const SnapshotManifest manifest = TRY(ReadManifest(log, *head.snapshot));
    TRY(DownloadSnapshot(manifest.files, log.GetStorage(), log.Root(), scratch, bytes));
  }
  std::filesystem::rename(scratch, folder_ + "/db", error);
  TRY(CheckLocal(error, folder_));
  store_ = TRY(Store::Open(folder_ + "/db", memory_bytes));
  return {};
}

}  // namespace tailrace
