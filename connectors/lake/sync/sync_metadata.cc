#include "connectors/lake/sync/sync_metadata.h"

#include <boost/algorithm/string/case_conv.hpp>

#include "common/base/json.h"
#include "common/row/text_values.h"

namespace tailrace::lake {
namespace {

std::string XTableName(TableFormat format) {
  return boost::to_upper_copy(std::string(NameOf(format)));
}

}  // namespace

// Do not add fields here, since Apache XTable refuses any that it does not know.
std::string EncodeSyncMetadata(TableFormat format, const TableState& source,
                               const TableCommit& reached) {
  Json pending = Json::array();
  for (const Micros time : source.pending) {
    if (time < reached.time) pending.push_back(FormatTimestamp(time));
  }
  return Json{{"lastInstantSynced", FormatTimestamp(reached.time)},
              {"instantsToConsiderForNextSync", pending},
              {"version", 0},
              {"sourceTableFormat", XTableName(format)},
              {"sourceIdentifier", reached.id}}
      .dump();
}

Result<std::string> LastSyncedCommit(const Table& target, TableFormat format) {
  Json sync_metadata = Json::parse(target.State().Property(kSyncProperty), nullptr, false);
  if (!sync_metadata.is_object()) return Fail(ErrorKind::kNotFound, "the target has no watermark");
  if (sync_metadata["version"] > 0)
    return Unwritable(target.Describe(),
                      "a watermark of version " + sync_metadata["version"].dump());
  if (!sync_metadata["sourceIdentifier"].is_string())
    return Fail(ErrorKind::kNotFound, "the target's watermark names no commit");
  if (sync_metadata["sourceTableFormat"] != XTableName(format)) {
    return Fail(ErrorKind::kNotFound, "the target was last synced from another format");
  }
  return sync_metadata["sourceIdentifier"].get<std::string>();
}

std::string SyncedFrom(const TableState& table) {
  Json sync_metadata = Json::parse(table.Property(kSyncProperty), nullptr, false);
  if (!sync_metadata.is_object() || !sync_metadata["sourceTableFormat"].is_string()) return "";
  return boost::to_lower_copy(sync_metadata["sourceTableFormat"].get<std::string>());
}

}  // namespace tailrace::lake
