#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/row/schema.h"
#include "common/row/text_values.h"
#include "connectors/web/oauth.h"

namespace tailrace {

class ColumnLearner;
class WriterSchemas;

enum class RecordFormat : uint8_t { kJson, kCsv, kAvro, kParquet, kProtobuf, kRaw };

/// The part of a record that fills a column. Only Kafka's records have those before kBytes. In
/// an envelope, kValue stands for the row, and kChange for the whole envelope.
enum class RecordPart : uint8_t {
  kKey,
  kHeaders,
  kTimestamp,
  kTopic,
  kPartition,
  kOffset,
  kBytes,  ///< The whole value, as it is.
  kRest,   ///< The fields that no column reads, as JSON.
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
  /// Each value is a decimal with its own scale, which a text column gets as a number.
  bool has_own_scale = false;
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
  /// The fields of a struct that was declared field by field. A list or map may be around it.
  std::vector<ColumnOptions> members;

  /// Whether the pipeline gives `time.unit`.
  bool has_unit = false;
  std::optional<ConnectSpelling> connect;
  /// With RecordPart::kKey: whether `path` leads to a field of the key.
  bool is_in_key = false;
  /// A learned column takes only values of its own type. Several may have one path, and a value
  /// then goes to the first that takes it.
  bool is_learned = false;

  bool IsInValue() const { return from >= RecordPart::kChange; }
};

/// Columns that read the fields of the same names.
std::vector<ColumnOptions> ColumnsNamedAs(const Schema& schema);
Schema FieldsOf(const std::vector<ColumnOptions>& columns);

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

/// Where the schemas of Avro or Protobuf records are: in Confluent's Schema Registry or a server
/// that answers as it does, or in a file.
struct RegistryOptions {
  /// The pipeline's key for these settings, for messages.
  std::string section;
  /// Empty if there is only a file.
  std::string url;
  std::string username;
  std::string password;
  std::string token;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  OAuthClient oauth;
  std::map<std::string, std::string> headers;
  /// Such as `.team`. Empty for the default context.
  std::string context;

  /// By default, `TOPIC-value` or `TOPIC-key`.
  std::string subject;
  /// The schema to write to, or to read Avro with: the subject's latest, or that in a file. By
  /// default, it follows from the columns.
  bool uses_latest = false;
  std::string file;
  /// Where else a `.proto` file's imports are, than in its own folder.
  std::vector<std::string> import_folders;
  /// The name of the record or message.
  std::string name;

  /// For output: whether the schema may be added to the subject.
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
  /// Of keys whose fields are read.
  RecordFormat key_format = RecordFormat::kJson;
  RegistryOptions key_registry;

  // The rest is not from the pipeline file.

  /// For Avro and Protobuf in Kafka.
  std::shared_ptr<WriterSchemas> schemas;
  std::shared_ptr<WriterSchemas> key_schemas;
  bool decodes_keys = false;
  /// The row is under `after` or `before`, and no other field counts as passed over.
  bool is_change_event = false;
  /// Set for `schema: auto`. It is told of each record that the columns do not hold. If it then has
  /// other columns, the record is deferred, unless this is only a survey.
  std::shared_ptr<ColumnLearner> learner;
  bool is_survey = false;
  /// Told the path of fields that no column reads, perhaps more than once. Thread-safe.
  std::function<void(const std::string& path)> on_passed_over;
  /// For a field of a Protobuf record that its schema lacks. Returns whether the record may pass.
  std::function<bool(const std::string& path)> on_unknown_number;
};

}  // namespace tailrace
