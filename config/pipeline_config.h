#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "config/sync_config.h"
#include "connectors/file/file_options.h"
#include "connectors/formats/format_options.h"
#include "connectors/kafka/kafka_options.h"
#include "connectors/lake/model/table_options.h"
#include "engine/inspect/state_reader.h"
#include "engine/spec/pipeline_spec.h"

namespace tailrace {

struct SourceConfig {
  /// The last two are for initial state only.
  std::variant<KafkaSourceOptions, FileSourceOptions, lake::TableAddress, StateQuery> connector;
  DecodeOptions decode;
};

struct SinkConfig {
  std::variant<KafkaSinkOptions, FileSinkOptions, lake::TableOptions, ConsoleSinkOptions,
               DiscardSinkOptions>
      connector;
  RecordFormat format = RecordFormat::kJson;
  RegistryOptions registry;
  bool escapes_formulas = false;
};

struct HttpAddress {
  std::string host;
  /// 0 picks a free one.
  uint16_t port = 0;

  /// Reads `HOST:PORT`. Errors: kInvalid.
  static Result<HttpAddress> Parse(const std::string& text);
};

/// A pipeline file with its defaults and secrets filled in, and its paths absolute.
struct PipelineConfig {
  PipelineSpec spec;
  /// These two are in the order of the spec's.
  std::vector<SourceConfig> sources;
  std::vector<SinkConfig> sinks;
  /// Those of table sinks, and then those of `sync`.
  std::vector<SyncConfig> syncs;
  /// By operator.
  std::map<std::string, SourceConfig> initial_states;
  std::optional<HttpAddress> http;
  /// May be empty.
  std::string http_token;
  std::optional<lake::CatalogOptions> catalog;
  /// With several shards: the group, and the most of them that one daemon has room for.
  ShardGroupOptions group;
  int shards_at_once = 1;

  /// The same pipeline as one shard runs it.
  PipelineConfig ForShard(int index) const;
};

/// Errors: kInvalid, with the file, line and key.
Result<PipelineConfig> LoadPipeline(const std::string& path);
/// Only where each source is and what format it has, from a file that may lack all else.
Result<std::map<std::string, SourceConfig>> LoadSourcesWithoutColumns(const std::string& path);

/// The same pipeline, in which each keyed table's sink reads its inputs as they are.
PipelineSpec WithoutKeyIndexes(PipelineSpec spec);

/// What a file holds, by its ending.
RecordFormat FormatByName(std::string path);

}  // namespace tailrace
