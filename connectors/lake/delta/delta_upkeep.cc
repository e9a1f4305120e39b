#include "connectors/lake/delta/delta_upkeep.h"

#include <algorithm>

#include "common/base/crash_points.h"
#include "common/row/text_values.h"
#include "connectors/lake/delta/delta_protocol.h"
#include "connectors/lake/delta/delta_retention.h"
#include "connectors/lake/delta/delta_vectors.h"
#include "connectors/lake/model/hadoop_files.h"

namespace tailrace::lake {
namespace {

constexpr int64_t kCommitsBetweenCheckpoints = 10;
// Beyond `max_history`, one checkpoint stays for this many commits, or for this part of the
// retention. The log can only be cut at one, so a gap between them is how long it outstays.
constexpr int64_t kCommitsBetweenOldCheckpoints = 1000;
constexpr int64_t kOldCheckpointsPerRetention = 10;

std::vector<std::string> ActionsInForce(const DeltaSnapshot& log,
                                        const TombstoneRetention& retention) {
  std::vector<std::string> actions = {DeltaLine("protocol", log.protocol),
                                      DeltaLine("metaData", log.metadata)};
  for (const auto* lines : {&log.transaction_lines, &log.domains, &log.adds}) {
    for (const auto& entry : *lines) actions.push_back(entry.second);
  }
  for (const auto& [file, tombstone] : log.tombstones) {
    if (retention.Keeps(tombstone)) actions.push_back(tombstone.line);
  }
  return actions;
}

// A commit that is gone counts as older than any other.
Result<Micros> TimeOrOldest(const DeltaReader& reader, int64_t version) {
  const Result<Micros> time = reader.TimeOf(version);
  return FailedWith(time, ErrorKind::kNotFound) ? Micros{0} : time;
}

// Commits go by their age alone. Another engine commits by creating the version after the one that
// it read. If that name were free again, its commit would succeed in the past, and be lost.
//
// So this deletes all before the newest checkpoint that has expired, oldest first. Of the later
// checkpoints, which are the large files, it thins out those beyond `max_history`. The checkpoint
// before the current one always stays, for readers that are under way.
Status CleanLog(const TableContext& context, const DeltaReader& reader,
                const OwnerCheck& check_owner) {
  const int64_t head = reader.Snapshot().version;
  const Micros kept_since = std::min(SystemNow() - context.settings.retention,
                                     KeptSince(reader.State(), kLogRetentionProperty));
  const std::vector<std::string> names = TRY(context.storage.List(reader.Log()));
  auto checkpoints = DeltaCheckpointsIn(names);
  checkpoints.erase(checkpoints.lower_bound(head), checkpoints.end());
  int64_t floor = 0;
  for (const auto& [version, parts] : checkpoints) {
    if (TRY(TimeOrOldest(reader, version)) > kept_since) break;
    floor = version;
  }
  std::vector<std::string> expired;
  for (const std::string& name : names) {
    if (DeltaVersionOf(WithoutChecksumAffixes(name)).value_or(floor) < floor)
      expired.push_back(name);
  }
  const Micros gap = (SystemNow() - std::max<Micros>(kept_since, 0)) / kOldCheckpointsPerRetention;
  int64_t last_kept = floor;
  for (const auto& [version, parts] : checkpoints) {
    if (version <= floor) continue;
    if (version > head - context.settings.max_history || version == checkpoints.rbegin()->first)
      break;
    if (version - last_kept >= kCommitsBetweenOldCheckpoints ||
        TRY(TimeOrOldest(reader, version)) - TRY(TimeOrOldest(reader, last_kept)) >= gap) {
      last_kept = version;
    } else {
      expired.insert(expired.end(), parts.begin(), parts.end());
    }
  }
  for (const std::string& name : expired) {
    TRY(check_owner());
    TRY(context.storage.Delete(reader.Log() + "/" + name));
    CrashPoint("delta-log-file-deleted");
  }
  return {};
}

// Deletes our files of deletion vectors that no action in force names.
Status CleanVectors(const TableContext& context, int64_t head,
                    const std::vector<std::string>& actions, const OwnerCheck& check_owner) {
  std::set<std::string> needed;
  for (const std::string& line : actions) {
    if (!line.contains("pathOrInlineDv")) continue;
    const Json action = ParseJson(line).front();
    if (action.contains("deletionVector"))
      needed.insert(VectorPathOf(action["deletionVector"], context.path));
  }
  for (const std::string& name : TRY(context.storage.List(context.path))) {
    const std::string path = context.path + "/" + name;
    if (VersionOfOwnVectors(name).value_or(head + 1) > head || needed.contains(path)) continue;
    TRY(check_owner());
    TRY(context.storage.Delete(path));
    CrashPoint("delta-vectors-deleted");
  }
  return {};
}

}  // namespace

// A checkpoint is due by the distance from the last one, not at fixed versions. So one that failed
// is made up for at the next commit.
Status CheckpointDeltaLog(const TableContext& context, const DeltaReader& reader,
                          const OwnerCheck& check_owner) {
  const DeltaSnapshot& log = reader.Snapshot();
  const int64_t interval = ParseInteger(reader.State().Property("delta.checkpointInterval"))
                               .value_or(kCommitsBetweenCheckpoints);
  if (log.version - std::max<int64_t>(log.checkpoint, 0) < std::max<int64_t>(interval, 1))
    return {};
  TRY(check_owner());
  const std::vector<std::string> actions =
      ActionsInForce(log, TombstoneRetention(reader.State(), context.settings));
  TRY(WriteDeltaCheckpoint(context.storage, reader.Log(), log.version, actions));
  if (HasWriterFeature(log.protocol, "deletionVectors")) {
    TRY(CatchJsonErrors(reader.Log(),
                        [&] { return CleanVectors(context, log.version, actions, check_owner); }));
  }
  if (FoldCase(reader.State().Property("delta.enableExpiredLogCleanup")) == "false") return {};
  return CleanLog(context, reader, check_owner);
}

}  // namespace tailrace::lake
