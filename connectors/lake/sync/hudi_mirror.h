#pragma once

#include <string>
#include <vector>

#include "connectors/lake/sync/translation.h"
#include "connectors/lake/table.h"

// Hudi's readers find data files by listing folders and parsing file names. So a Hudi target can
// share the source's files only if Tailrace named them all. Otherwise it is kept as a mirror: a
// folder of hard links, with a rewritten copy of each file whose columns do not fit.

namespace tailrace::lake {

Result<bool> CanShowInPlace(Storage& storage, const Table& source);
/// Errors: kInvalid names a file that is in the way.
Status CheckHudiCanShow(const std::string& table, const std::string& path);
/// The same, and it must lie in the folder of its partition.
Status CheckHudiCanShow(const std::string& table, const TableLayout& layout, const DataFile& file);
/// The files in a table's folders that Hudi would take for live, although the source has dropped
/// them. It leaves out those that are named for `after` or before. Errors: those of
/// CheckHudiCanShow.
Result<std::vector<std::string>> FindOrphanFiles(Storage& storage, const Table& source,
                                                 const std::string& after);

/// Leaves no table. Safe to repeat.
Status ClearMirror(Storage& storage, const std::string& mirror);

/// A mirror is marked while it may have files that no commit names. Only then must the next sync
/// list all its folders, to delete them.
Status MarkPlacing(Storage& storage, const std::string& mirror);
Status UnmarkPlacing(Storage& storage, const std::string& mirror);
Result<bool> WasLeftPlacing(Storage& storage, const std::string& mirror);

/// A source file and its copy in the mirror have the same key. The key starts the copy's name, so
/// it is a stored format. A copy lacks the deleted rows, so those are part of the key.
std::string MirrorKeyOfSource(const std::string& path, const DeletedRows& deleted);
std::string MirrorKeyOfCopy(const std::string& path);

/// Puts a described file into the mirror, named for `instant`, and points `file` at it.
Status AddToMirror(Storage& storage, const std::string& mirror, const Translation& translation,
                   const Footer& footer, const std::string& instant, DataFile& file);

}  // namespace tailrace::lake
