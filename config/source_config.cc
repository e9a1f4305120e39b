#include <algorithm>

#include "common/base/limits.h"
#include "config/parts.h"

namespace tailrace {
namespace {

Result<CsvOptions> ParseCsv(const Node& node) {
  const Section section =
      TRY(node.AsSection({"delimiter", "decimal", "header", "columns", "nulls", "empty_rows"}));
  CsvOptions options;
  if (const Node* decimal = section.Find("decimal"))
    options.decimal = TRY(decimal->IndexAmong({".", ","})) == 0 ? '.' : ',';
  TRY(section.Choice("empty_rows", {"skip", "keep"}, options.keep_empty_rows));
  if (const Node* delimiter = section.Find("delimiter")) {
    const std::string text = TRY(delimiter->Text());
    if (text.size() != 1 || text.find_first_of("\"\r\n") == 0) {
      return delimiter->Wrong(R"(this needs one character in double quotes, such as ";" or "\t")");
    }
    options.delimiter = text[0];
  }
  TRY(section.Optional("columns", &Node::Texts, options.columns));
  options.header = options.columns.empty();
  TRY(section.Optional("header", &Node::Bool, options.header));
  if (options.header && !options.columns.empty())
    return node.Wrong("`columns` is for records without a header. Remove one of the two");
  TRY(section.Optional("nulls", &Node::Texts, options.nulls));
  return options;
}

Result<EventTimeSpec> ParseEventTime(const Node& node) {
  const Section section = TRY(node.AsSection({"column", "delay", "late", "nulls", "idle_timeout",
                                              "max_ahead", "max_drift", "advance_when_idle"}));
  EventTimeSpec spec;
  spec.column = TRY(TRY(section.Require("column")).Text());
  spec.delay = TRY(TRY(section.Require("delay")).Duration());
  TRY(section.Choice("late", {"partition", "batch"}, spec.late));
  TRY(section.Choice("nulls", {"reject", "keep"}, spec.keep_nulls));
  TRY(section.Optional("idle_timeout", &Node::Duration, spec.idle_timeout));
  TRY(section.Optional("max_ahead", &Node::Duration, spec.max_ahead));
  TRY(section.Optional("max_drift", &Node::Duration, spec.max_drift));
  TRY(section.Optional("advance_when_idle", &Node::Bool, spec.advance_when_idle));
  return spec;
}

Result<lake::TableAddress> ParseTableAddress(const Node& node) {
  const Section section = TRY(node.AsSection({"path", "format"}));
  std::string path = TRY(TRY(section.Require("path")).PathOrUri());
  const lake::TableFormat format = TRY(ParseTableFormat(TRY(section.Require("format"))));
  return lake::TableAddress{std::move(path), format};
}

Result<lake::TableSourceOptions> ParseTableSource(const Node& node, const PipelineConfig& config) {
  const Section section = TRY(node.AsSection({"path", "name", "format", "start", "on_change"}));
  lake::TableSourceOptions options;
  TRY(ParseTablePathAndName(node, section, config, options.path, options.settings));
  options.format = lake::TableFormat::kIceberg;
  if (section.Find("format") != nullptr || !options.settings.catalog_entry)
    options.format = TRY(ParseTableFormat(TRY(section.Require("format"))));
  TRY(section.Choice("start", {"earliest", "latest"}, options.starts_at_latest));
  TRY(section.Choice("on_change", {"fail", "skip"}, options.skips_changes));
  return options;
}

Result<StateQuery> ParseStateQuery(const Node& node) {
  const Section section = TRY(node.AsSection({"path", "operator", "variable", "batch"}));
  StateQuery query;
  query.checkpoint = TRY(TRY(section.Require("path")).PathOrUri());
  query.op = TRY(TRY(section.Require("operator")).Text());
  query.variable = TRY(TRY(section.Require("variable")).Text());
  TRY(section.Optional("batch", &Node::Text, query.batch));
  return query;
}

// What the connector can do with the columns that are declared.
Status CheckColumnsFit(const SourceConfig& source, const Node& schema) {
  const auto* kafka = std::get_if<KafkaSourceOptions>(&source.connector);
  const bool is_typed = std::holds_alternative<lake::TableAddress>(source.connector) ||
                        std::holds_alternative<StateQuery>(source.connector);
  const auto has = [&](RecordPart part) {
    return std::ranges::contains(source.decode.columns, part, &ColumnOptions::from);
  };
  const RecordFormat format = source.decode.format;
  if (has(RecordPart::kRest) && (format == RecordFormat::kCsv || format == RecordFormat::kRaw))
    return schema.Wrong("`from: rest` needs records with named fields. Use `from: value`");
  if (has(RecordPart::kBytes) &&
      (format == RecordFormat::kParquet ||
       std::holds_alternative<lake::TableSourceOptions>(source.connector)))
    return schema.Wrong("a row of Parquet has no bytes of its own. Use `from: rest`");
  if (!source.decode.debezium && has(RecordPart::kChange))
    return schema.Wrong("`from: change` reads an envelope. Add `envelope: debezium`, or remove it");
  const RecordPart least = is_typed ? RecordPart::kChange : RecordPart::kBytes;
  if (kafka == nullptr && std::ranges::any_of(source.decode.columns, [&](const auto& column) {
        return column.from < least;
      }))
    return schema.Wrong("only Kafka's records have a key, headers and the like. Remove `from`");
  if (kafka != nullptr && kafka->deliver_tombstones && !has(RecordPart::kKey)) {
    return schema.Wrong(
        "a tombstone has nothing but its key, and no column reads that. Add one, as in `id: "
        "{{type: string, from: key}}`");
  }
  for (const ColumnOptions& column : source.decode.columns) {
    if (is_typed && (column.required || column.path != std::vector{column.field.name})) {
      return schema.Wrong(
          "the columns of a table or checkpoint are read by name. Give '{}' only a type",
          column.field.name);
    }
  }
  return {};
}

Status ParseFormat(const Section& section, DecodeOptions& decode) {
  TRY(ParseRecordFormat(section, "format", decode.format));
  TRY(ParseRecordFormat(section, "key_format", decode.key_format));
  std::tie(decode.registry, decode.key_registry) =
      TRY(ParseRegistries(section, decode.format, decode.key_format, false));
  if (const Node* csv = section.Find("csv")) {
    if (decode.format != RecordFormat::kCsv) return csv->Wrong("these settings need `format: csv`");
    decode.csv = TRY(ParseCsv(*csv));
  }
  if (const Node* json = section.Find("json")) {
    if (decode.format != RecordFormat::kJson || section.Find("file") == nullptr)
      return json->Wrong("these settings are for files with `format: json`");
    decode.json_records =
        TRY(ParseFieldPath(TRY(TRY(json->AsSection({"records"})).Require("records"))));
  }
  return {};
}

Status ParseEnvelope(const Section& section, SourceConfig& source) {
  const Node* envelope = section.Find("envelope");
  const Node* settings = section.Find("debezium");
  if (envelope == nullptr)
    return settings == nullptr ? Status()
                               : settings->Wrong("these settings need `envelope: debezium`");
  TRY(envelope->IndexAmong({"debezium"}));
  if (source.decode.format == RecordFormat::kCsv ||
      source.decode.format == RecordFormat::kParquet ||
      source.decode.format == RecordFormat::kRaw || section.Find("table") != nullptr)
    return envelope->Wrong("Debezium's events are JSON, Avro or Protobuf. Correct `format`");
  DebeziumOptions& options = source.decode.debezium.emplace();
  // Its records are placed by a key in the converter's own format, which no column holds.
  if (auto* kafka = std::get_if<KafkaSourceOptions>(&source.connector);
      kafka != nullptr && kafka->partitioner == Partitioner::kAuto)
    kafka->partitioner = Partitioner::kUnchecked;
  if (settings == nullptr) return {};
  const Section keys = TRY(settings->AsSection({"on_truncate", "on_unavailable"}));
  TRY(keys.Choice("on_truncate", {"fail", "skip"}, options.skips_truncates));
  return keys.Choice("on_unavailable", {"fail", "reject"}, options.rejects_unavailable);
}

// `config` is null for initial state, which reads a table only once.
Result<SourceConfig> ParseConnector(const Section& section, const PipelineConfig* config,
                                    std::initializer_list<std::string_view> kinds) {
  SourceConfig source;
  const auto [kind, connector] = TRY(section.OneOf(kinds));
  if (kind == "kafka") {
    source.connector = TRY(ParseKafkaSource(connector));
  } else if (kind == "table" && config != nullptr) {
    source.connector = TRY(ParseTableSource(connector, *config));
    if (const Node* format = section.Find("format"))
      return format->Wrong("a table's format goes under `table`. Move it there");
  } else if (kind == "table") {
    source.connector = TRY(ParseTableAddress(connector));
  } else if (kind == "checkpoint") {
    source.connector = TRY(ParseStateQuery(connector));
  } else {
    const Section keys =
        TRY(connector.AsSection({"path", "encoding", "forget_after", "on_replaced"}));
    FileSourceOptions file{TRY(TRY(keys.Require("path")).PathOrUri())};
    TRY(keys.Optional("encoding", &Node::Text, file.encoding));
    TRY(keys.Optional("forget_after", &Node::Duration, file.forget_after));
    TRY(keys.Choice("on_replaced", {"fail", "reread"}, file.rereads_replaced));
    source.decode.format = FormatByName(file.path);
    source.connector = file;
  }
  TRY(ParseFormat(section, source.decode));
  TRY(ParseEnvelope(section, source));
  return source;
}

Status ParseAutoSchema(const Section& section, const Node& schema, SourceConfig& source) {
  if (source.decode.format == RecordFormat::kCsv)
    return schema.Wrong("CSV has no types to go by. Write a schema; `tailrace infer` drafts one");
  if (const Node* declared = section.Find("columns"))
    source.decode.columns = TRY(ParseColumns(*declared));
  ColumnLearner::Rules& rules = source.learning.emplace();
  if (const Node* most = section.Find("max_columns"))
    rules.most_columns = TRY(most->Integer(1, kMostColumns));
  return {};
}

Status ParseSchema(const Section& section, bool may_learn, SourceConfig& source) {
  const bool is_raw = source.decode.format == RecordFormat::kRaw;
  const Node* schema = section.Find("schema");
  const bool is_auto = schema != nullptr && schema->IndexAmong({"auto"});
  for (const char* key : {"columns", "max_columns"}) {
    if (const Node* node = section.Find(key); node != nullptr && (!is_auto || is_raw))
      return node->Wrong("this is for `schema: auto`. Declare the columns under `schema`");
  }
  if (is_raw && (schema == nullptr || is_auto)) {
    source.decode.columns = RawColumns(section.Find("kafka") != nullptr);
    return {};
  }
  const Node given = TRY(section.Require("schema"));
  if (is_auto && !may_learn) return given.Wrong("initial state needs its columns. Declare them");
  if (is_auto) {
    TRY(ParseAutoSchema(section, given, source));
  } else if (given.Text()) {
    return given.Wrong("this needs `auto`, or columns as in `name: string`");
  } else {
    source.decode.columns = TRY(ParseColumns(given));
  }
  for (ColumnOptions& column : source.decode.columns) {
    if (is_raw && column.from == RecordPart::kValue) column.from = RecordPart::kBytes;
  }
  return CheckColumnsFit(source, given);
}

Result<SourceConfig> ParseSource(const Section& section, const PipelineConfig* config,
                                 std::initializer_list<std::string_view> kinds, SourceSpec& spec) {
  SourceConfig source = TRY(ParseConnector(section, config, kinds));
  TRY(ParseSchema(section, config != nullptr, source));
  spec.schema = FieldsOf(source.decode.columns);
  spec.learns_columns = source.learning.has_value();
  return source;
}

Status ParseBackfill(const Node& node, const PipelineConfig& config, SourceConfig& source) {
  if (!std::holds_alternative<KafkaSourceOptions>(source.connector))
    return node.Wrong("a backfill goes on from Kafka. To read only a table, use `table`");
  if (source.learning)
    return node.Wrong("this needs the source's columns, which are the table's. Declare them");
  TRY(node.AsSection({"path", "name", "format"}));
  source.backfill = TRY(ParseTableSource(node, config));
  return {};
}

Result<Section> SourceSection(const Node& node) {
  return node.AsSection({"kafka", "file", "table", "backfill", "format", "key_format", "csv",
                         "json", "avro", "protobuf", "schema", "columns", "max_columns",
                         "other_fields", "event_time", "partitioned_by", "envelope", "debezium"});
}

}  // namespace

RecordFormat FormatByName(std::string path) {
  std::ranges::transform(path, path.begin(), [](unsigned char c) { return std::tolower(c); });
  if (path.ends_with(".gz")) path.resize(path.size() - 3);
  if (path.ends_with(".parquet")) return RecordFormat::kParquet;
  if (path.ends_with(".avro")) return RecordFormat::kAvro;
  return path.ends_with(".csv") || path.ends_with(".tsv") ? RecordFormat::kCsv
                                                          : RecordFormat::kJson;
}

Result<SourceConfig> ParseSourceWithoutColumns(const Node& node) {
  return ParseConnector(TRY(SourceSection(node)), nullptr, {"kafka", "file"});
}

Status AddSource(const std::string& name, const Node& node, PipelineConfig& config) {
  const Section section = TRY(SourceSection(node));
  SourceSpec spec{name, node.Location()};
  SourceConfig source = TRY(ParseSource(section, &config, {"kafka", "file", "table"}, spec));
  TRY(section.Choice("other_fields", {"ignore", "warn"}, source.warns_of_other_fields));
  if (const Node* backfill = section.Find("backfill"))
    TRY(ParseBackfill(*backfill, config, source));
  if (const Node* event_time = section.Find("event_time"))
    spec.event_time = TRY(ParseEventTime(*event_time));
  if (const Node* partitioned_by = section.Find("partitioned_by")) {
    spec.partitioned_by = TRY(partitioned_by->Texts());
    for (const std::string& column : spec.partitioned_by) {
      if (!source.learning) TRY(At(partitioned_by->Location(), FindColumn(spec.schema, column)));
    }
  }
  config.spec.learns_columns |= spec.learns_columns;
  config.spec.sources.push_back(std::move(spec));
  config.sources.push_back(std::move(source));
  return {};
}

Status AddInitialState(const Node& node, OperatorSpec& op, PipelineConfig& config) {
  const Section section =
      TRY(node.AsSection({"kafka", "file", "table", "checkpoint", "format", "key_format", "csv",
                          "json", "avro", "protobuf", "schema", "key"}));
  InitialStateSpec spec{{op.name + ".initial_state", node.Location()}, op.inputs[0].key};
  SourceConfig source =
      TRY(ParseSource(section, nullptr, {"kafka", "file", "table", "checkpoint"}, spec.source));
  if (section.Find("key") != nullptr) spec.key = TRY(RequireNames(section, "key"));
  if (auto* query = std::get_if<StateQuery>(&source.connector)) {
    query->scratch =
        fmt::format("{}/{}.{}", config.spec.state_dir, config.spec.name, spec.source.name);
  }
  op.initial_state = std::move(spec);
  config.initial_states[op.name] = std::move(source);
  return {};
}

}  // namespace tailrace
