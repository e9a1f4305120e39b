#include <atomic>
#include <future>
#include <list>

#include "common/json.h"
#include "common/log.h"
#include "common/waker.h"
#include "config/sync_config.h"
#include "connectors/lake/sync/table_sync.h"
#include "connectors/storage/local_storage.h"
#include "daemon/commands.h"
#include "daemon/stop_signals.h"

namespace tailrace {
namespace {

// The targets of one table. They live from round to round, so that each reads only what is new.
struct Dataset {
  SyncConfig config;
  std::list<lake::TableSync> targets;
};

Json SyncTarget(const std::string& table, lake::TableSync& sync) {
  const Micros started = SteadyNow();
  const Result<lake::SyncReport> report = sync.Run([] { return Status(); });
  Json line = {
      {"table", table}, {"target", sync.Name()}, {"seconds", Seconds(SteadyNow() - started)}};
  if (!report) {
    line["outcome"] = report.error().kind == ErrorKind::kInvalid ? "refused" : "failed";
    line["reason"] = log::WithoutSecrets(report.error().message);
    return line;
  }
  line.update({{"outcome", report->commits > 0 ? "synced" : "unchanged"},
               {"path", report->path},
               {"commits", report->commits}});
  if (report->commits > 0)
    line["mode"] = report->snapshot_reason.empty() ? "incremental" : "snapshot";
  if (!report->snapshot_reason.empty()) line["reason"] = report->snapshot_reason;
  if (!report->warning.empty()) line["warning"] = report->warning;
  return line;
}

// Returns how many targets have failed.
int SyncDataset(Dataset& dataset, bool reports_unchanged) {
  std::vector<std::future<Json>> lines;
  lines.reserve(dataset.targets.size());
  for (lake::TableSync& target : dataset.targets) {
    lines.push_back(
        std::async(std::launch::async, SyncTarget, dataset.config.name, std::ref(target)));
  }
  int failures = 0;
  for (std::future<Json>& pending : lines) {
    const Json line = pending.get();
    if (!line.contains("path")) {
      ++failures;
      log::Warn("table {}, sync to {}: {}", dataset.config.name, line.value("target", ""),
                line.value("reason", ""));
    }
    if (reports_unchanged || line["outcome"] != "unchanged")
      fmt::println("{}", line.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  std::ignore = std::fflush(stdout);
  return failures;
}

Status LoadInto(std::list<Dataset>& datasets, const std::string& file, Storage& storage) {
  std::list<Dataset> loaded;
  for (const SyncConfig& config : TRY(LoadDatasets(file))) {
    if (const auto known = std::ranges::find(datasets, config, &Dataset::config);
        known != datasets.end()) {
      loaded.splice(loaded.end(), datasets, known);
      continue;
    }
    Dataset& dataset = loaded.emplace_back(config);
    for (const lake::TableFormat target : config.table.targets)
      dataset.targets.emplace_back(storage, config.table, target);
  }
  datasets = std::move(loaded);
  return {};
}

}  // namespace

Status SyncCommand(const SyncCommandOptions& options) {
  if (options.datasets_file.empty())
    return Invalid("no dataset file is given. Run `tailrace sync DATASETS.yaml`");
  if (!options.catalog_file.empty()) {
    return Invalid(
        "--icebergCatalogConfig: this release finds tables by path, not through a catalog. Leave "
        "the flag out");
  }
  for (const std::string& file : {options.hadoop_file, options.converters_file}) {
    if (!file.empty())
      log::Warn("{} is not read: Tailrace uses neither Hadoop nor converter classes", file);
  }
  std::atomic<bool> is_stopping = false;
  Waker waker;
  const StopSignals stop_signals([&] {
    is_stopping = true;
    waker.Wake();
  });
  LocalStorage storage;
  std::list<Dataset> datasets;
  TRY(LoadInto(datasets, options.datasets_file, storage));
  for (bool is_first = true; !is_stopping; is_first = false) {
    int failures = 0;
    for (Dataset& dataset : datasets) {
      if (!is_stopping) failures += SyncDataset(dataset, is_first);
    }
    if (!options.is_continuous) {
      if (is_stopping) return Failed("stopped before all tables were synced. Run it again");
      return failures == 0 ? Status() : Failed("{} of the targets could not be synced", failures);
    }
    waker.Wait(options.interval_seconds * kSecond);
    if (const Status loaded = LoadInto(datasets, options.datasets_file, storage); !loaded) {
      log::Warn("{}. Going on with the tables that it had before", loaded.error().message);
    }
  }
  return {};
}

}  // namespace tailrace
