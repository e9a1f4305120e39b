#pragma once

#include <map>
#include <set>

#include "connectors/lake/iceberg/iceberg_reader.h"

namespace tailrace::lake {

/// Deletes superseded metadata files, and those of our manifests, lists and delete files that no
/// snapshot needs.
class IcebergCleaner {
 public:
  /// Both must outlive it.
  IcebergCleaner(Storage& storage, const IcebergReader& reader)
      : storage_(storage), reader_(reader) {}

  /// It may throw Json::exception.
  Status Run(const OwnerCheck& check_owner);

 private:
  Result<std::set<std::string>> InheritedFiles();
  Result<std::vector<std::string>> FilesOf(const Json& snapshot) const;

  Storage& storage_;
  const IcebergReader& reader_;
  /// The names of the manifests and delete files of each snapshot whose parent has expired.
  std::map<int64_t, std::vector<std::string>> files_of_roots_;
};

}  // namespace tailrace::lake
