#pragma once

#include "connectors/lake/delta/delta_log.h"
#include "connectors/lake/delta/delta_progress.h"
#include "connectors/lake/delta/delta_retention.h"
#include "connectors/lake/model/table_model.h"

namespace tailrace::lake {

/// The actions that are in force, which a checkpoint holds.
// NOLINTNEXTLINE(bugprone-exception-escape): the JSON library's destructor allocates
struct DeltaSnapshot {
  /// -1 while there is no table.
  int64_t version = -1;
  int64_t checkpoint = -1;
  Json protocol;
  Json metadata;
  /// Each as a line of JSON: `add` by path, `txn` by application, and `domainMetadata` by domain.
  std::map<std::string, std::string> adds;
  std::map<std::string, std::string> transaction_lines;
  std::map<std::string, std::string> domains;
  DeltaTransactions transactions;
  /// By their file and deletion vector.
  std::map<std::string, Tombstone> tombstones;
  /// The descriptors of the live files' deletion vectors that have yet to be read, by path.
  std::map<std::string, Json> unread_vectors;
};

/// Reads the last checkpoint of `_delta_log`, and the commits after it.
class DeltaReader : public TableReader {
 public:
  explicit DeltaReader(const TableContext& context)
      : context_(context), log_(context.path + "/_delta_log") {}

  Status Refresh() override;
  const TableState& State() const override { return state_; }
  Result<std::vector<TableCommit>> CommitsAfter(const std::string& id) override;
  Result<const KeptHistory*> Kept() override;

  const DeltaSnapshot& Snapshot() const { return snapshot_; }
  const std::string& Log() const { return log_; }
  /// Errors: kNotFound.
  Result<Micros> TimeOf(int64_t version) const;

 private:
  Status Update();
  Status Reload();
  Status ReadNewCommits();
  Status Apply(int64_t version, DeltaActions& actions);
  Status ApplyTableActions(DeltaActions& actions);
  Status ApplyFileActions(DeltaActions& actions);
  Status ReadPartitionsAgain();
  Status ReadVectors();
  void ForgetExpiredTombstones();
  Result<DataFile> FileOf(const Json& add) const;
  Result<TableCommit> FilesOf(DeltaActions& actions) const;
  Result<TableCommit> ReadCommit(int64_t version) const;
  std::string PathOf(const Json& action) const;

  const TableContext& context_;
  std::string log_;
  TableState state_;
  DeltaSnapshot snapshot_;
  KeptHistory kept_;
  /// The number of tombstones at which the expired ones are next looked for.
  size_t tombstone_limit_ = 0;
};

}  // namespace tailrace::lake
