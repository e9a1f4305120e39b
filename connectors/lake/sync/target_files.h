#pragma once

#include <map>
#include <string>

#include "connectors/lake/model/table_model.h"

namespace tailrace::lake {

/// Tells which of the source's files a target has. A mirror has them under other paths.
class TargetFiles {
 public:
  /// `target` must outlive it. A mirror's files may change only through NoteCommit meanwhile.
  TargetFiles(const TableState& target, bool is_mirror);

  /// Keeps only the changes of a source commit that the target lacks. After a crash it may have
  /// part of the commit. The removed paths become the target's.
  void Narrow(TableCommit& commit) const;
  /// The commit that gives the target exactly the source's files. With `replaces_all`, it removes
  /// and adds again those that the target has already.
  TableCommit DifferenceTo(const TableState& source, bool replaces_all) const;
  /// Takes a commit that was made, with the target's paths.
  void NoteCommit(const TableCommit& commit);

 private:
  /// Null if the target lacks the file.
  const std::string* PathInTarget(const std::string& source_path,
                                  const DeletedRows& deleted = {}) const;

  const TableState& target_;
  bool is_mirror_;
  /// A mirror's files, by the keys of the source's.
  std::map<std::string, std::string> copies_;
};

}  // namespace tailrace::lake
