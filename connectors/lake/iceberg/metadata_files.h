#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/ports/storage.h"

// The JSON files of `metadata/`, and the hint that names the newest.

namespace tailrace::lake {

/// The suffix of the metadata file with which a table is registered in a catalog.
constexpr std::string_view kRegisteredSuffix = "-registered.metadata.json";

/// N of `vN.metadata.json`, the form that tables without a catalog use.
std::optional<int64_t> IcebergVersionOf(std::string_view name);
/// The same, or of a catalog's `N-UUID.metadata.json`.
std::optional<int64_t> NumberOfMetadata(std::string_view name);
bool IsCompressedMetadata(std::string_view name);

/// Errors: kNotFound, kCorrupt.
Result<Json> ReadMetadataFile(Storage& storage, const std::string& path);

/// Finds a table's current metadata file without its catalog.
class MetadataFinder {
 public:
  /// `storage` must outlive it.
  MetadataFinder(Storage& storage, std::string folder)
      : storage_(storage), folder_(std::move(folder)) {}

  /// Returns a name from the folder's listing, or nothing if there is no table.
  /// Errors: kInvalid if only a catalog could tell.
  Result<std::string> Newest(const std::vector<std::string>& listing);

 private:
  using ByNumber = std::map<int64_t, std::vector<std::string>>;

  Status CheckOneTable(const ByNumber& files, const std::string& newest);
  Result<std::string> TableOf(const std::string& name);

  Storage& storage_;
  std::string folder_;
  /// The table UUIDs of the files that the last call looked at.
  std::map<std::string, std::string> tables_;
};

/// Whether `version-hint.text` names a version before that of this `vN.metadata.json`.
bool IsHintBehind(Storage& storage, const std::string& folder, std::string_view name);

/// Has `version-hint.text` name this metadata file, unless it names a later one.
Status PointHintAt(Storage& storage, const std::string& folder, std::string name);

}  // namespace tailrace::lake
