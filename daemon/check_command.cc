#include <ranges>

#include <fmt/ranges.h>

#include "common/log.h"
#include "connectors/lake/table.h"
#include "connectors/storage/local_storage.h"
#include "daemon/assembly.h"
#include "daemon/commands.h"

namespace tailrace {
namespace {

std::string Describe(const Graph& graph, const Stream& stream) {
  std::vector<std::string> columns;
  columns.reserve(stream.schema.size());
  for (const Field& field : stream.schema)
    columns.push_back(field.name + " " + ToString(field.type));
  std::vector<std::string> readers;
  readers.reserve(stream.operators.size() + stream.sinks.size());
  for (const InputRef reader : stream.operators)
    readers.push_back("operator " + graph.operators[reader.op].spec->name);
  for (const size_t sink : stream.sinks) readers.push_back("sink " + graph.sinks[sink].spec->name);
  return fmt::format("  {} ({}) -> {}\n", stream.name, fmt::join(columns, ", "),
                     fmt::join(readers, ", "));
}

}  // namespace

Status CheckCommand(const std::string& pipeline_file) {
  const PipelineConfig config = TRY(LoadPipeline(pipeline_file));
  LocalStorage storage;
  Metrics metrics;
  const Assembly assembly = TRY(Assembly::For(config, storage, metrics));
  std::string report = fmt::format("{} is valid:\n", pipeline_file);
  for (const Stream& stream : assembly.graph.streams) {
    if (stream.IsRead()) report += Describe(assembly.graph, stream);
  }
  for (const SyncConfig& sync : config.syncs) {
    report +=
        fmt::format("  table {} ({}) -> {}\n", sync.name, lake::NameOf(sync.table.format),
                    fmt::join(sync.table.targets | std::views::transform(lake::NameOf), ", "));
  }
  fmt::print("{}", log::WithoutSecrets(report));
  return {};
}

}  // namespace tailrace
