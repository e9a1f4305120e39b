#pragma once

#include "connectors/formats/decoder.h"

namespace tailrace {

/// One object a record. Only the schema's fields are decoded, so no other can fail a row.
/// With `opens_wrappers`, a record that carries Kafka Connect's schema is read by that.
Result<std::unique_ptr<Decoder>> MakeJsonDecoder(const DecodeOptions& options,
                                                 bool opens_wrappers = true);

}  // namespace tailrace
