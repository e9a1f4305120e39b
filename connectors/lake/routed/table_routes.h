#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "connectors/lake/model/table_options.h"

namespace tailrace::lake {

/// The tables of a sink whose rows choose their table. They are the subfolders of one folder.
/// Thread-safe.
class TableRoutes {
 public:
  explicit TableRoutes(const TableOptions& options);

  const std::string& Parent() const { return parent_; }
  /// The subfolder for a value of the column. Empty if the value can name none.
  std::string FolderFor(std::string_view value) const;
  bool MayBeFolder(std::string_view name) const;

  /// The sink has committed to the table, in this run or an earlier one.
  void NoteCommit(const std::string& folder);
  /// By folder: how often that has been noted.
  std::map<std::string, uint64_t> Commits() const;

 private:
  std::string parent_;
  std::string prefix_;
  std::string suffix_;
  mutable std::mutex mutex_;
  std::map<std::string, uint64_t> commits_;
};

}  // namespace tailrace::lake
