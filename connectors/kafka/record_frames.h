#pragma once

// Records on their way to Kafka lie in a run of frames. Checkpoints stage them in this form:
//
//   u32 size of the rest | value | key | (header's name | header's value) ...
//
// Each part is an i32 size, -1 for null, and its bytes.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/ports/rejection.h"
#include "connectors/formats/encoder.h"
#include "connectors/kafka/kafka_client.h"

namespace tailrace {

struct KafkaOutput {
  KafkaSinkOptions options;
  RecordFormat format;
  RegistryOptions registry;
  Schema schema;
  bool escapes_formulas = false;
};

/// Turns rows into frames. Thread-safe after Connect.
class FrameEncoder {
 public:
  /// Errors: kInvalid.
  static Result<FrameEncoder> For(const KafkaOutput& output);

  /// For Avro, gets the schema's id from the registry.
  Status Connect();
  /// With a key, a tombstone gets a null value.
  void Append(SinkRow row, ByteBuffer& frames) const;
  /// A bound on the size of a row's frame, which takes no encoding.
  size_t MostBytesOf(TupleView row) const {
    return fixed_bytes_ + (row.Encoded().size() * most_growth_);
  }
  std::optional<size_t> KeyField() const { return key_field_; }
  bool HasHeaders() const { return !headers_.empty(); }

 private:
  explicit FrameEncoder(const KafkaOutput& output)
      : schema_(output.schema),
        registry_(output.registry),
        text_(output.format, output.schema, output.escapes_formulas) {}

  Schema schema_;
  RegistryOptions registry_;
  Encoder text_;
  /// Empty unless the format is Avro.
  std::string avro_schema_;
  int32_t schema_id_ = 0;
  size_t fixed_bytes_ = 0;
  size_t most_growth_ = 0;
  std::optional<size_t> key_field_;
  std::vector<std::pair<std::string, size_t>> headers_;
};

struct FramePart {
  /// Null for a null.
  char* bytes;
  size_t size;
};

/// Takes one frame, or one part of a frame, from the front of `frames`. Its size is trusted.
FramePart TakePart(std::string_view& frames);

void AppendFrame(std::string_view key, std::string_view value, ByteBuffer& frames);
/// How many of these bytes are whole frames.
size_t SizeOfWholeFrames(std::string_view bytes);
/// The size of the frame that a message was made from.
size_t FrameSizeOf(const rd_kafka_message_t& message, bool may_have_headers);

}  // namespace tailrace
