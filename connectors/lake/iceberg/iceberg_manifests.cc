#include "connectors/lake/iceberg/iceberg_manifests.h"

#include <algorithm>
#include <cmath>

#include "connectors/formats/avro.h"
#include "connectors/lake/iceberg/iceberg_schema.h"
#include "connectors/lake/iceberg/manifest_schemas.h"
#include "connectors/lake/iceberg/manifest_values.h"
#include "connectors/lake/iceberg/partition_specs.h"

namespace tailrace::lake {
namespace {

// By EntryStatus.
constexpr std::array kStatusNames = {"existing", "added", "deleted"};

void AddStats(const DataFile& file, const Column& column, Json& stored) {
  const auto found = file.stats.find(column.id);
  if (found == file.stats.end()) return;
  const auto add = [&](const char* list, Json value) {
    stored[list].push_back({{"key", column.id}, {"value", std::move(value)}});
  };
  const auto& [nulls, min, max, bytes] = found->second;
  add("column_sizes", bytes);
  add("value_counts", file.rows);
  if (nulls) add("null_value_counts", *nulls);
  if (min && column.type.IsReal()) add("nan_value_counts", 0);
  if (min) add("lower_bounds", BoundOf(*min, column.type));
  if (max) add("upper_bounds", BoundOf(*max, column.type));
}

const Json& FieldNamed(const Json& record, const char* name) {
  const Json& fields = record.at("fields");
  return fields
      .at(std::ranges::find_if(fields,
                               [&](const Json& field) { return field.at("name") == name; }) -
          fields.begin())
      .at("type");
}

// Format version 1 may leave any of these out, or null.
int64_t NumberOr(const Json& record, const std::string& name, int64_t fallback) {
  const auto found = record.find(name);
  return found == record.end() || found->is_null() ? fallback : found->get<int64_t>();
}

// Readers take a summary without bounds to mean that every value is null or NaN.
Json SummaryOfField(const Manifest& manifest, size_t field) {
  const ColumnType type = TypeOfAvro(manifest.partition_schema.at(field).at("type"));
  Json summary = {{"contains_null", false}, {"contains_nan", false}};
  std::optional<Value> min;
  std::optional<Value> max;
  for (const Json& entry : manifest.entries) {
    const Json& datum = entry.at("data_file").at("partition").at(field);
    const std::optional<Value> value = datum.is_null() ? std::nullopt : ValueOfDatum(datum, type);
    if (!value || (type.IsReal() && std::isnan(std::get<double>(*value)))) {
      summary[value ? "contains_nan" : "contains_null"] = true;
      continue;
    }
    if (!min || value < min) min = value;
    if (!max || value > max) max = value;
  }
  // Java sorts -0.0 before 0.0.
  if (min) summary["lower_bound"] = BoundOf(*min == Value(0.0) ? Value(-0.0) : *min, type);
  if (max) summary["upper_bound"] = BoundOf(*max == Value(0.0) ? Value(0.0) : *max, type);
  return summary;
}

}  // namespace

Result<Manifest> ReadManifest(Storage& storage, const std::string& path,
                              const ManifestRef& listed) {
  avro::Container container = TRY(avro::ReadContainer(path, TRY(storage.Read(path))));
  Manifest manifest{FieldNamed(FieldNamed(container.schema, "data_file"), "partition").at("fields"),
                    std::move(container.records)};
  std::optional<int64_t> next_row_id = listed.first_row_id;
  for (Json& entry : manifest.entries) {
    entry["snapshot_id"] = NumberOr(entry, "snapshot_id", listed.snapshot_id);
    for (const char* name : {"sequence_number", "file_sequence_number"})
      entry[name] = NumberOr(entry, name, listed.sequence_number);
    Json& file = entry.at("data_file");
    file["content"] = NumberOr(file, "content", 0);
    if (next_row_id && StatusOf(entry) != EntryStatus::kDeleted && file["first_row_id"].is_null()) {
      file["first_row_id"] = *next_row_id;
      *next_row_id += file.at("record_count").get<int64_t>();
    }
    Json partition = Json::array();
    for (const Json& field : manifest.partition_schema)
      partition.push_back(file.at("partition").at(field.at("name").get<std::string>()));
    file["partition"] = std::move(partition);
  }
  return manifest;
}

PartitionValues PartitionOfEntry(const Json& entry, const Json& spec_fields,
                                 const TableLayout& layout) {
  PartitionValues values;
  for (size_t i = 0; i < spec_fields.size(); ++i) {
    const std::optional<PartitionField> field = PartitionFieldOf(spec_fields[i], layout);
    if (!field) continue;
    const Json& datum = entry.at("data_file").at("partition").at(i);
    if (datum.is_null()) {
      values[field->name] = std::nullopt;
    } else if (const std::optional<Value> value = ValueOfDatum(datum, field->type)) {
      values[field->name] = TextOf(*value, field->type);
    }
  }
  return values;
}

Json EntryOf(const DataFile& file, const std::string& uri, const Json& spec_fields,
             const TableLayout& layout, int64_t snapshot_id) {
  Json stored = {{"content", 0},
                 {"file_path", uri},
                 {"file_format", "PARQUET"},
                 {"partition", Json::array()},
                 {"record_count", file.rows},
                 {"file_size_in_bytes", file.bytes}};
  for (const Json& spec_field : spec_fields) {
    const std::optional<PartitionField> field = PartitionFieldOf(spec_field, layout);
    stored["partition"].push_back(field ? DatumOf(file.partition.at(field->name), field->type)
                                        : Json());
  }
  ForEachColumn(layout.columns,
                [&](const Column& column, const std::string&) { AddStats(file, column, stored); });
  return {{"status", EntryStatus::kAdded},
          {"snapshot_id", snapshot_id},
          {"data_file", std::move(stored)}};
}

std::string EncodeManifest(Manifest manifest, const Json& metadata, ManifestRef& listed) {
  const Json& partition = manifest.partition_schema;
  listed.partitions = Json::array();
  for (size_t i = 0; i < partition.size(); ++i)
    listed.partitions.push_back(SummaryOfField(manifest, i));
  listed.min_sequence_number = listed.sequence_number;
  for (Json& entry : manifest.entries) {
    const auto status = static_cast<size_t>(StatusOf(entry));
    Json& file = entry["data_file"];
    ++listed.files.at(status);
    listed.rows.at(status) += file.at("record_count").get<int64_t>();
    if (StatusOf(entry) == EntryStatus::kExisting) {
      listed.min_sequence_number =
          std::min(listed.min_sequence_number, entry.at("sequence_number").get<int64_t>());
    }
    Json values = Json::object();
    for (size_t i = 0; i < partition.size(); ++i)
      values[partition[i]["name"].get<std::string>()] = file["partition"].at(i);
    file["partition"] = std::move(values);
  }
  const Json& schema = CurrentIcebergSchema(metadata);
  const int version = metadata.at("format-version");
  std::string bytes = avro::WriteContainer(
      EntrySchema(partition, version, listed.holds_deletes), manifest.entries,
      {{"schema", schema.dump()},
       {"schema-id", schema.at("schema-id").dump()},
       {"partition-spec", IcebergPartitionFields(metadata, listed.spec_id).dump()},
       {"partition-spec-id", std::to_string(listed.spec_id)},
       {"format-version", std::to_string(version)},
       {"content", listed.holds_deletes ? "deletes" : "data"}});
  listed.bytes = std::ssize(bytes);
  return bytes;
}

Result<std::vector<ManifestRef>> ReadManifestList(Storage& storage, const std::string& path) {
  std::vector<ManifestRef> manifests;
  const avro::Container container = TRY(avro::ReadContainer(path, TRY(storage.Read(path))));
  for (const Json& entry : container.records) {
    ManifestRef& manifest = manifests.emplace_back(
        entry.at("manifest_path"), entry.at("manifest_length"), entry.at("partition_spec_id"),
        NumberOr(entry, "content", 0) != 0, NumberOr(entry, "sequence_number", 0),
        NumberOr(entry, "min_sequence_number", 0), NumberOr(entry, "added_snapshot_id", 0));
    manifest.partitions = entry.value("partitions", Json());
    manifest.first_row_id = entry.value("first_row_id", Json()).get<std::optional<int64_t>>();
    for (size_t i = 0; i < kStatusNames.size(); ++i) {
      const std::string status = kStatusNames.at(i);
      // Older writers spell the first differently.
      manifest.files.at(i) = NumberOr(entry, status + "_files_count",
                                      NumberOr(entry, status + "_data_files_count", 0));
      manifest.rows.at(i) = NumberOr(entry, status + "_rows_count", 0);
    }
  }
  return manifests;
}

std::string EncodeManifestList(const std::vector<ManifestRef>& manifests, const Json& snapshot,
                               int format_version) {
  std::vector<Json> entries;
  for (const ManifestRef& manifest : manifests) {
    Json& entry = entries.emplace_back(Json{{"manifest_path", manifest.path},
                                            {"manifest_length", manifest.bytes},
                                            {"partition_spec_id", manifest.spec_id},
                                            {"content", manifest.holds_deletes ? 1 : 0},
                                            {"sequence_number", manifest.sequence_number},
                                            {"min_sequence_number", manifest.min_sequence_number},
                                            {"added_snapshot_id", manifest.snapshot_id},
                                            {"partitions", manifest.partitions},
                                            {"first_row_id", manifest.first_row_id}});
    for (size_t i = 0; i < kStatusNames.size(); ++i) {
      entry[std::string(kStatusNames.at(i)) + "_files_count"] = manifest.files.at(i);
      entry[std::string(kStatusNames.at(i)) + "_rows_count"] = manifest.rows.at(i);
    }
  }
  Properties header = {{"format-version", std::to_string(format_version)}};
  for (const char* key : {"snapshot-id", "parent-snapshot-id", "sequence-number", "first-row-id"}) {
    if (snapshot.contains(key)) header[key] = snapshot[key].dump();
  }
  return avro::WriteContainer(ListSchema(format_version), entries, std::move(header));
}

}  // namespace tailrace::lake
