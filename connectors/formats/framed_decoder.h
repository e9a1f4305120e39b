#pragma once

#include <memory>

#include "connectors/formats/decoder.h"

namespace tailrace {

/// For Avro and Protobuf in Kafka. A record names its schema as Confluent's serializers do: by a
/// zero and an id in front of it, or by an id or a GUID in a header.
Result<std::unique_ptr<Decoder>> MakeFramedDecoder(const DecodeOptions& options);

}  // namespace tailrace
