#include "engine/checkpoint/store_commit.h"

#include "common/base/crash_points.h"
#include "engine/checkpoint/offsets_files.h"
#include "engine/checkpoint/snapshotter.h"

namespace tailrace {
namespace {

// A list is one row, whose header has no subkey.
Result<int64_t> CountRowsOf(const Store& store, const StoredVariable& variable) {
  const bool is_map = variable.kind == NameOf(VariableKind::kMap);
  int64_t rows = 0;
  StoreCursor cursor = store.SeekSpace(variable.space);
  for (; cursor.Valid(); cursor.Next()) rows += is_map || cursor.Subkey().empty() ? 1 : 0;
  TRY(cursor.Outcome());
  return rows;
}

}  // namespace

Status WriteTopology(const CheckpointLog& log, const Topology& topology, CommitRecord& record) {
  record.operators = TRY(CreateRecord(log.GetStorage(), log.Root(),
                                      log.AttemptPath("operators", record.batch), topology));
  CrashPoint("operators-written");
  return {};
}

Result<Commit> CommitStore(const CheckpointLog& log, CommitRecord record, const Progress& progress,
                           Store& store, bool is_last_use) {
  HeldFiles held = TRY(store.HoldFiles());
  held.is_last_use = is_last_use;
  record.snapshot = TRY(WriteSnapshot(log, store, held, record.batch, record.snapshot)).ref;
  record.offsets =
      TRY(OffsetsWriter(log.GetStorage(), log.Root())
              .Write(log.AttemptPath("offsets", record.batch), progress, record.written_bytes));
  CrashPoint("offsets-written");
  Commit commit = TRY(log.Append(record));
  TRY(store.Apply({}, {commit.batch, commit.checksum}));
  return commit;
}

Result<StateRows> CountStateRows(const Store& store, const Topology& topology) {
  StateRows rows;
  for (const auto& op : topology.operators) {
    for (const auto& variable : op.second.variables)
      rows[variable.second.space] = TRY(CountRowsOf(store, variable.second));
  }
  return rows;
}

}  // namespace tailrace
