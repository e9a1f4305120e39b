#include <algorithm>
#include <regex>

#include "common/base/log.h"
#include "common/row/portable_name.h"
#include "config/parts.h"
#include "connectors/lake/model/columns.h"

namespace tailrace {
namespace {

Result<FileSinkOptions> ParseFile(const Node& node) {
  const Section section = TRY(node.AsSection({"path", "roll_interval"}));
  FileSinkOptions options{TRY(TRY(section.Require("path")).PathOrUri())};
  TRY(section.Optional("roll_interval", &Node::Duration, options.roll_interval));
  return options;
}

// `COLUMN`, or `{day: COLUMN, as: NAME}`, or the same with `hour`.
Result<lake::PartitionOption> ParsePartition(const Node& node) {
  if (!node.IsMap()) return lake::PartitionOption{TRY(node.Text())};
  const Section section = TRY(node.AsSection({"day", "hour", "as"}));
  const auto [unit, column] = TRY(section.OneOf({"day", "hour"}));
  const std::string from = TRY(column.Text());
  using Unit = lake::PartitionOption::Unit;
  lake::PartitionOption option{from + "_" + unit, unit == "day" ? Unit::kDay : Unit::kHour, from};
  TRY(section.Optional("as", &Node::Text, option.column));
  return option;
}

Result<Section> TableSection(const Node& node) {
  return node.AsSection({"path", "name", "format", "targets", "partition_by", "commit_interval",
                         "target_file_size", "retention", "max_history", "iceberg_version",
                         "primary_key", "order_by", "delete_when", "delete_retention", "write_mode",
                         "glue_names"});
}

constexpr std::string_view kTopicPlaceholder = "{topic}";

void FillInTopic(const std::string& topic, lake::TableOptions& options) {
  const auto fill = [](std::string& text, const std::string& value) {
    for (size_t at = 0; (at = text.find(kTopicPlaceholder, at)) != std::string::npos;)
      text.replace(at, kTopicPlaceholder.size(), value);
  };
  fill(options.path, topic);
  for (lake::GlueEntry& entry : options.settings.glue_entries) {
    for (std::string* name : {&entry.database, &entry.table})
      fill(*name, lake::FoldCase(PortableName(topic)));
  }
  if (!options.settings.catalog_entry) return;
  for (std::string* name :
       {&options.settings.catalog_entry->name, &options.settings.name, &options.settings.database})
    fill(*name, PortableName(topic));
}

Status ParseRoute(const Node& node, lake::TableOptions& options) {
  static const std::regex kRouted(R"(.*/[^/{}]*\{([^/{}]+)\}[^/{}]*)");
  std::smatch match;
  if (std::regex_match(options.path, match, kRouted)) options.route_column = match[1];
  const bool is_named = options.settings.catalog_entry.has_value();
  if ((is_named && options.settings.catalog_entry->name.contains('{')) ||
      (!options.route_column.empty() && (is_named || !options.primary_key.empty()))) {
    return node.Wrong(
        "tables that a column chooses have no `name` and no `primary_key`. Remove that, or use "
        "{{topic}} with a Kafka source as the only `input`");
  }
  for (const lake::GlueEntry& entry : options.settings.glue_entries) {
    if (options.route_column.empty() && !(entry.database + entry.table).contains('{')) continue;
    return node.Wrong(
        "tables that a column chooses have no `glue_names`. Remove those, or use {{topic}} in them "
        "and in `path`, with a Kafka source as the only `input`");
  }
  return {};
}

void WarnOfUrlSyntax(const Node& node, const std::string& path) {
  const std::string folder = path + "/";
  if (!IsInObjectStore(path) || (path.find_first_of("%#?") == std::string::npos &&
                                 !folder.contains("/../") && !folder.contains("/./")))
    return;
  log::Warn(
      "{}: other engines read %, #, ?, . and .. as parts of a URL, and may not find {}. Choose a "
      "path without them",
      node.Location(), path);
}

Result<lake::TableOptions> ParseTable(const Node& node, const PipelineConfig& config,
                                      const TopicShare* share) {
  const Section section = TRY(TableSection(node));
  lake::TableOptions options;
  TRY(ParseTablePathAndName(node, section, config, options.path, options.settings));
  WarnOfUrlSyntax(node, options.path);
  options.format = TRY(ParseTableFormat(TRY(section.Require("format"))));
  if (const Node* targets = section.Find("targets"))
    TRY(AddTargets(*targets, options.format, options.targets));
  options.settings.glue_entries =
      TRY(ParseGlueNames(section, config, options.format, options.targets));
  if (share != nullptr) FillInTopic(share->topic, options);
  for (const SinkConfig& sink : config.sinks) {
    const auto* table = std::get_if<lake::TableOptions>(&sink.connector);
    if (table != nullptr &&
        IsSameTable(table->path, table->settings, options.path, options.settings)) {
      return node.Wrong(
          "another sink writes this table. Give that one both inputs as a list, or use `targets` "
          "for more formats");
    }
  }
  if (options.settings.catalog_entry && options.format != lake::TableFormat::kIceberg &&
      !std::ranges::contains(options.targets, lake::TableFormat::kIceberg)) {
    return node.Wrong("a catalog lists a table's Iceberg view. Add iceberg to `targets`");
  }
  if (const Node* partitions = section.Find("partition_by")) {
    for (const Node& item : partitions->Items())
      options.partition_by.push_back(TRY(ParsePartition(item)));
  }
  TRY(ParsePrimaryKey(section, options));
  TRY(ParseRoute(node, options));
  TRY(ParseHistory(section, options.settings));
  TRY(section.Optional("commit_interval", &Node::Duration, options.commit_interval));
  TRY(section.Optional("target_file_size", &Node::Size, options.target_file_bytes));
  if (options.target_file_bytes < kKiB)
    return node.Wrong("`target_file_size` must be at least 1KiB");
  return options;
}

lake::SyncOptions SyncOptionsOf(const lake::TableOptions& table) {
  lake::SyncOptions sync{{table.path, table.format}, table.targets, "", table.settings};
  if (!table.primary_key.empty()) sync.keyed_sink_mode = table.write_mode;
  return sync;
}

Status ParseCsvOutput(const Section& section, SinkConfig& sink) {
  const Node* csv = section.Find("csv");
  if (csv == nullptr) return {};
  if (sink.format != RecordFormat::kCsv) return csv->Wrong("these settings need `format: csv`");
  return TRY(csv->AsSection({"escape_formulas"}))
      .Optional("escape_formulas", &Node::Bool, sink.escapes_formulas);
}

Status RefuseKeys(const Section& section, std::initializer_list<std::string_view> keys,
                  std::string_view kind) {
  for (const std::string_view key : keys) {
    if (const Node* node = section.Find(key))
      return node->Wrong("a {} sink has no use for this key. Remove it", kind);
  }
  return {};
}

Status ParseSinkFormats(const Section& section, std::string_view kind, SinkConfig& sink) {
  const auto* kafka = std::get_if<KafkaSinkOptions>(&sink.connector);
  if (kafka != nullptr && kafka->key.size() > 1) sink.key_format = RecordFormat::kJson;
  TRY(ParseRecordFormat(section, "format", sink.format));
  TRY(ParseRecordFormat(section, "key_format", sink.key_format));
  if (kafka == nullptr && sink.format > RecordFormat::kCsv &&
      (kind != "file" || sink.format != RecordFormat::kParquet)) {
    return TRY(section.Require("format"))
        .Wrong("a {} sink writes JSON{}", kind, kind == "file" ? ", CSV or Parquet" : " or CSV");
  }
  if (kafka != nullptr && kafka->key.empty() && sink.key_format != RecordFormat::kRaw)
    return TRY(section.Require("kafka"))
        .Wrong("`key_format` is for a key. Add `key`, or remove it");
  TRY(ParseCsvOutput(section, sink));
  std::tie(sink.registry, sink.key_registry) =
      TRY(ParseRegistries(section, sink.format, sink.key_format, true));
  return {};
}

}  // namespace

std::optional<std::string> SourceSplitBy(const Node& sink, const PipelineConfig& config) {
  const Section section(sink, sink.MapEntries().value_or(Node::Entries()));
  const Node* table = section.Find("table");
  const auto inputs = RequireNames(section, "input").value_or(std::vector<std::string>());
  if (table == nullptr || inputs.size() != 1) return std::nullopt;
  const auto source = std::ranges::find(config.spec.sources, inputs[0], &SourceSpec::name);
  const bool is_kafka = source != config.spec.sources.end() &&
                        std::holds_alternative<KafkaSourceOptions>(
                            config.sources[source - config.spec.sources.begin()].connector);
  const auto has_placeholder = [](const auto& entry) {
    return (entry.first == "path" || entry.first == "name") &&
           entry.second.Text().value_or("").contains(kTopicPlaceholder);
  };
  const bool splits = is_kafka && std::ranges::any_of(table->MapEntries().value_or(Node::Entries()),
                                                      has_placeholder);
  return splits ? std::optional(inputs[0]) : std::nullopt;
}

Result<lake::TableFormat> ParseTableFormat(const Node& node) {
  return static_cast<lake::TableFormat>(TRY(node.IndexAmong({"delta", "iceberg", "hudi"})));
}

Status AddSink(const std::string& name, const Node& node, PipelineConfig& config,
               const TopicShare* share) {
  const Section section = TRY(node.AsSection(
      {"input", "kafka", "table", "file", "console", "discard", "format", "csv", "key_format",
       "avro", "protobuf", "delivery", "on_other_checkpoint", "max_backlog"}));
  SinkConfig sink;
  const auto [kind, connector] =
      TRY(section.OneOf({"kafka", "table", "file", "console", "discard"}));
  bool waits_for_commits = kind == "table" || kind == "file";
  if (kind == "kafka") {
    const KafkaSinkOptions kafka = TRY(ParseKafkaSink(connector, section));
    sink.connector = kafka;
    waits_for_commits = kafka.is_exactly_once;
  } else if (kind == "table") {
    TRY(RefuseKeys(section, {"format"}, kind));
    const lake::TableOptions table = TRY(ParseTable(connector, config, share));
    sink.connector = table;
    if (!table.targets.empty() || !table.settings.glue_entries.empty())
      config.syncs.push_back({name, SyncOptionsOf(table)});
  } else if (kind == "file") {
    sink.connector = TRY(ParseFile(connector));
  } else {
    TRY(connector.AsSection({}));
    sink.connector = DiscardSinkOptions();
    if (kind == "console") sink.connector = ConsoleSinkOptions();
  }
  if (kind != "kafka") TRY(RefuseKeys(section, {"delivery"}, kind));
  if (!waits_for_commits)
    TRY(RefuseKeys(section, {"max_backlog"}, kind == "kafka" ? "Kafka at-least-once" : kind));
  TRY(ParseSinkFormats(section, kind, sink));

  SinkSpec spec{name, node.Location()};
  spec.inputs = share == nullptr ? TRY(RequireNames(section, "input")) : std::vector{share->input};
  TRY(section.Choice("on_other_checkpoint", {"fail", "append", "resume"},
                     spec.on_other_checkpoint));
  if (spec.on_other_checkpoint == OnOtherCheckpoint::kResume &&
      (kind == "file" || !waits_for_commits))
    return node.Wrong(
        "only tables and exactly-once topics keep offsets to resume from. Use "
        "`on_other_checkpoint: append`");
  TRY(section.Optional("max_backlog", &Node::Size, spec.max_backlog_bytes));
  if (const auto* table = std::get_if<lake::TableOptions>(&sink.connector);
      table != nullptr && !table->primary_key.empty())
    TRY(AddKeyIndex(TRY(TableSection(connector)), *table, spec, config));
  config.spec.sinks.push_back(std::move(spec));
  config.sinks.push_back(std::move(sink));
  return {};
}

}  // namespace tailrace
