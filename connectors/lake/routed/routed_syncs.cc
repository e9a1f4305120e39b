#include "connectors/lake/routed/routed_sink.h"
#include "connectors/lake/sync/table_sync.h"

namespace tailrace::lake {
namespace {

// A table to which the sink has not committed is looked at this often, for other engines' commits.
constexpr Micros kIdleSyncInterval = 30 * kSecond;

class RoutedSync : public SyncTarget {
 public:
  RoutedSync(Storage& storage, SyncOptions options, TableFormat target,
             std::shared_ptr<TableRoutes> routes)
      : storage_(storage),
        options_(std::move(options)),
        target_(target),
        routes_(std::move(routes)) {}

  std::string Name() const override { return std::string(NameOf(target_)); }

  // One table's failure does not hold up the others.
  Status CatchUp(const OwnerCheck& check_owner) override {
    Status outcome;
    for (const auto& [folder, commits] : routes_->Commits()) {
      Synced& table = tables_[folder];
      if (table.commits == commits && SteadyNow() < table.due_at) continue;
      if (!table.sync) {
        SyncOptions options = options_;
        options.path = routes_->Parent() + "/" + folder;
        table.sync = std::make_unique<TableSync>(storage_, std::move(options), target_);
      }
      Status caught_up = table.sync->CatchUp(check_owner);
      if (FailedWith(caught_up, ErrorKind::kFenced)) return caught_up;
      table.commits = caught_up ? commits : 0;
      table.due_at = SteadyNow() + kIdleSyncInterval;
      if (outcome) outcome = std::move(caught_up);
    }
    return outcome;
  }

  uint64_t Lag() const override {
    uint64_t lag = 0;
    for (const auto& entry : tables_) lag += entry.second.sync->Lag();
    return lag;
  }

 private:
  struct Synced {
    std::unique_ptr<TableSync> sync;
    uint64_t commits = 0;
    Micros due_at = kNoTime;
  };

  Storage& storage_;
  SyncOptions options_;
  TableFormat target_;
  std::shared_ptr<TableRoutes> routes_;
  std::map<std::string, Synced> tables_;
};

}  // namespace

std::vector<std::unique_ptr<SyncTarget>> MakeRoutedSyncs(
    Storage& storage, const SyncOptions& options, const std::shared_ptr<TableRoutes>& routes) {
  std::vector<std::unique_ptr<SyncTarget>> syncs;
  syncs.reserve(options.targets.size());
  for (const TableFormat target : options.targets)
    syncs.push_back(std::make_unique<RoutedSync>(storage, options, target, routes));
  return syncs;
}

}  // namespace tailrace::lake
