#pragma once

#include "common/base/json.h"
#include "connectors/lake/model/table_model.h"

// The Avro schemas of manifests and manifest lists, in format versions 2 and 3.

namespace tailrace::lake {

/// The fields of an entry's partition, for a spec's fields. `layout` must have their columns.
Json PartitionSchema(const Json& spec_fields, const TableLayout& layout);
Json EntrySchema(const Json& partition_schema, int format_version, bool holds_deletes);
Json ListSchema(int format_version);

}  // namespace tailrace::lake
