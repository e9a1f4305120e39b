#include "connectors/kafka/record_frames.h"

#include <algorithm>

#include "common/base/utf8.h"

namespace tailrace {
namespace {

constexpr size_t kSizeBytes = sizeof(int32_t);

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

void AppendPart(TupleView row, size_t field, const Type& type, ByteBuffer& frames) {
  if (row.IsNull(field)) return frames.AppendRaw(int32_t{-1});
  AppendSized(frames, [&] { AppendRawValue(row, field, type, frames); });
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

// Kafka's own topics and marker topics start with an underscore, and no row may choose those.
bool IsUsersTopicName(std::string_view name) {
  return !name.empty() && name.size() <= kLongestTopicName && name[0] != '_' && name[0] != '.' &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
         });
}

Result<PartEncoder> MakePart(const KafkaOutput& output, bool is_key) {
  PartEncoder::Options part = is_key ? output.key : output.value;
  part.columns = is_key ? output.options.key : output.options.columns;
  RegistryOptions& registry = part.registry;
  if (registry.subject.empty() && !registry.url.empty()) {
    if (output.options.IsRouted()) {
      return Invalid(
          "its rows go to many topics, so it has no subject by default. Set `{}.{}subject`",
          registry.section, is_key ? "key_" : "");
    }
    registry.subject = output.options.topic + (is_key ? "-key" : "-value");
  }
  Result<PartEncoder> made = PartEncoder::For(output.schema, std::move(part));
  if (!is_key && output.options.columns.empty() && output.value.format != RecordFormat::kRaw)
    return made;
  return At(is_key ? "kafka.key" : "kafka.columns", std::move(made));
}

}  // namespace

Result<FrameEncoder> FrameEncoder::For(const KafkaOutput& output) {
  const KafkaSinkOptions& options = output.options;
  FrameEncoder encoder(output.schema, TRY(MakePart(output, false)));
  if (!options.key.empty()) encoder.key_ = TRY(MakePart(output, true));
  if (options.IsRouted()) {
    encoder.topic_prefix_ = options.topic;
    encoder.topic_field_ = TRY(At("kafka.topic", FindColumn(output.schema, options.topic_column)));
  }
  for (const auto& [name, column] : options.headers)
    encoder.headers_.emplace_back(name,
                                  TRY(At("kafka.headers", FindColumn(output.schema, column))));
  encoder.may_reject_ = options.IsRouted() || encoder.value_.MayReject() ||
                        (encoder.key_ && encoder.key_->MayReject());
  // A byte of text may be escaped as six, and quoted again in CSV. A value's slot of eight bytes
  // may become its name and a number. The key and each header may repeat any of it.
  constexpr size_t kEscapedBytes = 7;
  encoder.most_growth_ =
      (kEscapedBytes + LongestNameIn(output.schema)) * (2 + options.headers.size());
  for (const auto& header : options.headers) encoder.fixed_bytes_ += header.first.size();
  return encoder;
}

Status FrameEncoder::Connect() {
  if (key_) TRY(key_->Connect());
  return value_.Connect();
}

std::optional<Rejection> FrameEncoder::Append(SinkRow row, ByteBuffer& frames) const {
  std::optional<Rejection> rejection;
  const auto append = [&](const PartEncoder* part) {
    if (rejection || part == nullptr || part->IsNull(row)) return frames.AppendRaw(int32_t{-1});
    AppendSized(frames, [&] { rejection = part->Append(row, frames); });
  };
  AppendSized(frames, [&] {
    if (topic_field_) rejection = AppendTopic(row, frames);
    append(row.is_tombstone && key_ ? nullptr : &value_);
    append(key_ ? &*key_ : nullptr);
    AppendHeaders(row, frames);
  });
  return rejection;
}

std::optional<Rejection> FrameEncoder::AppendTopic(TupleView row, ByteBuffer& frames) const {
  const size_t field = topic_field_.value_or(0);
  if (row.IsNull(field)) return Rejection{schema_[field].name, "it names the topic, and is null"};
  const size_t start = frames.Size() + kSizeBytes;
  AppendSized(frames, [&] {
    frames.Append(topic_prefix_);
    AppendPlainValue(row, field, schema_[field].type, frames);
  });
  const std::string_view name = frames.View().substr(start);
  if (IsUsersTopicName(name)) return std::nullopt;
  return Rejection{schema_[field].name, fmt::format("'{}' is no topic's name", Excerpt(name))};
}

void FrameEncoder::AppendHeaders(TupleView row, ByteBuffer& frames) const {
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

size_t FrameEncoder::FrameSizeOf(const rd_kafka_message_t& message) const {
  size_t total = (3 * kSizeBytes) + message.len + message.key_len;
  if (topic_field_) total += kSizeBytes + std::strlen(rd_kafka_topic_name(message.rkt));
  rd_kafka_headers_t* headers = nullptr;
  if (headers_.empty() || rd_kafka_message_headers(&message, &headers) != 0) return total;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i)
    total += (2 * kSizeBytes) + std::strlen(name) + size;
  return total;
}

}  // namespace tailrace
