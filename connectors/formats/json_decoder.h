#pragma once

#include "connectors/formats/decoder.h"

namespace tailrace {

/// One object a record. Only the schema's fields are decoded, so no other can fail a row.
Result<std::unique_ptr<Decoder>> MakeJsonDecoder(const DecodeOptions& options);

}  // namespace tailrace
