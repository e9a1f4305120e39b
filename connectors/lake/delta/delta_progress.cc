#include "connectors/lake/delta/delta_progress.h"

#include <charconv>
#include <ranges>

#include "common/ports/marker.h"
#include "common/row/text_values.h"

namespace tailrace::lake {
namespace {

constexpr int64_t kAbsentVersion = -1;

// Removes and returns what comes before the first `separator`, or all of the text.
std::string TakeUntil(char separator, std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return std::string(part);
}

void EncodeMarkerAs(const std::string& property, const Marker& marker, DeltaTransactions& actions) {
  const std::string prefix = fmt::format("{}/{}/", property, marker.checkpoint);
  actions[prefix + "batch"] = marker.batch.Value();
  uint64_t checksum = 0;
  const std::string_view hex = marker.commit;
  if (std::from_chars(hex.begin(), hex.end(), checksum, 16).ec == std::errc())
    actions[prefix + "commit"] = static_cast<int64_t>(checksum);
  for (const auto& [source, logs] : marker.offsets) {
    // A source without offsets, such as files, is listed too.
    if (logs.empty()) actions[fmt::format("{}offset/{}", prefix, source)] = 0;
    for (const auto& [log, offset] : logs)
      actions[fmt::format("{}offset/{}/{}", prefix, source, log)] = offset;
  }
}

// `field` is what follows the property in an application id.
void DecodeField(std::string_view property, std::string_view field, int64_t version,
                 Marker& marker) {
  property.remove_prefix(kMarkerPrefix.size());
  marker.pipeline = TakeUntil('.', property);
  marker.sink = TakeUntil('.', property);
  marker.shard = static_cast<int>(ParseInteger(property).value_or(0));
  marker.checkpoint = TakeUntil('/', field);
  const std::string kind = TakeUntil('/', field);
  if (kind == "batch") marker.batch = BatchId(version);
  if (kind == "commit") marker.commit = fmt::format("{:016x}", static_cast<uint64_t>(version));
  if (kind != "offset") return;
  auto& logs = marker.offsets[TakeUntil('/', field)];
  if (!field.empty()) logs[std::string(field)] = version;
}

}  // namespace

bool IsProgressProperty(std::string_view name) {
  return name.starts_with(kMarkerPrefix) || name.starts_with(kDeliveryProperty) ||
         name.starts_with(kCompactionProperty) || name.starts_with(kRowCountPrefix) ||
         name == kDigestProperty;
}

// Unchanged numbers are written again, so that a table that expires old actions never leaves part
// of a marker.
Result<DeltaTransactions> EncodeProgress(const Properties& progress,
                                         const DeltaTransactions& before) {
  DeltaTransactions actions;
  for (const auto& [name, value] : progress) {
    if (!name.starts_with(kMarkerPrefix)) {
      const std::optional<int64_t> instant = ParseInteger(value);
      if (!instant) return Damaged("the property " + name, "it is no instant");
      actions[name] = *instant;
      continue;
    }
    for (auto old = before.lower_bound(name + "/");
         old != before.end() && old->first.starts_with(name + "/"); ++old) {
      if (old->second != kAbsentVersion) actions[old->first] = kAbsentVersion;
    }
    EncodeMarkerAs(name, TRY(DecodeMarker("the property " + name, value)), actions);
  }
  return actions;
}

void AddProgress(const DeltaTransactions& transactions, Properties& configuration) {
  std::map<std::string, Marker> markers;
  for (const auto& [application, version] : transactions) {
    if (!IsProgressProperty(application) || version == kAbsentVersion) continue;
    std::string_view field = application;
    const std::string property = TakeUntil('/', field);
    if (property.starts_with(kMarkerPrefix)) {
      DecodeField(property, field, version, markers[property]);
    } else {
      configuration[property] = std::max(configuration[property], std::to_string(version));
    }
  }
  for (const auto& [property, marker] : markers)
    configuration.emplace(property, EncodeMarker(marker));
}

}  // namespace tailrace::lake
