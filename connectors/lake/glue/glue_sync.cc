#include "connectors/lake/glue/glue_sync.h"

#include <algorithm>

#include "common/base/log.h"
#include "connectors/lake/glue/glue_table.h"
#include "connectors/lake/hudi/hudi_properties.h"
#include "connectors/lake/model/table_folders.h"
#include "connectors/lake/table.h"

namespace tailrace::lake {
namespace {

// Glue is read again this often, in case someone else has changed or dropped the table.
constexpr Micros kGlueRereadInterval = 10 * kMinute;

GluePartitions PartitionsOnlyIn(const GluePartitions& these, const GluePartitions& others) {
  GluePartitions difference;
  std::ranges::set_difference(these, others, std::inserter(difference, difference.end()));
  return difference;
}

// Where the table's view in that format may be.
std::vector<std::string> FoldersOfView(const SyncOptions& table, TableFormat format) {
  std::vector<std::string> folders = {table.path};
  if (format == table.format) return folders;
  if (!table.data_path.empty()) folders.push_back(table.data_path);
  if (format == TableFormat::kHudi)
    folders.push_back(fmt::format("{}/{}", table.path, kMirrorFolder));
  return folders;
}

class GlueSync : public SyncTarget {
 public:
  GlueSync(Storage& storage, SyncOptions options, const GlueEntry& entry)
      : storage_(storage),
        options_(std::move(options)),
        name_(TargetNameOf(entry)),
        format_(entry.format),
        glue_(entry) {}

  std::string Name() const override { return name_; }
  uint64_t Lag() const override { return lag_; }

  Status CatchUp(const OwnerCheck& check_owner) override {
    lag_ = 1;
    Status outcome =
        CatchJsonErrors("the answer for " + glue_.Describe(), [&] { return Attempt(check_owner); });
    // Any part of the work may have been done.
    if (!outcome) reread_at_ = kNoTime;
    return outcome;
  }

 private:
  Status Attempt(const OwnerCheck& check_owner) {
    TRY(RefreshView());
    // Its own sync has yet to write it, and reports if it cannot.
    if (!view_) return {};
    const std::string& path = view_->Path();
    const TableLayout layout = view_->State().layout.value_or(TableLayout());
    const bool is_hudi = format_ == TableFormat::kHudi;
    Json input = is_hudi ? GlueInputForHudi(path, layout, is_merge_on_read_)
                         : GlueInputForDelta(path, layout);
    GluePartitions partitions;
    if (is_hudi) partitions = TRY(GluePartitionsOfHudi(path, layout, view_->State()));

    const bool must_reread = input != input_ || SteadyNow() >= reread_at_;
    if (must_reread || partitions != partitions_) TRY(check_owner());
    if (must_reread) {
      TRY(SyncTable(input));
      input_ = std::move(input);
      reread_at_ = SteadyNow() + kGlueRereadInterval;
    }
    TRY(glue_.DeletePartitions(PartitionsOnlyIn(partitions_, partitions)));
    TRY(glue_.AddPartitions(PartitionsOnlyIn(partitions, partitions_),
                            input_["StorageDescriptor"]));
    partitions_ = std::move(partitions);
    lag_ = 0;
    return {};
  }

  // Leaves `view_` null if there is no table in that format. One that is removed may come back in
  // another folder.
  Status RefreshView() {
    std::unique_ptr<Table> view = std::move(view_);
    if (view) TRY(view->Reader().Refresh());
    for (const std::string& folder : FoldersOfView(options_, format_)) {
      if (view && view->State().layout) break;
      view = std::make_unique<Table>(format_, TableContext{.storage = storage_,
                                                           .path = folder,
                                                           .settings = options_.settings,
                                                           .reads_deletes = false});
      TRY(view->Reader().Refresh());
      if (format_ != TableFormat::kHudi || !view->State().layout) continue;
      is_merge_on_read_ =
          HudiConfig(TRY(storage_.Read(folder + "/.hoodie/hoodie.properties"))).IsMergeOnRead();
    }
    if (view->State().layout) view_ = std::move(view);
    return {};
  }

  // Also learns which partitions Glue has.
  Status SyncTable(const Json& input) {
    partitions_.clear();
    const std::optional<Json> listed = TRY(glue_.GetTable());
    if (!listed) {
      TRY(glue_.CreateTable(input));
      log::Info("registered {} as {}", view_->Describe(), glue_.Describe());
      return {};
    }
    TRY(At(glue_.Describe(), CheckGlueLists(*listed, format_, view_->Path())));
    const Json before = GlueInputOf(*listed);
    const Json after = KeepingUsersSettings(input, before);
    if (format_ == TableFormat::kHudi && !before["PartitionKeys"].empty())
      partitions_ = TRY(glue_.GetPartitions());
    // Partitions cannot outlive their keys.
    if (before["PartitionKeys"] != after["PartitionKeys"])
      TRY(glue_.DeletePartitions(std::exchange(partitions_, {})));
    // Each partition has its own copy of the columns. The table comes last, so that a failure
    // shows.
    if (before["StorageDescriptor"] != after["StorageDescriptor"])
      TRY(glue_.UpdatePartitions(partitions_, after["StorageDescriptor"]));
    return before == after ? Status() : glue_.UpdateTable(after, *listed);
  }

  Storage& storage_;
  SyncOptions options_;
  std::string name_;
  TableFormat format_;
  GlueClient glue_;
  std::unique_ptr<Table> view_;
  bool is_merge_on_read_ = false;
  // What Glue is taken to have, until `reread_at_`.
  Json input_;
  GluePartitions partitions_;
  Micros reread_at_ = kNoTime;
  uint64_t lag_ = 0;
};

}  // namespace

std::string TargetNameOf(const GlueEntry& entry) {
  return fmt::format("glue-{}", NameOf(entry.format));
}

std::unique_ptr<SyncTarget> MakeGlueSync(Storage& storage, const SyncOptions& table,
                                         const GlueEntry& entry) {
  return std::make_unique<GlueSync>(storage, table, entry);
}

Status TryGlue(const SyncOptions& table, const GlueEntry& entry) {
  const GlueClient glue(entry);
  return CatchJsonErrors("the answer for " + glue.Describe(), [&]() -> Status {
    const std::optional<Json> listed = TRY(glue.GetTable());
    if (!listed) return {};
    for (const std::string& folder : FoldersOfView(table, entry.format)) {
      if (CheckGlueLists(*listed, entry.format, folder)) return {};
    }
    return At(glue.Describe(), CheckGlueLists(*listed, entry.format, table.path));
  });
}

}  // namespace tailrace::lake
