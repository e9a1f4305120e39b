// The settings of a table with a primary key, and the operator that is its index.

#include <algorithm>

#include "config/parts.h"
#include "engine/handler/handler_library.h"

namespace tailrace {
namespace {

// Each compaction leaves a copy of the table's rows behind, so a week of them would be far larger
// than the table.
constexpr Micros kKeyedRetention = kHour;
constexpr Micros kDeleteRetention = kDay;

std::string IndexNameOf(const std::string& sink) { return sink + "-index"; }

// The names of the sources and operators whose rows can reach the sink.
std::set<std::string> UpstreamOf(const SinkSpec& sink, const PipelineSpec& spec) {
  std::set<std::string> found;
  for (std::vector<std::string> streams = sink.inputs; !streams.empty();) {
    const std::string name = streams.back().substr(0, streams.back().find('.'));
    streams.pop_back();
    const auto op = std::ranges::find(spec.operators, name, &OperatorSpec::name);
    if (!found.insert(name).second || op == spec.operators.end()) continue;
    for (const auto& input : op->inputs)
      std::ranges::copy(input.streams, std::back_inserter(streams));
  }
  return found;
}

// By default `dedupe` swallows tombstones, and the table would keep their rows.
void PassTombstonesTo(const SinkSpec& sink, PipelineSpec& spec) {
  const std::set<std::string> upstream = UpstreamOf(sink, spec);
  for (OperatorSpec& op : spec.operators) {
    if (op.library == kBuiltinLibrary && op.handler == "dedupe" && upstream.contains(op.name))
      op.params.try_emplace("pass_tombstones", "true");
  }
}

// Unless the database logs whole rows, a delete has zeros in all columns but the key's. It would
// then seem older than its row, and be dropped.
Status CheckOrderOfChanges(const Node& node, const std::string& order_by, const SinkSpec& sink,
                           const PipelineConfig& config) {
  const std::set<std::string> upstream = UpstreamOf(sink, config.spec);
  for (size_t i = 0; i < config.sources.size(); ++i) {
    const DecodeOptions& decode = config.sources[i].decode;
    const auto is_of_row = [&](const ColumnOptions& column) {
      return column.field.name == order_by && column.from == RecordPart::kValue;
    };
    if (!decode.debezium || !upstream.contains(config.spec.sources[i].name) ||
        std::ranges::none_of(decode.columns, is_of_row))
      continue;
    return node.Wrong(
        "a Debezium delete has no true value in this column, and could be dropped as old. Remove "
        "`order_by`, since a key's changes come in order. Or name a column such as `lsn: {{type: "
        "int64, from: change, path: source.lsn}}`");
  }
  return {};
}

}  // namespace

Status ParsePrimaryKey(const Section& table, lake::TableOptions& options) {
  if (table.Find("primary_key") == nullptr) {
    for (const char* key : {"order_by", "delete_when", "delete_retention", "write_mode"}) {
      if (const Node* node = table.Find(key))
        return node->Wrong("this is for a keyed table. Add `primary_key`, or remove this");
    }
    return {};
  }
  options.primary_key = TRY(RequireNames(table, "primary_key"));
  options.settings.retention = kKeyedRetention;
  TRY(table.Choice("write_mode", {"merge-on-read", "copy-on-write"}, options.write_mode));
  TRY(table.Optional("order_by", &Node::Text, options.order_by));
  if (std::ranges::contains(options.primary_key, options.order_by)) {
    return TRY(table.Require("order_by"))
        .Wrong("all of a key's changes have the same value here. Name a column outside the key");
  }
  if (const Node* node = table.Find("delete_retention");
      node != nullptr && options.order_by.empty())
    return node->Wrong("this is for a table with `order_by`. Add that, or remove this");
  return {};
}

Status AddKeyIndex(const Section& table, const lake::TableOptions& options, SinkSpec& sink,
                   PipelineConfig& config) {
  OperatorSpec op{IndexNameOf(sink.name), sink.location};
  if (std::ranges::contains(config.spec.sources, op.name, &SourceSpec::name) ||
      std::ranges::contains(config.spec.operators, op.name, &OperatorSpec::name)) {
    return Invalid(
        "{}: the index of its keys is named '{}', as a source or operator is. Rename one",
        sink.location, op.name);
  }
  op.inputs = {{sink.name, sink.inputs, options.primary_key}};
  // The sink refuses a null key before the index sees it.
  op.keep_null_keys = true;
  op.library = kBuiltinLibrary;
  op.handler = "table_index";
  op.indexed_sink = sink.name;
  const Type number{TypeKind::kInt64};
  InitialStateSpec loaded{{op.name + ".initial_state",
                           sink.location,
                           {{"_tailrace_series", number}, {"_tailrace_index", number}}},
                          options.primary_key,
                          options.primary_key};
  if (const Node* condition = table.Find("delete_when"))
    op.params["delete_when"] = TRY(condition->Text());
  if (const Node* order_by = table.Find("order_by")) {
    TRY(CheckOrderOfChanges(*order_by, options.order_by, sink, config));
    Micros retention = kDeleteRetention;
    TRY(table.Optional("delete_retention", &Node::Duration, retention));
    op.params["order_by"] = options.order_by;
    op.params["delete_retention"] = fmt::format("{}us", retention);
    loaded.input_columns.push_back(options.order_by);
  }
  op.initial_state = std::move(loaded);
  PassTombstonesTo(sink, config.spec);
  sink.inputs = {op.name};
  sink.has_index = true;
  config.spec.operators.push_back(std::move(op));
  return {};
}

void DropIndexesWithSinks(PipelineSpec& spec) {
  for (const std::string& name : std::set(spec.dropped)) spec.dropped.insert(IndexNameOf(name));
}

PipelineSpec WithoutKeyIndexes(PipelineSpec spec) {
  for (SinkSpec& sink : spec.sinks) {
    if (!std::exchange(sink.has_index, false)) continue;
    const auto index = std::ranges::find(spec.operators, sink.name, &OperatorSpec::indexed_sink);
    sink.inputs = index->inputs[0].streams;
    spec.operators.erase(index);
  }
  return spec;
}

}  // namespace tailrace
