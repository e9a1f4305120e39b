#pragma once

#include <memory>

#include "connectors/formats/writer_schema.h"

namespace tailrace {

/// For records that are tuples of `stored` already, as Parquet's are. Fields are found by name,
/// and their values are exact or rejected.
std::shared_ptr<const WriterSchema> SchemaOfTuples(Schema stored);

}  // namespace tailrace
