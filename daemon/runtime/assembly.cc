#include "daemon/runtime/assembly.h"

#include "connectors/file/console_sink.h"
#include "connectors/file/file_sink.h"
#include "connectors/file/file_source.h"
#include "connectors/kafka/kafka_sink.h"
#include "connectors/kafka/kafka_source.h"
#include "connectors/lake/keyed/keyed_sink.h"
#include "connectors/lake/keyed/table_keys.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/sink/table_sink.h"
#include "connectors/lake/sync/table_sync.h"
#include "connectors/lake/table_rows.h"
#include "engine/handler/handler_library.h"

namespace tailrace {
namespace {

struct SourceMaker {
  const DecodeOptions& decode;
  const std::string& pipeline;
  const SourceSpec& spec;
  Storage& storage;
  Metrics& metrics;
  std::optional<Placement> placement;

  using Made = Result<std::unique_ptr<Source>>;
  Made operator()(const KafkaSourceOptions& options) const {
    return MakeKafkaSource(options, decode, pipeline, spec.name, metrics, placement);
  }
  Made operator()(const FileSourceOptions& options) const {
    return MakeFileSource(options, decode);
  }
  Made operator()(const lake::TableAddress& table) const {
    return MakeCursorSource("the table " + table.path, spec.schema, [*this, &table] {
      return lake::OpenTableRows(storage, table, NamesOf(spec.schema));
    });
  }
  Made operator()(const StateQuery& query) const {
    return MakeCursorSource(
        fmt::format("{}.{} in {}", query.op, query.variable, query.checkpoint), spec.schema,
        [*this, &query] { return ReadState(storage, query).transform(Flatten); });
  }
};

struct SinkMaker {
  const SinkConfig& config;
  const std::string& pipeline;
  const SinkNode& node;
  Storage& storage;

  Encoder TextEncoder() const { return {config.format, node.schema, config.escapes_formulas}; }

  Result<Sink> operator()(const KafkaSinkOptions& options) const {
    const KafkaOutput output{options, config.format, config.registry, node.schema,
                             config.escapes_formulas};
    if (options.is_exactly_once)
      return TRY(MakeTransactionalSink(output, pipeline, node.spec->name));
    return TRY(MakeKafkaSink(output));
  }
  Result<Sink> operator()(const lake::TableOptions& options) const {
    if (!options.primary_key.empty())
      return TRY(lake::MakeKeyedSink(options, node.schema, storage));
    return TRY(lake::MakeTableSink(options, node.schema, storage));
  }
  Result<Sink> operator()(const FileSinkOptions& options) const {
    return MakeFileSink(options, TextEncoder(), storage, pipeline, node.spec->name);
  }
  Result<Sink> operator()(const ConsoleSinkOptions& /*options*/) const {
    return MakeConsoleSink(TextEncoder());
  }
  Result<Sink> operator()(const DiscardSinkOptions& /*options*/) const { return MakeDiscardSink(); }
};

// What a keyed table's index is loaded from.
std::unique_ptr<Source> MakeKeySource(const SinkConfig& sink, const Schema& schema,
                                      Storage& storage) {
  const auto& table = std::get<lake::TableOptions>(sink.connector);
  return MakeCursorSource("the table " + table.path, schema, [&storage, table, schema] {
    return lake::OpenTableKeys(storage, table, schema);
  });
}

// Returns each source's partitioning check. Co-partitioned sources share one vote, so that they
// agree on the partitioner.
Result<std::vector<std::optional<Placement>>> PlacementsOf(const PipelineConfig& config,
                                                           const Graph& graph) {
  const auto partitioner_of = [&](size_t source) {
    return std::get<KafkaSourceOptions>(config.sources[source].connector).partitioner;
  };
  std::vector<std::optional<Placement>> placements(graph.sources.size());
  std::map<size_t, std::shared_ptr<PartitionerVote>> votes;
  for (size_t source = 0; source < graph.sources.size(); ++source) {
    const std::optional<size_t> first = graph.sources[source].copartitioned_with;
    if (!first) continue;
    const SourceSpec& spec = *graph.sources[source].spec;
    const Partitioner partitioner = partitioner_of(source);
    if (partitioner != partitioner_of(*first)) {
      return Invalid(
          "{}: it meets the source {} in an operator, so both need one `kafka.partitioner`. If "
          "their "
          "producers differ, re-key one into a topic with a first pipeline",
          spec.location, graph.sources[*first].spec->name);
    }
    if (source == *first && partitioner != Partitioner::kUnchecked)
      votes[source] = std::make_shared<PartitionerVote>(partitioner);
    const size_t field = TRY(FindColumn(spec.schema, spec.partitioned_by.at(0)));
    placements[source] = {field, spec.schema[field], votes[*first]};
  }
  return placements;
}

// Either path is the other, or contains it by whole segments.
bool Overlap(const std::string& a, const std::string& b) {
  return a == b || lake::RelativeTo(a, b) || lake::RelativeTo(b, a);
}

SyncedTable SyncedTableOf(const SyncConfig& sync, const std::vector<SinkConfig>& sinks,
                          Storage& storage) {
  SyncedTable synced{sync.name, sync.interval, lake::MakeTableSyncs(storage, sync.table)};
  for (size_t i = 0; i < sinks.size(); ++i) {
    const auto* table = std::get_if<lake::TableOptions>(&sinks[i].connector);
    if (table != nullptr && Overlap(table->path, sync.table.path)) synced.sinks.push_back(i);
  }
  return synced;
}

}  // namespace

Result<Assembly> Assembly::For(const PipelineConfig& config, Storage& storage, Metrics& metrics) {
  const PipelineSpec& spec = config.spec;
  Assembly assembly{TRY(Graph::Build(spec, LoadHandler))};
  const auto make_source = [&](const SourceSpec& source, const SourceConfig& settings,
                               const std::optional<Placement>& placement) {
    const SourceMaker make{settings.decode, spec.name, source, storage, metrics, placement};
    return At(source.location, std::visit(make, settings.connector));
  };
  const auto placements = TRY(PlacementsOf(config, assembly.graph));
  for (size_t i = 0; i < spec.sources.size(); ++i) {
    assembly.sources.push_back(TRY(make_source(spec.sources[i], config.sources[i], placements[i])));
  }
  for (const OperatorNode& op : assembly.graph.operators) {
    if (!op.initial_source) continue;
    const std::string& name = op.spec->name;
    assembly.initial_states[name] =
        op.indexed_sink
            ? MakeKeySource(config.sinks[*op.indexed_sink], op.initial_source->schema, storage)
            : TRY(make_source(*op.initial_source, config.initial_states.at(name), {}));
  }
  for (size_t i = 0; i < spec.sinks.size(); ++i) {
    const SinkMaker make{config.sinks[i], spec.name, assembly.graph.sinks[i], storage};
    assembly.sinks.push_back(
        TRY(At(spec.sinks[i].location, std::visit(make, config.sinks[i].connector))));
  }
  for (const SyncConfig& sync : config.syncs)
    assembly.synced_tables.push_back(SyncedTableOf(sync, config.sinks, storage));
  return assembly;
}

}  // namespace tailrace
