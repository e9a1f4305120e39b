#include "connectors/lake/keyed/live_rows.h"

namespace tailrace::lake {

Result<std::map<std::string, DeletedRows>> LiveRows::Delete(const RowIds& ids) {
  std::map<std::string, DeletedRows> masked;
  if (ids.Count() == 0) return masked;
  for (const auto& [path, file] : table_.State().files) {
    const Bitmap positions = TRY(ids_.Of(path))->PositionsOf(ids);
    if (!positions.isSubset(file.deleted.Positions()))
      masked[path] = DeletedRows(positions | file.deleted.Positions());
  }
  return masked;
}

Status LiveRows::CarryOverDeletes(TableCommit& compaction) {
  RowIds deleted;
  for (const std::string& path : compaction.removed)
    deleted.Add(TRY(ids_.Of(path))->At(table_.State().files.at(path).deleted.Positions()));
  for (DataFile& file : compaction.added)
    file.deleted = DeletedRows(TRY(ids_.Of(file.path))->PositionsOf(deleted));
  return {};
}

}  // namespace tailrace::lake
