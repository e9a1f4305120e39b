#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <set>

#include "connectors/lake/table.h"

namespace tailrace::lake {

/// The data files of a table that a source has yet to read, in order. Only one thread at a time may
/// call Begin, Restore and Poll; the rest is thread-safe.
class TableFeed {
 public:
  struct Entry {
    DataFile file;
    /// Whether the table had it when the source began.
    bool is_initial = false;
  };

  TableFeed(const TableSourceOptions& options, Storage& storage);

  /// Errors: kInvalid if there is no such table.
  Status Refresh();
  /// After a Refresh. Errors: kInvalid if the table's commits do not tell what is appended.
  Status CheckCanBeFollowed() const;
  /// As of the last Refresh or Poll, for the thread that calls those.
  const TableState& State() const { return table_.State(); }

  /// Starts at the last Refresh.
  void Begin();
  /// From what Save has returned. Returns the number of rows that were read of the first file.
  Result<int64_t> Restore(const std::string& saved);
  /// Adds the files of new commits. Errors: kInvalid if the source cannot go on, once the files
  /// before that are read; others if trying again may help.
  Status Poll();

  /// A stored format: one line of JSON.
  std::string Save(int64_t rows_of_first) const;
  std::optional<Entry> First() const;
  void PopFirst();
  TableLayout Layout() const;

 private:
  void GoToHead(bool takes_files);
  Result<bool> ChangesRows(const TableCommit& commit) const;
  Result<std::vector<DataFile>> AppendedBy(const TableCommit& commit) const;
  Status TakeOvertakenCommits();
  Status TakeNewCommits();

  TableSourceOptions options_;
  Storage& storage_;
  Table table_;

  mutable std::mutex mutex_;
  TableLayout layout_;
  std::string table_id_;
  /// The last one whose files have been listed.
  std::string commit_;
  /// The commits that were under way when it last looked. One of Hudi's may complete after a later
  /// one has.
  std::set<Micros> pending_;
  std::deque<Entry> unread_;
};

}  // namespace tailrace::lake
