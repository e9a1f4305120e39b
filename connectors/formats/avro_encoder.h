#pragma once

#include <memory>
#include <string>

#include "connectors/formats/avro_schema.h"
#include "connectors/formats/record_encoder.h"

namespace tailrace::avro {

/// A schema that holds every row. Each field may be null, and is by default. `name` is the
/// record's, with its namespace, or empty.
std::string SchemaTextOf(const Schema& schema, const std::string& name = "");

/// Fields take the columns of their names, or else their defaults. If the schema is no record, it
/// takes the only column. Errors: kInvalid names a column or field that does not fit.
Result<std::unique_ptr<RecordEncoder>> MakeEncoder(const Schema& columns,
                                                   std::shared_ptr<const Definition> schema);

}  // namespace tailrace::avro
