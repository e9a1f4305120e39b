#pragma once

#include <memory>

#include "connectors/formats/avro_schema.h"
#include "connectors/formats/decoder.h"

namespace tailrace {

/// For Confluent's form of a record: a zero, its schema's id, and its value. The columns are the
/// reader's schema: a field is found by its name or an alias, and one that the writer lacks is
/// null. `schemas` must outlive the decoder.
Result<std::unique_ptr<Decoder>> MakeAvroDecoder(const DecodeOptions& options,
                                                 avro::WriterSchemas& schemas);

}  // namespace tailrace
