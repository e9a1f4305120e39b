#pragma once

#include <memory>

#include "connectors/formats/decoder.h"

namespace tailrace {

/// For records that are tuples of `stored` already, as Parquet's are. Fields are found by name,
/// and their values are exact or rejected. Errors: kInvalid if none of the columns is stored.
Result<std::unique_ptr<Decoder>> MakeTypedDecoder(const DecodeOptions& options,
                                                  const Schema& stored);

}  // namespace tailrace
