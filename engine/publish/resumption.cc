#include "engine/publish/resumption.h"

#include <algorithm>

namespace tailrace {
namespace {

using LogOffsets = std::map<std::string, int64_t>;

std::set<size_t> SourcesToSeek(const Graph& graph, size_t sink) {
  std::set<size_t> sources;
  for (const Stream& stream : graph.streams) {
    if (std::ranges::contains(stream.sinks, sink))
      sources.insert(stream.fed_by.begin(), stream.fed_by.end());
  }
  for (const SourceNode& source : graph.sources) {
    for (const size_t loads_first : source.waits_for) sources.erase(loads_first);
  }
  return sources;
}

// A log that one marker lacks came later, and is read from its start.
void KeepEarliest(const LogOffsets& other, LogOffsets& earliest) {
  std::erase_if(earliest, [&](const auto& entry) { return !other.contains(entry.first); });
  for (auto& [log, offset] : earliest) offset = std::min(offset, other.at(log));
}

}  // namespace

Result<std::vector<std::string>> ResumeSinks(const Graph& graph,
                                             const std::map<size_t, ResumePoint>& points,
                                             Reconciled& wanted) {
  std::vector<std::string> warnings;
  std::map<std::string, LogOffsets> starts;
  for (const auto& [sink, point] : points) {
    const std::string& name = graph.sinks[sink].spec->name;
    ResumePoint& stored = wanted.topology.resumed[name];
    if (stored.marker == point.marker) continue;
    stored = point;
    for (const size_t source : SourcesToSeek(graph, sink)) {
      const auto found = point.marker.offsets.find(graph.sources[source].spec->name);
      if (found == point.marker.offsets.end()) continue;
      if (found->second.empty()) {
        return Invalid(
            "sink {}: its marker does not say how far the source {} was read, as that is not "
            "Kafka, or its backfill had not ended. Restore the checkpoint, or write somewhere new. "
            "For files, you may also take away those that were read, and use `on_other_checkpoint: "
            "append`",
            name, found->first);
      }
      KeepEarliest(found->second, starts.insert(*found).first->second);
    }
    warnings.push_back(fmt::format(
        "sink {} goes on from the marker of batch {} of the checkpoint {}. State that this "
        "checkpoint lacks is not brought back",
        name, point.marker.batch, point.marker.checkpoint));
  }
  for (const auto& [source, offsets] : starts) {
    if (!wanted.new_sources.contains(source)) continue;
    for (const auto& [log, offset] : offsets)
      wanted.progress.sources.at(source).partitions.push_back({.offset = offset, .log = log});
  }
  return warnings;
}

}  // namespace tailrace
