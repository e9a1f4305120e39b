#pragma once

#include <memory>
#include <string>

#include "engine/checkpoint/checkpoint_log.h"
#include "state/store.h"

namespace tailrace {

/// The folder of the local store. It is a cache: locked while in use, reused only if it holds a
/// batch of the committed chain, and otherwise rebuilt from the snapshot and the changelog.
class LocalState {
 public:
  /// Brings a store somewhere under `folder` up to `head`. `bytes` follows what it reads for that,
  /// and can call it off.
  static Result<LocalState> Restore(const CheckpointLog& log, const Commit& head,
                                    const std::string& folder, size_t memory_bytes,
                                    SharedWorkProgress& bytes);

  Store& GetStore() const { return *store_; }
  /// This run's own, in which it may also put files that it spills.
  const std::string& Folder() const { return folder_; }

  /// Of the changelog since the last snapshot. The bytes are those before compression.
  uint64_t ChangelogBytes() const { return changelog_bytes_; }
  Micros ChangelogSince() const { return changelog_since_; }

 private:
  Status Lock(Storage& storage, const std::string& parent, int shard);
  Status Replay(const CheckpointLog& log, const std::vector<const Commit*>& commits,
                const Commit& head, size_t memory_bytes, SharedWorkProgress& bytes);
  Status Rebuild(const CheckpointLog& log, const Commit& head, size_t memory_bytes,
                 SharedWorkProgress& bytes);

  std::unique_ptr<StorageLock> lock_;
  std::string folder_;
  std::unique_ptr<Store> store_;
  uint64_t changelog_bytes_ = 0;
  Micros changelog_since_ = 0;
};

}  // namespace tailrace
