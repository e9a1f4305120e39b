#pragma once

#include "connectors/formats/decoder.h"

namespace tailrace {

/// RFC 4180: a field in double quotes may hold delimiters, line ends and doubled quotes.
Result<std::unique_ptr<Decoder>> MakeCsvDecoder(const DecodeOptions& options);

}  // namespace tailrace
