#include "daemon/commands/connect_check.h"

#include "common/base/log.h"
#include "common/base/redaction.h"
#include "connectors/kafka/kafka_shard_group.h"
#include "connectors/kafka/schema_registry.h"
#include "connectors/lake/glue/glue_sync.h"
#include "connectors/lake/model/table_model.h"
#include "connectors/lake/table.h"
#include "connectors/storage/any_storage.h"
#include "daemon/runtime/assembly.h"
#include "daemon/runtime/named_tables.h"
#include "engine/checkpoint/shuffle_state.h"
#include "engine/graph/sharding.h"
#include "engine/run/recovery.h"

namespace tailrace {
namespace {

constexpr size_t kTrialMemoryBytes = 32 * kMiB;

class ConnectCheck {
 public:
  ConnectCheck(const PipelineConfig& config, const PipelineParts& parts)
      : config_(config), spec_(config.spec), parts_(parts) {}

  Status Run() {
    for (size_t i = 0; i < spec_.sources.size(); ++i)
      Report("source " + spec_.sources[i].name, TrySource(*parts_.sources[i], config_.sources[i]));
    for (size_t i = 0; i < spec_.sinks.size(); ++i)
      Report("sink " + spec_.sinks[i].name, TrySink(i));
    const bool can_compare = failures_ == 0 && !config_.is_held;
    for (size_t i = 0; i < config_.syncs.size(); ++i) {
      if (parts_.synced_tables[i].sinks.empty())
        Report("table " + config_.syncs[i].name, TryTable(config_.syncs[i].table));
      for (const lake::GlueEntry& entry : config_.syncs[i].table.settings.glue_entries) {
        Report(fmt::format("table {}, {}", config_.syncs[i].name, lake::TargetNameOf(entry)),
               lake::TryGlue(config_.syncs[i].table, entry).transform([] {
                 return std::string("Glue answers");
               }));
      }
    }
    if (spec_.shard.IsOneOfSeveral() && spec_.shard.index == 0) {
      Report("group", KafkaShardGroup::Check(config_.group).transform([] {
        return std::string("the brokers answer");
      }));
    }
    Report("state_dir", TryFolder(spec_.state_dir));
    Report("checkpoint", TryCheckpoint(can_compare));
    if (failures_ == 0) return {};
    return Fail(kind_, "{} of the checks failed, as shown above. Nothing was changed", failures_);
  }

 private:
  void Report(const std::string& part, const Result<std::string>& outcome) {
    // For shards after the first, print only failures and the checkpoint. The rest would repeat
    // shard 0's lines.
    if (spec_.shard.index > 0 && outcome && part != "checkpoint") return;
    const std::string line = fmt::format("  {:<6}  {}{}: {}", outcome ? "ok" : "FAILED",
                                         part == "checkpoint" ? spec_.shard.Prefix() : "", part,
                                         outcome ? *outcome : outcome.error().message);
    fmt::println("{}", Redact(line));
    std::ignore = std::fflush(stdout);
    failures_ += outcome ? 0 : 1;
    if (FailedWith(outcome, ErrorKind::kInvalid)) kind_ = ErrorKind::kInvalid;
  }

  static Result<std::string> TrySource(Source& source, const SourceConfig& config) {
    TRY(source.Connect());
    TRY(source.CheckRights());
    std::string found = "found " + source.Identity();
    const DecodeOptions& decode = config.decode;
    const RegistryOptions& registry =
        decode.registry.url.empty() ? decode.key_registry : decode.registry;
    if (registry.url.empty()) return found;
    TRY(CheckRegistry(registry));
    return found + ", and the schema registry";
  }

  Result<std::string> TryFolder(const std::string& folder) const {
    TRY(parts_.storage.CheckWritable(folder));
    return folder + " can be written";
  }

  Result<std::string> TrySink(size_t sink) const {
    const auto& connector = config_.sinks[sink].connector;
    if (const auto* direct = std::get_if<std::unique_ptr<DirectSink>>(&parts_.sinks[sink])) {
      TRY((*direct)->Connect(kTrialMemoryBytes));
      TRY((*direct)->CheckRights());
    } else if (parts_.Publishes(sink)) {
      TRY(parts_.DestinationOf(sink)->Inspect());
      TRY(parts_.DestinationOf(sink)->CheckRights());
    }
    if (const auto* table = std::get_if<lake::TableOptions>(&connector))
      return table->path.empty() ? "the catalog answers, and will choose a place"
                                 : TryFolder(table->path);
    if (const auto* file = std::get_if<FileSinkOptions>(&connector)) return TryFolder(file->path);
    const auto* kafka = std::get_if<KafkaSinkOptions>(&connector);
    if (kafka != nullptr && kafka->IsRouted()) return "the brokers answer";
    return kafka != nullptr ? fmt::format("found the topic '{}'", kafka->topic) : "needs nothing";
  }

