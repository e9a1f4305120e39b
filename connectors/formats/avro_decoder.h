#pragma once

#include <memory>

#include "connectors/formats/avro_schema.h"
#include "connectors/formats/writer_schema.h"

namespace tailrace::avro {

/// For values in Avro's binary encoding. A field that the writer lacks is null, unless `reader`
/// gives it a default. `reader` may be null.
std::shared_ptr<const WriterSchema> WriterSchemaOf(std::shared_ptr<const Definition> writer,
                                                   std::shared_ptr<const Definition> reader = {});

}  // namespace tailrace::avro
