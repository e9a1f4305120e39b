#include "daemon/status/freshness.h"

#include <set>

namespace tailrace {

Freshness FreshnessSurvey::OfSink(size_t sink) const {
  const SinkSpec& spec = config_.spec.sinks[sink];
  const bool is_shared = config_.spec.shard.IsOneOfSeveral() &&
                         std::holds_alternative<lake::TableOptions>(config_.sinks[sink].connector);
  return {is_shared ? PendingInShardedTable(spec.name)
                    : now_.Max("sink_pending_seconds", {{"sink", spec.name}}),
          HasWaitingInput(spec.inputs)};
}

// Shard 0 learns of the others' rows only once in a commit interval, and they learn as late that
// those are published. So their committed rows are judged by the checkpoint.
std::optional<double> FreshnessSurvey::PendingInShardedTable(const std::string& sink) const {
  const std::optional<Micros> since = shards_.OldestUnpublished(sink);
  if (!since) return std::nullopt;
  return std::max({*since == kNever ? 0 : Seconds(std::max<Micros>(SystemNow() - *since, 1)),
                   now_.Sum("sink_pending_seconds", {{"sink", sink}, {"shard", "0"}}),
                   now_.Max("sink_uncommitted_seconds", {{"sink", sink}}).value_or(0)});
}

Freshness FreshnessSurvey::OfTarget(const Reading::Filter& target,
                                    std::span<const size_t> sinks) const {
  Freshness freshness;
  // Until the first sync of a run succeeds, the target may lack rows of any age.
  if (now_.Sum("sync_timestamp_seconds", target) > 0)
    freshness.pending_seconds = now_.Max("sync_pending_seconds", target);
  for (const size_t sink : sinks) {
    const Freshness written = OfSink(sink);
    freshness.has_waiting_input |= written.has_waiting_input;
    freshness.pending_seconds = freshness.pending_seconds && written.pending_seconds
                                    ? std::max(freshness.pending_seconds, written.pending_seconds)
                                    : std::nullopt;
  }
  return freshness;
}

bool FreshnessSurvey::HasWaitingInput(std::vector<std::string> streams) const {
  std::set<std::string> seen;
  const auto visit = [&](const std::vector<std::string>& inputs) {
    streams.insert(streams.end(), inputs.begin(), inputs.end());
  };
  while (!streams.empty()) {
    const std::string name = streams.back().substr(0, streams.back().find('.'));
    streams.pop_back();
    if (!seen.insert(name).second) continue;
    const Reading::Filter source = {{"source", name}};
    if (now_.Sum("source_lag_offsets", source) + now_.Sum("source_lag_bytes", source) > 0)
      return true;
    const PipelineSpec& spec = config_.spec;
    if (std::ranges::contains(spec.sources, name, &SourceSpec::name)) continue;
    if (const auto op = std::ranges::find(spec.operators, name, &OperatorSpec::name);
        op != spec.operators.end()) {
      for (const InputSpec& input : op->inputs) visit(input.streams);
    } else if (const auto sink = std::ranges::find(spec.sinks, name, &SinkSpec::name);
               sink != spec.sinks.end()) {
      visit(sink->inputs);
    }
  }
  return false;
}

}  // namespace tailrace
