#include "connectors/lake/hudi/hudi_properties.h"

#include <algorithm>
#include <ranges>

#include <boost/algorithm/string/trim.hpp>
#include <boost/crc.hpp>
#include <fmt/ranges.h>

#include "common/row/text_values.h"
#include "connectors/lake/hudi/hudi_schema.h"
#include "connectors/lake/model/avro_name.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/model/partition_paths.h"
#include "connectors/lake/model/row_ids.h"
#include "connectors/web/percent_encoding.h"

namespace tailrace::lake {
namespace {

constexpr const char* kSchemaKey = "hoodie.table.create.schema";
constexpr const char* kPartitionKey = "hoodie.table.partition.fields";
constexpr const char* kVersionKey = "hoodie.table.version";
constexpr const char* kFileFormatKey = "hoodie.table.base.file.format";
constexpr const char* kKeyGeneratorKey = "hoodie.table.keygenerator.class";
constexpr const char* kRecordKeyKey = "hoodie.table.recordkey.fields";
constexpr const char* kMetaFieldsKey = "hoodie.populate.meta.fields";
constexpr const char* kHiveStyleKey = "hoodie.datasource.write.hive_style_partitioning";
constexpr const char* kUrlEncodeKey = "hoodie.datasource.write.partitionpath.urlencode";
constexpr const char* kDropColumnsKey = "hoodie.datasource.write.drop.partition.columns";
constexpr const char* kSlashDatesKey = "hoodie.datasource.write.slash.separated.date.partitioning";

// The properties that Tailrace's files and commits assume.
Properties RequiredProperties(bool has_logs) {
  return {{"hoodie.table.type", has_logs ? "MERGE_ON_READ" : "COPY_ON_WRITE"},
          {kVersionKey, "6"},
          {"hoodie.table.timeline.timezone", "UTC"},
          {kMetaFieldsKey, "false"},
          {kHiveStyleKey, "true"},
          {kUrlEncodeKey, "true"},
          {kDropColumnsKey, "false"}};
}

// With the complex one, hudi-rs ignores deletes.
std::string_view KeyGeneratorFor(size_t partition_columns, bool has_logs) {
  if (partition_columns == 0) return "Nonpartitioned";
  return partition_columns == 1 || has_logs ? "Simple" : "Complex";
}

std::vector<std::string> SplitAt(char separator, std::string_view text) {
  return std::views::split(text, separator) | std::ranges::to<std::vector<std::string>>();
}

}  // namespace

// Java's properties, as far as ASCII values on single lines need.
HudiConfig::HudiConfig(std::string_view text) {
  for (const std::string& raw : SplitAt('\n', text)) {
    const std::string line = boost::trim_copy(raw);
    const size_t equals = line.find('=');
    if (line.starts_with('#') || equals == std::string::npos) continue;
    std::string& value = values_[line.substr(0, equals)];
    for (size_t i = equals + 1; i < line.size(); ++i) {
      if (line[i] == '\\' && i + 1 < line.size()) ++i;
      value += line[i];
    }
  }
}

std::string HudiConfig::Encode(const TableLayout& layout, const TableSettings& settings,
                               const Properties& own) {
  const std::string database = AvroName(settings.database);
  const std::string full_name = fmt::format("{}.{}", database, settings.name);
  boost::crc_32_type checksum;
  checksum.process_bytes(full_name.data(), full_name.size());

  const bool has_logs = lake::IsMergeOnRead(own);
  Properties properties = RequiredProperties(has_logs);
  if (has_logs) {
    properties[kRecordKeyKey] = kRowIdColumn;
    properties["hoodie.compaction.payload.class"] =
        "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload";
  }
  ApplyProperties(own, properties);
  ApplyProperties(
      {{"hoodie.table.name", settings.name},
       {"hoodie.database.name", database},
       {"hoodie.table.checksum", std::to_string(checksum.checksum())},
       {kFileFormatKey, "PARQUET"},
       {"hoodie.timeline.layout.version", "1"},
       {"hoodie.archivelog.folder", "archived"},
       {kKeyGeneratorKey, fmt::format("org.apache.hudi.keygen.{}KeyGenerator",
                                      KeyGeneratorFor(layout.partition_by.size(), has_logs))},
       {kPartitionKey, fmt::format("{}", fmt::join(layout.partition_by, ","))},
       {kSchemaKey, ToHudiSchema(layout.columns, settings.name)}},
      properties);
  std::string text;
  for (const auto& [name, value] : properties) {
    text += name + '=';
    for (const char c : value) {
      if (c == ':') text += '\\';
      text += c;
    }
    text += '\n';
  }
  return text;
}

std::string HudiConfig::Get(const std::string& name) const {
  return values_.contains(name) ? values_.at(name) : "";
}

Status HudiConfig::CheckReadable(std::string_view location) const {
  const int64_t version = ParseInteger(Get(kVersionKey)).value_or(0);
  if (version < 4 || version > 9)
    return Unsupported(location, fmt::format("Hudi's table version {}", version));
  if (const std::string format = Get(kFileFormatKey); !format.empty() && format != "PARQUET") {
    return Unsupported(location, format + " files");
  }
  if (!Get("hoodie.bootstrap.base.path").empty())
    return Unsupported(location, "bootstrapped files");
  if (Get(kDropColumnsKey) == "true" && !NamesFoldersByValue()) {
    return Unsupported(location, "partition columns that neither its files nor its folders hold");
  }
  return {};
}

Status HudiConfig::CheckWritable(std::string_view location) const {
  if (!Get("hoodie.table.metadata.partitions").empty())
    return Unwritable(location, "a metadata table");
  for (const auto& [name, value] : RequiredProperties(HasDeleteLogs())) {
    if (Get(name) != value) return Unwritable(location, fmt::format("{}={}", name, Get(name)));
  }
  return {};
}

std::string HudiConfig::TimelineFolder() const {
  if (ParseInteger(Get(kVersionKey)) < 8) return ".hoodie";
  const std::string folder = Get("hoodie.timeline.path");
  return ".hoodie/" + (folder.empty() ? "timeline" : folder);
}

bool HudiConfig::HasDeleteLogs() const {
  return IsMergeOnRead() && Get(kRecordKeyKey) == kRowIdColumn;
}

Properties HudiConfig::OwnProperties() const { return OwnPropertiesIn(values_); }

std::vector<std::string> HudiConfig::PartitionFields() const {
  return SplitAt(',', Get(kPartitionKey));
}

bool HudiConfig::NamesFoldersByValue() const {
  const std::string kind = Get(kKeyGeneratorKey) + Get("hoodie.table.keygenerator.type");
  return kind.empty() ||
         std::ranges::any_of(std::array{".Simple", ".Complex", ".Nonpartitioned", "SIMPLE",
                                        "COMPLEX", "NON_PARTITION"},
                             [&](const char* known) { return kind.contains(known); });
}

Result<TableLayout> HudiConfig::Layout(std::string_view location, const std::string& schema) const {
  if (schema.empty() && Get(kSchemaKey).empty()) {
    return Invalid("{} has no schema yet. Write to it once, and try again", location);
  }
  TableLayout layout{TRY(FromHudiSchema(location, schema.empty() ? Get(kSchemaKey) : schema))};
  if (Get(kMetaFieldsKey) != "false" && FindByName(layout.columns, kHudiColumns[0]) == nullptr) {
    for (const char* name : std::views::reverse(kHudiColumns)) {
      layout.columns.insert(layout.columns.begin(), {name, {ColumnKind::kString}});
    }
  }
  for (const std::string& name :
       NamesFoldersByValue() ? PartitionFields() : std::vector<std::string>()) {
    const Column* column = FindByName(layout.columns, name);
    if (column != nullptr && CanNameFolders(column->type)) {
      layout.partition_by.push_back(name);
    } else if (Get(kDropColumnsKey) == "true") {
      return Unsupported(location,
                         fmt::format("the partition column {}, which its files lack", name));
    }
  }
  return layout;
}

PartitionValues HudiConfig::ValuesOf(std::string_view folder, const TableLayout& layout) const {
  const std::vector<std::string> fields = PartitionFields();
  const std::vector<std::string> parts =
      fields.size() == 1 ? std::vector{std::string(folder)} : SplitAt('/', folder);
  const bool is_ours = values_.contains(kOwnTableProperty);
  PartitionValues values;
  for (size_t i = 0; parts.size() == fields.size() && i < parts.size(); ++i) {
    if (!std::ranges::contains(layout.partition_by, fields[i])) continue;
    std::string text = parts[i];
    if (Get(kHiveStyleKey) == "true" && text.starts_with(fields[i] + "="))
      text.erase(0, fields[i].size() + 1);
    if (is_ours && text == kNullPartition) values[fields[i]] = std::nullopt;
    // Hudi's own writers use the null folder for empty strings too, so only the file can tell the
    // value.
    if (text == kNullPartition || (!is_ours && text == "default")) continue;
    // A slash may be the value's own, or stand for a date's dash. Again the file can tell.
    if (text.contains('/') && Get(kDropColumnsKey) != "true") continue;
    if (Get(kSlashDatesKey) == "true") std::ranges::replace(text, '/', '-');
    const ColumnType& type = layout.ColumnNamed(fields[i]).type;
    if (const auto value =
            ValueOf(Get(kUrlEncodeKey) == "true" ? PercentDecode(text) : text, type)) {
      values[fields[i]] = TextOf(*value, type);
    }
  }
  return values;
}

}  // namespace tailrace::lake
