#include "connectors/lake/keyed/keyed_rollback.h"

#include "connectors/lake/model/paths.h"

namespace tailrace::lake {

Result<KeyedRollback> PlanKeyedRollback(Storage& storage, const SinkTable& table,
                                        const Savepoint& savepoint) {
  KeyedRollback rollback;
  std::map<std::string, DeletedRows> lacking = savepoint.files;
  for (const auto& [path, file] : table.State().files) {
    std::string relative(RelativeTo(table.Path(), path).value_or(path));
    const auto saved = lacking.find(relative);
    if (saved != lacking.end() && saved->second == file.deleted) {
      lacking.erase(saved);
    } else {
      rollback.removed.push_back(std::move(relative));
    }
  }
  for (const auto& [relative, deleted] : lacking) {
    const std::string path = table.PathOf(relative);
    if (!TRY(storage.Exists(path))) {
      return Invalid(
          "{} had the file {} at the pin, and it has been deleted, as by another engine's VACUUM. "
          "Restore that file, or choose a later pin",
          table.Location(), path);
    }
    rollback.copied.push_back({.path = path, .deleted = deleted});
  }
  return rollback;
}

}  // namespace tailrace::lake
