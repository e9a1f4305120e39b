#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/json.h"
#include "connectors/lake/model/table_model.h"

// Delta's deletion vectors. A descriptor is the `deletionVector` of an action. These may throw
// Json::exception.

namespace tailrace::lake {

/// Reads each file of vectors once.
class VectorReader {
 public:
  explicit VectorReader(const TableContext& context) : context_(context) {}

  /// Errors: kNotFound, kCorrupt.
  Result<DeletedRows> Read(const Json& descriptor);

 private:
  const TableContext& context_;
  std::map<std::string, std::string> files_;
};

/// Gathers the vectors of one commit in one file.
class VectorWriter {
 public:
  explicit VectorWriter(int64_t version);

  /// Returns its descriptor.
  Json Add(const DeletedRows& deleted);
  /// Writes nothing if nothing was added.
  Status Write(const TableContext& context) const;

 private:
  std::string uuid_;
  std::string bytes_;
};

/// The file that holds a vector. Empty for one that is inline.
std::string VectorPathOf(const Json& descriptor, const std::string& table);
/// The version that Tailrace wrote a file of vectors for. It is in the file's name, so that
/// clean-up needs no other record, and leaves a commit that is under way alone. Empty for other
/// files.
std::optional<int64_t> VersionOfOwnVectors(std::string_view name);

}  // namespace tailrace::lake
