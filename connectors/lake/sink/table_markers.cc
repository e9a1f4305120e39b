#include "connectors/lake/sink/table_markers.h"

#include <algorithm>

#include "common/base/invariant.h"
#include "common/row/text_values.h"
#include "connectors/lake/model/data_files.h"

namespace tailrace::lake {
namespace {

// `PIPELINE.SINK`. Both are empty in a compaction of a sink that has had no rows.
std::string SinkOf(const Delivery& delivery) {
  const Marker& marker = delivery.others.empty() ? delivery.marker : delivery.others[0];
  return marker.pipeline + "." + marker.sink;
}

std::map<std::string, Marker> MarkersByProperty(const Delivery& delivery) {
  std::map<std::string, Marker> markers;
  const auto add = [&](const Marker& marker) {
    markers[fmt::format("{}{}.{}{}", kMarkerPrefix, marker.pipeline, marker.sink,
                        marker.shard == 0 ? "" : fmt::format(".{}", marker.shard))] = marker;
  };
  if (delivery.marker.batch != kNoBatch) add(delivery.marker);
  std::ranges::for_each(delivery.others, add);
  return markers;
}

// The instant of a sink's last delivery or compaction. Release 0.1.0 recorded only the table's.
std::string LastInstantOf(const TableState& table, const std::string& property,
                          const Delivery& delivery) {
  const std::string latest = table.Property(property);
  const bool is_claimed = std::ranges::any_of(table.properties, [&](const auto& entry) {
    return entry.first.starts_with(property + ".") && entry.second == latest;
  });
  return std::max(table.Property(property + "." + SinkOf(delivery)), is_claimed ? "" : latest);
}

}  // namespace

Properties ProgressOf(const TableState& table, const Delivery& delivery,
                      const std::string& instant) {
  const std::string property = delivery.IsCompaction() ? kCompactionProperty : kDeliveryProperty;
  Properties properties = {{property, std::max(instant, table.Property(property))},
                           {property + "." + SinkOf(delivery), instant}};
  if (delivery.IsCompaction()) return properties;
  const std::map<std::string, Marker> markers = MarkersByProperty(delivery);
  Invariant(!markers.empty(), "new rows are committed with a marker");
  for (const auto& [name, marker] : markers) properties[name] = EncodeMarker(marker);
  return properties;
}

int64_t RowCountOf(const TableState& table, const std::string& writer) {
  return ParseInteger(table.Property(std::string(kRowCountPrefix) + writer)).value_or(0);
}

Properties RowCountAfter(const TableState& table, const Delivery& delivery, int64_t added) {
  const std::string writer = SinkOf(delivery);
  return {{std::string(kRowCountPrefix) + writer,
           std::to_string(std::max<int64_t>(RowCountOf(table, writer) + added, 0))}};
}

// The files cannot decide this, since another engine may have rewritten them.
Result<bool> HasDelivery(const TableState& table, std::string_view location,
                         const Delivery& delivery, const std::string& instant) {
  if (delivery.IsCompaction())
    return LastInstantOf(table, kCompactionProperty, delivery) >= instant;
  for (const auto& [name, marker] : MarkersByProperty(delivery)) {
    if (!table.properties.contains(name)) return false;
    const Marker stored = TRY(DecodeMarker(location, table.Property(name)));
    // A later batch usually means that this writer is stale, and its rows are there. But a restored
    // backup that was told to append numbers its batches from the past again. Its files are newer
    // than all that the sink has committed, so the sink's last instant must be later too.
    const bool is_covered = stored.checkpoint == marker.checkpoint && stored.batch > marker.batch &&
                            LastInstantOf(table, kDeliveryProperty, delivery) > instant;
    if (stored != marker && !is_covered) return false;
  }
  return true;
}

Result<std::vector<Marker>> ReadMarkers(const TableState& table, std::string_view location) {
  std::vector<Marker> markers;
  for (const auto& [name, value] : table.properties) {
    if (name.starts_with(kMarkerPrefix)) markers.push_back(TRY(DecodeMarker(location, value)));
  }
  return markers;
}

Properties MarkersOfOtherSinks(const TableState& table, const Delivery& delivery) {
  const std::string own = fmt::format("{}{}.", kMarkerPrefix, SinkOf(delivery));
  Properties markers = table.properties;
  std::erase_if(markers, [&](const auto& entry) {
    return !entry.first.starts_with(kMarkerPrefix) || (entry.first + ".").starts_with(own);
  });
  return markers;
}

std::string LastCommittedInstant(const TableState& table) {
  return std::max({LatestInstant(table), table.Property(kDeliveryProperty),
                   table.Property(kCompactionProperty)});
}

}  // namespace tailrace::lake
