#pragma once

#include <string>
#include <vector>

#include "connectors/lake/sink/sink_table.h"

namespace tailrace::lake {

/// Deletes the files that compactions have replaced, once retention has passed and no format of the
/// table needs them, for its head or for the history that it keeps. Until then, a record in
/// `_tailrace/retired` names them. Not thread-safe.
class ReplacedFileCleaner {
 public:
  /// `storage` and `table` must outlive it.
  ReplacedFileCleaner(Storage& storage, const SinkTable& table, Micros retention);

  /// Call it before the commit at `instant` that replaces `files`, which are relative to the table.
  Status Record(const std::string& instant, const std::vector<std::string>& files);
  /// The latest instant that has a record, whether or not its commit was made. Empty for none.
  Result<std::string> LastRecorded() const;
  /// Call it only between commits. It refreshes the table.
  Status DeleteExpired(const OwnerCheck& check_owner);

 private:
  Status RefreshFormats();
  Result<std::vector<std::string>> HudiLogsOf(const std::vector<std::string>& paths) const;
  bool IsPinned(const std::string& path) const;
  bool MayDelete(const std::string& instant, const std::vector<std::string>& paths) const;

  Storage& storage_;
  const SinkTable& table_;
  Micros retention_;
  std::string folder_;
  /// No record is older than this. Empty until the records have been listed.
  std::string oldest_;
  /// What the table's savepoints keep.
  KeptHistory saved_;
  /// That and each format's, as of the last RefreshFormats.
  std::vector<const KeptHistory*> kept_;
  /// The records that wait for a tag, a branch or a savepoint to go, each with one file that it
  /// holds.
  std::map<std::string, std::string> pinned_;
};

}  // namespace tailrace::lake