  Result<std::string> TryTable(const lake::SyncOptions& options) const {
    const lake::Table table(options.format, {parts_.storage, options.path, options.settings});
    TRY(table.Reader().Refresh());
    if (!table.State().layout)
      return Failed("{} is not there. Correct the path or the format", table.Describe());
    return TryFolder(options.path);
  }

  Result<std::string> TryCheckpoint(bool can_compare) {
    const std::string writable = TRY(TryFolder(spec_.checkpoint));
    const CheckpointLog log =
        TRY(CheckpointLog::Open(parts_.storage, spec_.checkpoint, spec_.name, spec_.shard));
    const std::optional<Commit> head = TRY(log.ReadHead());
    if (!can_compare) return writable + ". Whether it fits shows once the sources and sinks work";
    TRY(CheckPartitionedAlike(parts_.graph, parts_.sources));
    const Recovery recovery = TRY(PlanRecovery(parts_, {}, log, head));
    for (const std::string& warning : recovery.warnings) log::Warn("{}", warning);
    TRY(TryStartingPoints(recovery));
    if (spec_.shard.index == 0) TRY(TryShuffles(log, head, recovery.wanted.progress));
    if (!head) return writable + ", and a run starts afresh";
    return fmt::format("{} fits, and a run goes on from batch {}", log.Path(), head->batch);
  }

  Status TryShuffles(const CheckpointLog& log, const std::optional<Commit>& head,
                     const Progress& progress) const {
    for (const ShuffleNode& shuffle : parts_.graph.shuffles) {
      ShuffleTopic& topic = parts_.TopicOf(shuffle);
      TRY(topic.Connect());
      const std::string name =
          ShuffleTopicName(log, head.value_or(Commit()), shuffle.Name(), progress);
      if (TRY(topic.TryOpen(name)) || !head) continue;
      const int64_t rows = RowsOnTheirWay(TRY(ReadShuffles(log)), shuffle.Name());
      if (rows == 0) continue;
      // Only a warning, since a sender still has the rows that it has not recorded as delivered.
      log::Warn(
          "the topic '{}' is gone, and {} rows were on their way. If it had some of them, a run "
          "stops. Then roll back to a pin, or start a new checkpoint",
          name, rows);
    }
    return {};
  }

  // The offsets may have left the topic, and a new operator needs its initial state.
  Status TryStartingPoints(const Recovery& recovery) const {
    for (size_t i = 0; i < spec_.sources.size(); ++i) {
      const std::string& name = spec_.sources[i].name;
      const SourceProgress& stored = recovery.wanted.progress.sources.at(name);
      TRY(At("source " + name,
             parts_.sources[i]->Start({stored.partitions, 1, true, kTrialMemoryBytes, [](size_t) {},
                                       stored.had_no_partitions})));
    }
    for (const auto& [op, source] : parts_.initial_states) {
      if (recovery.wanted.new_operators.contains(op))
        TRY(At("the initial state of " + op, source->Connect()));
    }
    return {};
  }

  const PipelineConfig& config_;
  const PipelineSpec& spec_;
  const PipelineParts& parts_;
  int failures_ = 0;
  ErrorKind kind_ = ErrorKind::kFailed;
};

}  // namespace

void ForbidChanges(PipelineConfig& config) {
  for (SinkConfig& sink : config.sinks) {
    sink.registry.is_trial = sink.key_registry.is_trial = true;
    if (auto* kafka = std::get_if<KafkaSinkOptions>(&sink.connector))
      kafka->properties["allow.auto.create.topics"] = "false";
  }
}

Status CheckConnections(PipelineConfig config) {
  ForbidChanges(config);
  AnyStorage storage;
  Metrics metrics;
  const WallClock clock;
  TRY(LocateTables(config, true));
  // If the checkpoint cannot be read, its own line says so.
  if (const auto layout = ReadLayout(storage, config.spec.checkpoint).value_or(std::nullopt))
    config.FitTo(*layout);
  for (int shard = 0; shard < config.spec.shard.count; ++shard) {
    const PipelineConfig own = config.ForShard(shard);
    const Assembly assembly = TRY(Assembly::For(own, storage, metrics));
    TRY(ConnectCheck(own, assembly.Parts(storage, metrics, clock)).Run());
  }
  return {};
}

}  // namespace tailrace
