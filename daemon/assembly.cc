#include "daemon/assembly.h"

#include "connectors/file/console_sink.h"
#include "connectors/file/file_sink.h"
#include "connectors/file/file_source.h"
#include "connectors/kafka/kafka_sink.h"
#include "connectors/kafka/kafka_source.h"
#include "connectors/lake/data_files.h"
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

  using Made = Result<std::unique_ptr<Source>>;
  Made operator()(const KafkaSourceOptions& options) const {
    return MakeKafkaSource(options, decode, pipeline, spec.name, metrics);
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
  RecordFormat format;
  const RegistryOptions& registry;
  const std::string& pipeline;
  const SinkNode& node;
  Storage& storage;

  Result<Sink> operator()(const KafkaSinkOptions& options) const {
    const KafkaOutput output{options, format, registry, node.schema};
    if (options.is_exactly_once)
      return TRY(MakeTransactionalSink(output, pipeline, node.spec->name));
    return TRY(MakeKafkaSink(output));
  }
  Result<Sink> operator()(const lake::TableOptions& options) const {
    return TRY(lake::MakeTableSink(options, node.schema, storage));
  }
  Result<Sink> operator()(const FileSinkOptions& options) const {
    return MakeFileSink(options, Encoder(format, node.schema), storage, pipeline, node.spec->name);
  }
  Result<Sink> operator()(const ConsoleSinkOptions& /*options*/) const {
    return MakeConsoleSink(Encoder(format, node.schema));
  }
  Result<Sink> operator()(const DiscardSinkOptions& /*options*/) const { return MakeDiscardSink(); }
};

// Either path is the other, or contains it by whole segments.
bool Overlap(const std::string& a, const std::string& b) {
  return a == b || lake::RelativeTo(a, b) || lake::RelativeTo(b, a);
}

WatchedTable WatchedTableOf(const SyncConfig& sync, const std::vector<SinkConfig>& sinks,
                            Storage& storage) {
  WatchedTable watched{sync.name, sync.interval, lake::MakeTableSyncs(storage, sync.table)};
  for (size_t i = 0; i < sinks.size(); ++i) {
    const auto* table = std::get_if<lake::TableOptions>(&sinks[i].connector);
    if (table != nullptr && Overlap(table->path, sync.table.path)) watched.sinks.push_back(i);
  }
  return watched;
}

}  // namespace

Result<Assembly> Assembly::For(const PipelineConfig& config, Storage& storage, Metrics& metrics) {
  const PipelineSpec& spec = config.spec;
  Assembly assembly{TRY(Graph::Build(spec, LoadHandler))};
  const auto make_source = [&](const SourceSpec& source, const SourceConfig& settings) {
    const SourceMaker make{settings.decode, spec.name, source, storage, metrics};
    return At(source.place, std::visit(make, settings.connector));
  };
  for (size_t i = 0; i < spec.sources.size(); ++i) {
    assembly.sources.push_back(TRY(make_source(spec.sources[i], config.sources[i])));
  }
  for (const OperatorSpec& op : spec.operators) {
    if (!op.initial_state) continue;
    assembly.initial_states[op.name] =
        TRY(make_source(op.initial_state->source, config.initial_states.at(op.name)));
  }
  for (size_t i = 0; i < spec.sinks.size(); ++i) {
    const SinkMaker make{config.sinks[i].format, config.sinks[i].registry, spec.name,
                         assembly.graph.sinks[i], storage};
    assembly.sinks.push_back(
        TRY(At(spec.sinks[i].place, std::visit(make, config.sinks[i].connector))));
  }
  for (const SyncConfig& sync : config.syncs)
    assembly.watched.push_back(WatchedTableOf(sync, config.sinks, storage));
  return assembly;
}

}  // namespace tailrace
