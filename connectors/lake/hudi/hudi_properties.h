#pragma once

#include <string>

#include "connectors/lake/model/table_model.h"

namespace tailrace::lake {

/// What `.hoodie/hoodie.properties` says.
class HudiConfig {
 public:
  HudiConfig() = default;
  explicit HudiConfig(std::string_view text);
  /// The text for a new table: version 6, and no metadata table. It is copy-on-write, unless
  /// `own` says otherwise.
  static std::string Encode(const TableLayout& layout, const TableSettings& settings,
                            const Properties& own);

  /// Errors: kInvalid names what we cannot read, or cannot build on.
  Status CheckReadable(std::string_view location) const;
  Status CheckWritable(std::string_view location) const;

  std::string TimelineFolder() const;
  bool IsMergeOnRead() const { return Get("hoodie.table.type") == "MERGE_ON_READ"; }
  /// Whether it is a keyed table whose logs delete rows by their ids.
  bool HasDeleteLogs() const;
  /// Those that start with `tailrace.`.
  Properties OwnProperties() const;
  /// If `schema` is empty, it uses the schema that the table was created with.
  Result<TableLayout> Layout(std::string_view location, const std::string& schema) const;
  /// The partition values that a folder's path gives for certain.
  PartitionValues ValuesOf(std::string_view folder, const TableLayout& layout) const;

  bool operator==(const HudiConfig&) const = default;

 private:
  std::string Get(const std::string& name) const;
  std::vector<std::string> PartitionFields() const;
  bool NamesFoldersByValue() const;

  Properties values_;
};

}  // namespace tailrace::lake
