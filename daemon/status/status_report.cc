#include "daemon/status/status_report.h"

#include <fmt/ranges.h>

#include "common/row/text_values.h"
#include "connectors/lake/model/table_model.h"
#include "daemon/runtime/version.h"
#include "daemon/status/findings.h"

namespace tailrace {
namespace {

Json Count(std::optional<double> value) {
  return value ? Json(static_cast<int64_t>(*value)) : Json();
}

Json TimeAt(std::optional<double> seconds) {
  return seconds ? Json(FormatTimestamp(std::llround(*seconds * kSecond))) : Json();
}

// A timestamp of 0 has never been set.
Json AgeOf(std::optional<double> seconds) {
  return seconds && *seconds > 0 ? Json(std::max(Seconds(SystemNow()) - *seconds, 0.0)) : Json();
}

// The kind and the location of a source or a sink.
struct KindAndLocationOf {
  using KindAndLocation = std::pair<std::string, std::string>;
  KindAndLocation operator()(const KafkaSourceOptions& kafka) const {
    return {"kafka", fmt::format("{}{}", fmt::join(kafka.topics, ", "), kafka.topic_pattern)};
  }
  KindAndLocation operator()(const KafkaSinkOptions& kafka) const {
    return {"kafka", kafka.ShownTopic()};
  }
  KindAndLocation operator()(const FileSourceOptions& file) const { return {"file", file.path}; }
  KindAndLocation operator()(const FileSinkOptions& file) const { return {"file", file.path}; }
  KindAndLocation operator()(const lake::TableAddress& table) const {
    return {"table", table.path};
  }
  KindAndLocation operator()(const StateQuery& query) const {
    return {"checkpoint", query.checkpoint};
  }
  KindAndLocation operator()(const ConsoleSinkOptions& /*console*/) const {
    return {"console", ""};
  }
  KindAndLocation operator()(const DiscardSinkOptions& /*discard*/) const {
    return {"discard", ""};
  }
};

Json ReportSource(const std::string& name, const SourceConfig& config, const Window& window) {
  const Reading& now = *window.now;
  const Reading::Filter source = {{"source", name}};
  const auto [kind, location] = std::visit(KindAndLocationOf(), config.connector);
  Json lags = Json::object();
  for (const Metrics::Series* lag : now.Find("source_lag_offsets", source))
    lags[lag->labels.at("partition")] = Count(lag->value);
  const auto holders = now.Find("source_watermark_holder", source);
  return {
      {"name", name},
      {"kind", kind},
      {"location", location},
      {"records", Count(now.Sum("source_records_total", source))},
      {"records_per_second", window.Rate("source_records_total", source)},
      {"rejected", Count(now.Sum("source_rejected_records_total", source))},
      {"late", Count(now.Sum("source_late_rows_total", source))},
      {"lag_offsets", Count(now.Total("source_lag_offsets", source))},
      {"lag_bytes", Count(now.Total("source_lag_bytes", source))},
      {"partition_lags", lags},
      {"delay_p99_seconds", window.Quantile(0.99, "source_delay_seconds", source)},
      {"watermark", TimeAt(now.Min("source_watermark_seconds", source))},
      {"watermark_holder", holders.empty() ? Json() : Json(holders[0]->labels.at("partition"))}};
}

Json ReportOperator(const OperatorSpec& spec, const Window& window) {
  const Reading& now = *window.now;
  const Reading::Filter op = {{"operator", spec.name}};
  std::vector<std::string> inputs;
  for (const InputSpec& input : spec.inputs)
    inputs.insert(inputs.end(), input.streams.begin(), input.streams.end());
  return {{"name", spec.name},
          {"handler", spec.handler},
          {"inputs", inputs},
          {"key", spec.inputs.front().key},
          {"rows", Count(now.Sum("operator_rows_total", op))},
          {"rows_per_second", window.Rate("operator_rows_total", op)},
          {"failed", Count(now.Sum("operator_failed_calls_total", op))},
          {"busy", BusyShare(window, spec.name)},
          {"backpressure", std::min(window.Rate("operator_backpressure_seconds_total", op), 1.0)},
          {"state_rows", Count(now.Sum("operator_state_rows", op))},
          {"cache_bytes", Count(now.Sum("operator_cache_bytes", op))},
          {"timer_delay_p99_seconds", window.Quantile(0.99, "operator_timer_delay_seconds", op)},
          {"watermark", TimeAt(now.Min("operator_watermark_seconds", op))}};
}

Json ReportSink(const SinkSpec& spec, const SinkConfig& config, const Window& window) {
  const Reading& now = *window.now;
  const Reading::Filter sink = {{"sink", spec.name}};
  const auto [kind, location] = std::visit(KindAndLocationOf(), config.connector);
  return {{"name", spec.name},
          {"kind", kind},
          {"location", location},
          {"inputs", spec.inputs},
          {"rows", Count(now.Sum("sink_rows_total", sink))},
          {"rows_per_second", window.Rate("sink_rows_total", sink)},
          {"latency_p99_seconds", window.Quantile(0.99, "sink_latency_seconds", sink)},
          {"backpressure", std::min(window.Rate("sink_backpressure_seconds_total", sink), 1.0)},
          {"commits", Count(now.Total("sink_commits_total", sink))},
          {"backlog_bytes", Count(now.Total("sink_backlog_bytes", sink))},
          {"lag_seconds", now.Max("sink_lag_seconds", sink)},
          {"failing", now.Max("sink_failing", sink) == 1}};
}

Json ReportTable(const SyncConfig& sync, const Reading& now) {
  Json targets = Json::array();
  for (const lake::TableFormat format : sync.table.targets) {
    const Reading::Filter target = {{"table", sync.name},
                                    {"target", std::string(lake::NameOf(format))}};
    targets.push_back({{"format", lake::NameOf(format)},
                       {"lag_commits", Count(now.Total("sync_lag_commits", target))},
                       {"age_seconds", AgeOf(now.Max("sync_timestamp_seconds", target))},
                       {"failing", now.Max("sync_failing", target) == 1}});
  }
  return {{"name", sync.name},
          {"location", sync.table.path},
          {"format", lake::NameOf(sync.table.format)},
          {"targets", targets}};
}

}  // namespace

Json ReportStatus(const PipelineConfig& config, const ShardRegistry& registry,
                  const Window& window) {
  const PipelineSpec& spec = config.spec;
  const Reading& now = *window.now;
  Json status = {
      {"pipeline", spec.name},
      {"version", kVersion},
      {"phase", NameOf(registry.Phase())},
      {"healthy", registry.HealthProblems().empty()},
      {"findings", Diagnose(spec, registry, window)},
      {"uptime_seconds", AgeOf(now.Max("start_timestamp_seconds"))},
      {"workers", spec.workers},
      {"cpu_cores", window.Rate("cpu_seconds_total")},
      {"memory_bytes", Count(now.Sum("resident_memory_bytes"))},
      {"memory_limit_bytes", spec.memory_bytes},
      {"state_bytes", Count(now.Sum("store_disk_bytes"))},
      {"checkpoint",
       {{"location", spec.checkpoint},
        {"batch", Count(now.Max("checkpoint_batch"))},
        {"age_seconds", AgeOf(now.Min("checkpoint_timestamp_seconds"))},
        {"duration_p99_seconds", window.Quantile(0.99, "checkpoint_duration_seconds")}}}};
  for (const char* list : {"sources", "operators", "sinks", "tables"}) status[list] = Json::array();
  for (size_t i = 0; i < spec.sources.size(); ++i)
    status["sources"].push_back(ReportSource(spec.sources[i].name, config.sources[i], window));
  for (const OperatorSpec& op : spec.operators)
    status["operators"].push_back(ReportOperator(op, window));
  for (size_t i = 0; i < spec.sinks.size(); ++i)
    status["sinks"].push_back(ReportSink(spec.sinks[i], config.sinks[i], window));
  for (const SyncConfig& sync : config.syncs) status["tables"].push_back(ReportTable(sync, now));
  return status;
}

}  // namespace tailrace
