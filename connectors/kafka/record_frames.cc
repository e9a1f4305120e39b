#include "connectors/kafka/record_frames.h"

#include <algorithm>

#include "common/base/waker.h"
#include "connectors/formats/avro_encoder.h"
#include "connectors/kafka/registry_client.h"

namespace tailrace {
namespace {

constexpr size_t kSizeBytes = sizeof(int32_t);
constexpr int kRegistryAttempts = 5;

template <class Write>
void AppendSized(ByteBuffer& frames, Write write) {
  const size_t start = frames.Size();
  frames.Extend(kSizeBytes);
  write();
  const auto size = static_cast<int32_t>(frames.Size() - start - kSizeBytes);
  std::memcpy(frames.Data() + start, &size, kSizeBytes);
}

void AppendPart(std::string_view bytes, ByteBuffer& frames) {
  AppendSized(frames, [&] { frames.Append(bytes); });
}

// Binary values go as they are, and all others as their text.
void AppendPart(TupleView row, size_t field, const Type& type, ByteBuffer& frames) {
  if (row.IsNull(field)) return frames.AppendRaw(int32_t{-1});
  if (type.kind == TypeKind::kBinary) return AppendPart(row.Text(field), frames);
  AppendSized(frames, [&] { AppendPlainValue(row, field, type, frames); });
}

// librdkafka returns header names as C strings, so a name is cut at its first zero byte.
// FrameSizeOf would otherwise get the size wrong.
void AppendHeaderName(std::string_view name, ByteBuffer& frames) {
  AppendPart(name.substr(0, name.find('\0')), frames);
}

size_t LongestNameIn(const Schema& schema) {
  size_t longest = 0;
  for (const Field& field : schema)
    longest = std::max({longest, field.name.size(), LongestNameIn(field.type.children)});
  return longest;
}

}  // namespace

Result<FrameEncoder> FrameEncoder::For(const KafkaOutput& output) {
  FrameEncoder encoder(output);
  const KafkaSinkOptions& options = output.options;
  if (!options.key.empty())
    encoder.key_field_ = TRY(At("kafka.key", FindColumn(output.schema, options.key)));
  for (const auto& [name, column] : options.headers)
    encoder.headers_.emplace_back(name,
                                  TRY(At("kafka.headers", FindColumn(output.schema, column))));
  // A byte of text may be escaped as six, and quoted again in CSV. A value's slot of eight bytes
  // may become its name and a number. The key and each header may repeat any of it.
  constexpr size_t kEscapedBytes = 7;
  encoder.most_growth_ =
      (kEscapedBytes + LongestNameIn(output.schema)) * (2 + options.headers.size());
  for (const auto& header : options.headers) encoder.fixed_bytes_ += header.first.size();
  if (output.format == RecordFormat::kAvro)
    encoder.avro_schema_ = TRY(avro::SchemaTextOf(output.schema));
  if (encoder.registry_.subject.empty()) encoder.registry_.subject = options.topic + "-value";
  return encoder;
}

Status FrameEncoder::Connect() {
  if (avro_schema_.empty() || schema_id_ != 0) return {};
  Result<int32_t> id = FindSchemaId(registry_, avro_schema_);
  for (int attempt = 1; attempt < kRegistryAttempts && FailedWith(id, ErrorKind::kFailed);
       ++attempt) {
    Sleep(250 * kMillisecond * attempt);
    id = FindSchemaId(registry_, avro_schema_);
  }
  schema_id_ = TRY(std::move(id));
  return {};
}

void FrameEncoder::Append(SinkRow row, ByteBuffer& frames) const {
  AppendSized(frames, [&] {
    if (row.is_tombstone && key_field_) {
      frames.AppendRaw(int32_t{-1});
    } else {
      AppendSized(frames, [&] {
        avro_schema_.empty() ? text_.Append(row, frames)
                             : avro::AppendRecord(row, schema_, schema_id_, frames);
      });
    }
    if (key_field_) {
      AppendPart(row, *key_field_, schema_[*key_field_].type, frames);
    } else {
      frames.AppendRaw(int32_t{-1});
    }
    for (const auto& [name, field] : headers_) {
      const Type& type = schema_[field].type;
      if (row.IsNull(field)) continue;
      if (type.kind != TypeKind::kMap) {
        AppendHeaderName(name, frames);
        AppendPart(row, field, type, frames);
        continue;
      }
      const TupleView pairs = row.Nested(field);
      ByteBuffer key;
      for (size_t i = 0; i < pairs.Count(); i += 2) {
        key.Clear();
        AppendPlainValue(pairs, i, type.TypeAt(0), key);
        AppendHeaderName(key.View(), frames);
        AppendPart(pairs, i + 1, type.TypeAt(1), frames);
      }
    }
  });
}

FramePart TakePart(std::string_view& frames) {
  const auto size = LoadBytes<int32_t>(&frames.front());
  frames.remove_prefix(kSizeBytes);
  if (size < 0) return {nullptr, 0};
  const std::string_view part = std::exchange(frames, frames.substr(size)).substr(0, size);
  return {const_cast<char*>(part.data()), part.size()};
}

void AppendFrame(std::string_view key, std::string_view value, ByteBuffer& frames) {
  AppendSized(frames, [&] {
    AppendPart(value, frames);
    AppendPart(key, frames);
  });
}

size_t SizeOfWholeFrames(std::string_view bytes) {
  size_t whole = 0;
  while (bytes.size() - whole >= kSizeBytes) {
    const size_t size = kSizeBytes + LoadBytes<uint32_t>(&bytes[whole]);
    if (size > bytes.size() - whole) break;
    whole += size;
  }
  return whole;
}

size_t FrameSizeOf(const rd_kafka_message_t& message, bool may_have_headers) {
  size_t total = (3 * kSizeBytes) + message.len + message.key_len;
  rd_kafka_headers_t* headers = nullptr;
  if (!may_have_headers || rd_kafka_message_headers(&message, &headers) != 0) return total;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i)
    total += (2 * kSizeBytes) + std::strlen(name) + size;
  return total;
}

}  // namespace tailrace
