#pragma once

#include <functional>

#include "connectors/formats/decoder.h"

namespace tailrace {

using DecoderMaker = std::function<Result<std::unique_ptr<Decoder>>(const DecodeOptions&)>;

/// Turns Debezium's change events into rows: `after`, or for a delete a tombstone with the columns
/// of `before`. `make` gives a decoder of the records' format, which reads the envelope.
Result<std::unique_ptr<Decoder>> MakeDebeziumDecoder(const DecodeOptions& options,
                                                     DecoderMaker make);

}  // namespace tailrace
