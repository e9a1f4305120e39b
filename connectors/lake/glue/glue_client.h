#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "connectors/lake/model/table_options.h"

namespace tailrace::lake {

/// The folder of each partition, by its values.
using GluePartitions = std::map<std::vector<std::string>, std::string>;

/// One table of the AWS Glue Data Catalog. No call is retried. Each may throw Json::exception at an
/// answer of the wrong shape.
class GlueClient {
 public:
  explicit GlueClient(GlueEntry entry) : entry_(std::move(entry)) {}

  /// "the Glue table a.b"
  std::string Describe() const;

  /// Glue's `Table`, or nothing if it or its database is missing.
  Result<std::optional<Json>> GetTable() const;
  /// Takes a `TableInput` without a name. Creates the database too, if that is missing.
  Status CreateTable(Json input) const;
  /// Fails if the table has changed since GetTable gave `before`.
  Status UpdateTable(Json input, const Json& before) const;

  Result<GluePartitions> GetPartitions() const;
  /// Each gets the `StorageDescriptor` with its own folder. One that exists is left as it is.
  Status AddPartitions(const GluePartitions& partitions, Json descriptor) const;
  /// The same for those that exist.
  Status UpdatePartitions(const GluePartitions& partitions, Json descriptor) const;
  /// A missing one is no error.
  Status DeletePartitions(const GluePartitions& partitions) const;

 private:
  /// Errors: kNotFound, kAlreadyExists.
  Result<Json> Call(std::string_view action, Json request) const;
  Status CallBatch(std::string_view action, Json request, std::string_view harmless_error) const;

  GlueEntry entry_;
};

}  // namespace tailrace::lake
