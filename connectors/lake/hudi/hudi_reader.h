#pragma once

#include <set>
#include <string>

#include "connectors/lake/hudi/hudi_properties.h"
#include "connectors/lake/hudi/hudi_timeline.h"
#include "connectors/lake/model/row_ids.h"

namespace tailrace::lake {

/// Finds the live files as Hudi's own readers do, by listing the folders and checking them against
/// the timeline. After that it applies new commits incrementally, as long as they complete in
/// order.
class HudiReader : public TableReader {
 public:
  explicit HudiReader(const TableContext& context) : context_(context), ids_(context.storage) {}

  Status Refresh() override;
  const TableState& State() const override { return state_; }
  Result<std::vector<TableCommit>> CommitsAfter(const std::string& id) override;
  Result<std::optional<TableCommit>> CommitBegunAt(Micros time) override;
  Result<const KeptHistory*> Kept() override;

  const HudiConfig& Config() const { return config_; }
  const HudiTimeline& Timeline() const { return timeline_; }
  /// The ids in a keyed table's file. They last until the next Refresh.
  Result<const RowIds*> IdsOf(const std::string& path) { return ids_.Of(path); }
  std::string PathInTimeline(std::string_view name) const;
  /// The next Refresh lists the folders again.
  void Invalidate() { is_loaded_ = false; }
  /// The next Refresh lists the whole timeline, and not only its end.
  void ListWholeTimeline() { partial_listings_left_ = 0; }

 private:
  Status Update();
  Result<std::vector<std::string>> ListTimeline();
  bool CanApplyIncrementally(const std::vector<std::string>& completed) const;
  Status Reload();
  Status FindLiveFiles(const std::set<std::string>& replaced);
  Status CheckHasNoLogs(const std::vector<std::string>& logs,
                        const std::set<std::string>& replaced);
  Status ApplyLogs(const std::vector<std::string>& logs);
  Status ApplyCommit(const std::string& instant);
  bool IsCommitted(const std::string& instant) const;
  DataFile* BaseFileOf(const std::string& log);
  Status ApplySchemaAndProperties(const HudiCommit& commit);
  Result<HudiCommit> Read(const std::string& instant) const;
  Result<TableCommit> Translate(const std::string& instant, const HudiCommit& stored) const;
  DataFile FileAt(std::string_view relative) const;

  const TableContext& context_;
  RowIdCache ids_;
  HudiConfig config_;
  std::vector<std::string> listing_;
  HudiTimeline timeline_;
  TableState state_;
  std::string schema_;
  bool is_loaded_ = false;
  size_t partial_listings_left_ = 0;
  KeptHistory kept_;
};

}  // namespace tailrace::lake
