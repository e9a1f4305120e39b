#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/schema.h"
#include "common/text_values.h"

namespace tailrace {

enum class RecordFormat : uint8_t { kJson, kCsv };

/// A column of a source, and where in a record it is found.
struct ColumnOptions {
  Field field;
  /// The names that lead to it in JSON; one name in CSV. Empty if it is the Kafka record's key.
  std::vector<std::string> path;
  EpochUnit unit = EpochUnit::kMillis;
  bool required = false;
  /// For a struct that was declared field by field.
  std::vector<ColumnOptions> members;

  bool IsRecordKey() const { return path.empty(); }
};

struct CsvOptions {
  char delimiter = ',';
  /// Whether each file starts with its column names. Kafka records never do.
  bool header = true;
  /// The names of a record's fields, where there is no header. By default, the schema's.
  std::vector<std::string> columns;
  /// What stands for null in every column, in place of the defaults.
  std::optional<std::vector<std::string>> nulls;
};

struct DecodeOptions {
  RecordFormat format = RecordFormat::kJson;
  std::vector<ColumnOptions> columns;
  CsvOptions csv;
};

}  // namespace tailrace
