#pragma once

// Records on their way to Kafka lie in a run of frames. Checkpoints stage them in this form:
//
//   u32 size of the rest | topic | value | key | (header's name | header's value) ...
//
// Each part is an i32 size, -1 for null, and its bytes. Only a sink whose rows choose their topic
// has the first.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/ports/rejection.h"
#include "connectors/kafka/kafka_client.h"
#include "connectors/kafka/part_encoder.h"

namespace tailrace {

constexpr size_t kLongestTopicName = 249;

struct KafkaOutput {
  KafkaSinkOptions options;
  Schema schema;
  /// Their columns come from `options`, and their subjects follow from the topic by default.
  PartEncoder::Options value;
  PartEncoder::Options key;
};

/// Turns rows into frames. Thread-safe after Connect.
class FrameEncoder {
 public:
  /// Errors: kInvalid.
  static Result<FrameEncoder> For(const KafkaOutput& output);

  /// Gets what it needs from the schema registry.
  Status Connect();
  /// With a key, a tombstone gets a null value. Returns why the row can be no record, and then
  /// leaves a broken frame.
  std::optional<Rejection> Append(SinkRow row, ByteBuffer& frames) const;
  /// A bound on the size of a row's frame, which takes no encoding. Empty if only Append can tell
  /// whether the row fits.
  std::optional<size_t> MostBytesOf(TupleView row) const {
    if (may_reject_) return std::nullopt;
    return fixed_bytes_ + (row.Encoded().size() * most_growth_);
  }
  bool HasKey() const { return key_.has_value(); }
  bool IsKeyNull(TupleView row) const { return !key_ || key_->IsNull(row); }
  /// The size of the frame that a message was made from.
  size_t FrameSizeOf(const rd_kafka_message_t& message) const;

 private:
  FrameEncoder(Schema schema, PartEncoder value)
      : schema_(std::move(schema)), value_(std::move(value)) {}
  std::optional<Rejection> AppendTopic(TupleView row, ByteBuffer& frames) const;
  void AppendHeaders(TupleView row, ByteBuffer& frames) const;

  Schema schema_;
  PartEncoder value_;
  std::optional<PartEncoder> key_;
  std::string topic_prefix_;
  std::optional<size_t> topic_field_;
  std::vector<std::pair<std::string, size_t>> headers_;
  bool may_reject_ = false;
  size_t fixed_bytes_ = 0;
  size_t most_growth_ = 0;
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

}  // namespace tailrace
