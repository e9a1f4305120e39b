#pragma once

#include <map>
#include <memory>
#include <string>

#include "connectors/formats/connect_wrapper.h"
#include "connectors/formats/decoder.h"

namespace tailrace {

/// Decoders for the payloads of Kafka Connect's JSON, one for each schema that records carry.
class ConnectDecoders : public ConnectWrapper {
 public:
  /// The paths of the columns start in the payload.
  explicit ConnectDecoders(DecodeOptions options) : options_(std::move(options)) {}
  /// For a source without an envelope, whose paths may start with `payload`. Null if its columns
  /// read the wrapper itself.
  static std::unique_ptr<ConnectDecoders> ForPayloads(DecodeOptions options);

  /// Null unless the schema is a struct's. The decoder lasts until the next call. Errors: kCorrupt
  /// for a schema that is not Connect's.
  Result<Decoder*> For(std::string_view schema);

 private:
  using Decoders = std::map<std::string, std::unique_ptr<Decoder>, std::less<>>;

  DecodeOptions options_;
  Decoders decoders_;
  Decoders::value_type* last_ = nullptr;
};

/// Has the columns read as Connect's JSON spells them, where records carry no schema.
DecodeOptions WithoutConnectSchema(DecodeOptions options);

}  // namespace tailrace
