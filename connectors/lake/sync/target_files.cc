#include "connectors/lake/sync/target_files.h"

#include <set>
#include <unordered_set>

#include "connectors/lake/sync/hudi_mirror.h"

namespace tailrace::lake {

TargetFiles::TargetFiles(const TableState& target, bool is_mirror)
    : target_(target), is_mirror_(is_mirror) {
  if (!is_mirror) return;
  for (const auto& [path, file] : target.files) copies_[MirrorKeyOfCopy(path)] = path;
}

const std::string* TargetFiles::PathInTarget(const std::string& source_path,
                                             const DeletedRows& deleted) const {
  const std::string* path = &source_path;
  if (is_mirror_) {
    const auto copy = copies_.find(MirrorKeyOfSource(source_path, deleted));
    if (copy == copies_.end()) return nullptr;
    path = &copy->second;
  }
  const auto live = target_.files.find(*path);
  return live == target_.files.end() ? nullptr : &live->first;
}

void TargetFiles::Narrow(TableCommit& commit) const {
  std::set<std::string> removed;
  for (const std::string& path : commit.removed) {
    if (const std::string* live = PathInTarget(path)) removed.insert(*live);
  }
  // Only a Hudi source gives prefixes, so the target is no mirror.
  for (const std::string& prefix : std::exchange(commit.removed_prefixes, {})) {
    for (auto file = target_.files.lower_bound(prefix);
         file != target_.files.end() && file->first.starts_with(prefix); ++file)
      removed.insert(file->first);
  }
  const size_t kept = std::erase_if(commit.added, [&](const DataFile& file) {
    const std::string* live = PathInTarget(file.path);
    if (live != nullptr) removed.erase(*live);
    return live != nullptr;
  });
  commit.is_rewrite &= kept == 0;
  commit.removed.assign(removed.begin(), removed.end());
}

TableCommit TargetFiles::DifferenceTo(const TableState& source, bool replaces_all) const {
  TableCommit commit{
      .id = source.last_commit, .time = source.last_commit_time, .properties = source.properties};
  std::unordered_set<const std::string*> kept;
  for (const auto& [path, file] : source.files) {
    const std::string* live = replaces_all ? nullptr : PathInTarget(path, file.deleted);
    const DeletedRows& known =
        live == nullptr || is_mirror_ ? file.deleted : target_.files.at(*live).deleted;
    const bool has_changed = &known != &file.deleted && known != file.deleted;
    // If deleted rows have come back, as after a restore, the file is listed anew.
    if (live == nullptr || (has_changed && !known.Positions().isSubset(file.deleted.Positions()))) {
      commit.added.push_back(file);
      continue;
    }
    kept.insert(live);
    if (has_changed) commit.masked[path] = file.deleted;
  }
  for (const auto& [path, file] : target_.files) {
    if (!kept.contains(&path)) commit.removed.push_back(path);
  }
  return commit;
}

void TargetFiles::NoteCommit(const TableCommit& commit) {
  if (!is_mirror_) return;
  for (const std::string& path : commit.removed) copies_.erase(MirrorKeyOfCopy(path));
  for (const DataFile& file : commit.added) copies_[MirrorKeyOfCopy(file.path)] = file.path;
}

}  // namespace tailrace::lake
