#include "connectors/lake/iceberg/manifest_schemas.h"

#include "connectors/lake/iceberg/manifest_values.h"
#include "connectors/lake/iceberg/partition_specs.h"
#include "connectors/lake/model/avro_name.h"

namespace tailrace::lake {
namespace {

// The ids are fixed by the Iceberg specification.
Json Required(std::string_view name, int id, const Json& type) {
  return {{"name", name}, {"field-id", id}, {"type", type}};
}

Json Optional(std::string_view name, int id, const Json& type) {
  Json field = Required(name, id, Json::array({"null", type}));
  field["default"] = nullptr;
  return field;
}

Json RecordOf(std::string_view name, const Json& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

Json ByColumn(std::string_view name, int id, int key_id, const char* value_type) {
  const Json pair = RecordOf(
      fmt::format("k{}_v{}", key_id, key_id + 1),
      Json::array({Required("key", key_id, "int"), Required("value", key_id + 1, value_type)}));
  return Optional(name, id, {{"type", "array"}, {"items", pair}, {"logicalType", "map"}});
}

Json OptionalList(std::string_view name, int id, int element_id, const Json& element) {
  return Optional(name, id, {{"type", "array"}, {"items", element}, {"element-id", element_id}});
}

}  // namespace

Json PartitionSchema(const Json& spec_fields, const TableLayout& layout) {
  Json fields = Json::array();
  for (const Json& stored : spec_fields) {
    const std::string name = stored.at("name");
    const int id = stored.at("field-id");
    const std::optional<PartitionField> field = PartitionFieldOf(stored, layout);
    ColumnType type = field ? field->type : ColumnType{ColumnKind::kInt32};
    if (stored.at("transform") == "day") type.kind = ColumnKind::kDate;
    fields.push_back(
        Optional(AvroName(name) == name ? name : fmt::format("{}_{}", AvroName(name), id), id,
                 AvroTypeOf(type, id)));
  }
  return fields;
}

Json EntrySchema(const Json& partition_schema, int format_version, bool holds_deletes) {
  Json file = Json::array(
      {Required("content", 134, "int"), Required("file_path", 100, "string"),
       Required("file_format", 101, "string"),
       Required("partition", 102, RecordOf("r102", partition_schema)),
       Required("record_count", 103, "long"), Required("file_size_in_bytes", 104, "long"),
       ByColumn("column_sizes", 108, 117, "long"), ByColumn("value_counts", 109, 119, "long"),
       ByColumn("null_value_counts", 110, 121, "long"),
       ByColumn("nan_value_counts", 137, 138, "long"), ByColumn("lower_bounds", 125, 126, "bytes"),
       ByColumn("upper_bounds", 128, 129, "bytes"), OptionalList("split_offsets", 132, 133, "long"),
       Optional("sort_order_id", 140, "int")});
  if (format_version >= 3) file.push_back(Optional("first_row_id", 142, "long"));
  if (holds_deletes) file.push_back(Optional("referenced_data_file", 143, "string"));
  if (holds_deletes && format_version >= 3) {
    file.push_back(Optional("content_offset", 144, "long"));
    file.push_back(Optional("content_size_in_bytes", 145, "long"));
  }
  return RecordOf("manifest_entry",
                  Json::array({Required("status", 0, "int"), Optional("snapshot_id", 1, "long"),
                               Optional("sequence_number", 3, "long"),
                               Optional("file_sequence_number", 4, "long"),
                               Required("data_file", 2, RecordOf("r2", file))}));
}

Json ListSchema(int format_version) {
  const Json summary = RecordOf("r508", Json::array({Required("contains_null", 509, "boolean"),
                                                     Optional("contains_nan", 518, "boolean"),
                                                     Optional("lower_bound", 510, "bytes"),
                                                     Optional("upper_bound", 511, "bytes")}));
  Json fields = Json::array(
      {Required("manifest_path", 500, "string"), Required("manifest_length", 501, "long"),
       Required("partition_spec_id", 502, "int"), Required("content", 517, "int"),
       Required("sequence_number", 515, "long"), Required("min_sequence_number", 516, "long"),
       Required("added_snapshot_id", 503, "long"), Required("added_files_count", 504, "int"),
       Required("existing_files_count", 505, "int"), Required("deleted_files_count", 506, "int"),
       Required("added_rows_count", 512, "long"), Required("existing_rows_count", 513, "long"),
       Required("deleted_rows_count", 514, "long"), OptionalList("partitions", 507, 508, summary)});
  if (format_version >= 3) fields.push_back(Optional("first_row_id", 520, "long"));
  return RecordOf("manifest_file", fields);
}

}  // namespace tailrace::lake
