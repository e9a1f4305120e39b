#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "common/source.h"

namespace tailrace {

/// A file as a partition, whose offset counts bytes. Only the reader that has claimed it changes
/// it.
struct SourceFile : Partition {
  /// Empty while it has not been found in this run.
  std::string path;
  /// Lines before the offset.
  int64_t lines = 0;
  /// Of its first bytes, to tell a replaced file from one that grew.
  std::string fingerprint;
  /// Its time of change when it was last read to its end; 0 while it has not been.
  Micros finished_at = 0;
  /// Its size when it was queued.
  int64_t listed_size = 0;

  void SaveResume();
};

/// The files of a source, and which of them have something to read. Thread-safe.
class WatchedFiles {
 public:
  explicit WatchedFiles(std::string pattern);

  /// Errors: kInvalid if the file or folder is not there.
  Status CheckExists() const;
  void Restore(const std::vector<PartitionProgress>& partitions);
  /// Queues the files that are new or have changed, in the order of their names. Returns whether
  /// any are waiting.
  Result<bool> Scan();
  /// Stored files that were not read to their end and are no longer there.
  std::vector<std::string> Vanished();

  /// Null if none is waiting.
  SourceFile* Claim();
  void Release(SourceFile& file);
  /// Gives back a paused file, which may be claimed again after the next barrier.
  void SetAside(SourceFile& file);
  bool HasSetAside();
  std::vector<Partition*> Partitions();

 private:
  Result<std::vector<std::string>> ListPaths() const;

  std::string pattern_;
  /// The folder that names are relative to.
  std::string base_;
  bool is_glob_;

  std::mutex mutex_;
  std::map<std::string, SourceFile> files_;
  std::deque<SourceFile*> waiting_;
  std::vector<SourceFile*> set_aside_;
  /// Waiting, claimed or set aside.
  std::set<const SourceFile*> busy_;
  bool warned_of_folders_ = false;
};

}  // namespace tailrace
