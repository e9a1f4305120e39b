#include "connectors/lake/model/keyed_properties.h"

#include <fmt/ranges.h>

#include "common/base/hash.h"
#include "connectors/lake/model/paths.h"

namespace tailrace::lake {
namespace {

constexpr const char* kMergeOnRead = "merge-on-read";

}  // namespace

Properties KeyPropertiesOf(const TableOptions& options) {
  if (options.primary_key.empty()) return {};
  return {{kPrimaryKeyProperty, fmt::format("{}", fmt::join(options.primary_key, ","))},
          {kWriteModeProperty,
           options.write_mode == WriteMode::kMergeOnRead ? kMergeOnRead : "copy-on-write"}};
}

Properties KeyPropertiesIn(Properties properties) {
  std::erase_if(properties, [](const auto& entry) {
    return entry.first != kPrimaryKeyProperty && entry.first != kWriteModeProperty;
  });
  return properties;
}

bool IsMergeOnRead(const Properties& properties) {
  const auto mode = properties.find(kWriteModeProperty);
  return mode != properties.end() && mode->second == kMergeOnRead;
}

// A file's deleted rows only ever grow in number, so their count stands for them.
std::string DigestOf(const std::map<std::string, DataFile>& files, const std::string& path,
                     const Marker& writer) {
  uint64_t digest = Hash(fmt::format("{} {} {}", writer.checkpoint, writer.pipeline, writer.sink));
  for (const auto& [name, file] : files)
    digest += Hash(RelativeTo(path, name).value_or(name), file.deleted.Count());
  // Delta stores it as a number that is not negative.
  return std::to_string(digest >> 1);
}

Result<std::vector<Marker>> LastWriterOf(const TableState& table, const std::string& path) {
  const std::string digest = table.Property(kDigestProperty);
  std::vector<Marker> markers;
  if (digest.empty() && table.files.empty()) return markers;
  for (const auto& [name, value] : table.properties) {
    if (!name.starts_with(kMarkerPrefix)) continue;
    Marker marker = TRY(DecodeMarker(path, value));
    if (DigestOf(table.files, path, marker) == digest) markers.push_back(std::move(marker));
  }
  if (!markers.empty()) return markers;
  return Invalid(
      "another engine has changed the files of the keyed table {}, and the index of its keys "
      "cannot follow that. Undo the change, as RESTORE or rollback_to_snapshot does, and delete "
      "the "
      "data files that it added, which Hudi's readers would list. Or write to a new path",
      path);
}

}  // namespace tailrace::lake
