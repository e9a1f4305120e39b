#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/row/schema.h"
#include "common/row/text_values.h"

namespace tailrace {

enum class RecordFormat : uint8_t { kJson, kCsv, kAvro, kParquet };

/// The part of a record that fills a column. Only Kafka's records have more than a value. In
/// an envelope, kValue stands for the row, and kChange for the whole envelope.
enum class RecordPart : uint8_t {
  kKey,
  kHeaders,
  kTimestamp,
  kTopic,
  kPartition,
  kOffset,
  kChange,
  kValue
};

/// How Kafka Connect's JSON spells a column's values. A date is a count of days.
struct ConnectSpelling {
  /// A decimal is the base64 of its unscaled value, unless a schema says that it is text.
  bool is_text = false;
  /// By default the column's own.
  std::optional<int> scale;
  /// Whether a schema or the pipeline has said what a timestamp counts.
  bool knows_unit = false;
};

/// A column of a source, and where in a record it is found.
struct ColumnOptions {
  Field field;
  /// The field names that lead to the column in a record's value. For CSV, or a Kafka header, it is
  /// a single name.
  std::vector<std::string> path;
  RecordPart from = RecordPart::kValue;
  TimeSpelling time;
  bool required = false;
  /// The fields of a struct that was declared field by field.
  std::vector<ColumnOptions> members;

  /// Whether the pipeline gives `time.unit`.
  bool has_unit = false;
  std::optional<ConnectSpelling> connect;

  bool IsInValue() const { return from >= RecordPart::kChange; }
};

struct CsvOptions {
  /// By default, the delimiter with which the header matches the schema best. Without a header, a
  /// comma.
  std::optional<char> delimiter;
  /// A point or a comma. The other then groups thousands.
  std::optional<char> decimal;
  /// Whether a line of delimiters alone is a row of nulls.
  bool keep_empty_rows = false;
  /// Whether each file starts with its column names. Kafka records never do.
  bool header = true;
  /// The names of a record's fields, where there is no header. By default, the schema's.
  std::vector<std::string> columns;
  /// What stands for null in every column, in place of the defaults.
  std::optional<std::vector<std::string>> nulls;
};

/// Confluent's Schema Registry, or a server that answers as it does.
struct RegistryOptions {
  std::string url;
  std::string username;
  std::string password;
  std::string token;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  /// For output: where the schema is kept, and whether it may be added there.
  std::string subject;
  bool may_register = true;
  /// If true, it only checks whether the registry would accept the schema.
  bool is_trial = false;
};

struct DebeziumOptions {
  /// By default, each of these two stops the run.
  bool skips_truncates = false;
  bool rejects_unavailable = false;
};

struct DecodeOptions {
  RecordFormat format = RecordFormat::kJson;
  std::vector<ColumnOptions> columns;
  CsvOptions csv;
  /// In a JSON file: the names that lead to the array of records.
  std::vector<std::string> json_records;
  RegistryOptions registry;
  /// Set if each record is one of Debezium's change events.
  std::optional<DebeziumOptions> debezium;
};

}  // namespace tailrace
