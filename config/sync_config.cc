#include "config/sync_config.h"

#include <algorithm>
#include <filesystem>

#include "config/parts.h"
#include "connectors/lake/data_files.h"

namespace tailrace {
namespace {

// A path, or a `file:` URI. A relative one starts at `base`, or else at the file's folder.
Result<std::string> ParseLocation(const Node& node, const std::string& base = "") {
  const std::string text(lake::WithoutFileScheme(TRY(node.Text())));
  if (text.empty()) return node.Wrong("this is empty. Give the table's folder");
  if (text.contains("://"))
    return node.Wrong(
        "this release reads only local and mounted folders, and not '{}'. Mount it, and give its "
        "path",
        text);
  return node.Resolve((std::filesystem::path(base) / text).string());
}

Status ParseDataset(const Node& node, SyncConfig& sync) {
  // A source's own metadata tells its partitions, so `partitionSpec` has nothing to add.
  const Section section = TRY(node.AsSection(
      {"tableBasePath", "tableDataPath", "tableName", "namespace", "partitionSpec"}));
  const std::string here = std::filesystem::current_path();
  sync.table.path = TRY(ParseLocation(TRY(section.Require("tableBasePath")), here));
  if (const Node* data = section.Find("tableDataPath"))
    sync.table.data_path = TRY(ParseLocation(*data, here));
  sync.name = lake::FileNameOf(sync.table.path);
  TRY(section.Optional("tableName", &Node::Text, sync.name));
  sync.table.care.name = sync.name;
  return section.Optional("namespace", &Node::Text, sync.table.care.database);
}

}  // namespace

Status AddTargets(const Node& node, lake::TableFormat source,
                  std::vector<lake::TableFormat>& targets) {
  for (const Node& item : node.Items()) {
    const lake::TableFormat target = TRY(ParseTableFormat(item));
    if (target != source && !std::ranges::contains(targets, target)) targets.push_back(target);
  }
  return {};
}

Status ParseHistory(const Section& section, lake::TableCare& care) {
  if (const Node* most = section.Find("max_history"))
    care.max_history = TRY(most->Integer(1, 1'000'000));
  return section.Optional("retention", &Node::Duration, care.retention);
}

Status AddSync(const std::string& name, const Node& node, PipelineConfig& config) {
  const Section section = TRY(node.AsSection({"path", "format", "targets", "data_path", "namespace",
                                              "interval", "retention", "max_history"}));
  SyncConfig sync{name};
  lake::SyncOptions& table = sync.table;
  table.path = TRY(ParseLocation(TRY(section.Require("path"))));
  table.format = TRY(ParseTableFormat(TRY(section.Require("format"))));
  if (const Node* data = section.Find("data_path")) table.data_path = TRY(ParseLocation(*data));
  TRY(section.Optional("interval", &Node::Duration, sync.interval));
  if (sync.interval < kMillisecond) return node.Wrong("`interval` must be at least 1ms");
  table.care.name = name;
  for (const SinkConfig& sink : config.sinks) {
    const auto* written = std::get_if<lake::TableOptions>(&sink.connector);
    if (written == nullptr || written->path != table.path) continue;
    if (written->format != table.format) {
      return node.Wrong("a sink writes this table as {0}. Make that the source, with `format: {0}`",
                        lake::NameOf(written->format));
    }
    table.care.retention = written->care.retention;
    table.care.max_history = written->care.max_history;
  }
  TRY(section.Optional("namespace", &Node::Text, table.care.database));
  TRY(ParseHistory(section, table.care));
  TRY(AddTargets(TRY(section.Require("targets")), table.format, table.targets));
  if (table.targets.empty()) return node.Wrong("`targets` names no other format. Add one");

  // One target has one sync. A sink's own stays in charge of those that both name.
  for (const SyncConfig& earlier : config.syncs) {
    const bool is_sinks = std::ranges::contains(config.spec.sinks, earlier.name, &SinkSpec::name);
    if (earlier.table.path == table.path && is_sinks) {
      std::erase_if(table.targets, [&](lake::TableFormat target) {
        return std::ranges::contains(earlier.table.targets, target);
      });
    } else if (earlier.table.path == table.path || earlier.name == name) {
      return node.Wrong(
          "the table '{}' has this path or this name already. Keep one of them, or rename this one",
          earlier.name);
    }
  }
  config.syncs.push_back(std::move(sync));
  return {};
}

Result<std::vector<SyncConfig>> LoadDatasets(const std::string& path) {
  const Section root =
      TRY(TRY(Node::Load(path)).AsSection({"sourceFormat", "targetFormats", "datasets"}));
  SyncConfig shared;
  shared.table.format = TRY(ParseTableFormat(TRY(root.Require("sourceFormat"))));
  const Node targets = TRY(root.Require("targetFormats"));
  TRY(AddTargets(targets, shared.table.format, shared.table.targets));
  if (shared.table.targets.empty())
    return targets.Wrong("this names no format but the source's. Add one");
  std::vector<SyncConfig> datasets;
  for (const Node& node : TRY(root.Require("datasets")).Items())
    TRY(ParseDataset(node, datasets.emplace_back(shared)));
  return datasets;
}

}  // namespace tailrace
