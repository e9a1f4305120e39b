#pragma once

#include <memory>

#include "connectors/formats/decoder.h"

namespace tailrace {

/// Reads the row of each change event, in JSON or Avro. A delete is a tombstone with the columns of
/// `before`.
Result<std::unique_ptr<Decoder>> MakeDebeziumDecoder(const DecodeOptions& options);

}  // namespace tailrace
