#include "connectors/formats/framed_decoder.h"

#include <algorithm>
#include <bit>
#include <map>

#include "common/base/limits.h"
#include "connectors/formats/avro_bytes.h"
#include "connectors/formats/writer_schema.h"

namespace tailrace {
namespace {

constexpr size_t kIdFrameBytes = 5;
constexpr size_t kGuidFrameBytes = 17;
constexpr size_t kMostSchemasKept = 1000;

std::string GuidText(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (std::ranges::contains(std::array{8U, 13U, 18U, 23U}, text.size())) text += '-';
    text += fmt::format("{:02x}", byte);
  }
  return text;
}

// The path is a count and its numbers, in Avro's encoding. A count of 0 stands for the path [0].
bool TakeMessagePath(std::string_view& bytes, std::vector<int>& path) {
  const int64_t count = avro::TakeLong(bytes).value_or(-1);
  if (count < 0 || count > kDeepestType) return false;
  if (count == 0) path = {0};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = avro::TakeLong(bytes).value_or(-1);
    if (index < 0 || index > INT32_MAX) return false;
    path.push_back(static_cast<int>(index));
  }
  return true;
}

class FramedDecoder : public Decoder {
 public:
  explicit FramedDecoder(const DecodeOptions& options)
      : Decoder(options.columns), options_(options) {}

  using Decoder::FindMembers;

 private:
  using Decoders = std::map<std::string, std::unique_ptr<Decoder>, std::less<>>;

  bool Decode(std::string_view record) override {
    const std::optional<std::string_view> header = SchemaHeader();
    const std::string_view framed = header.value_or(record);
    const bool is_bare = !header && !record.starts_with('\0');
    if (last_ == nullptr || is_bare != last_->first.empty() || !framed.starts_with(last_->first)) {
      if (!ChooseDecoder(is_bare ? "" : framed)) return false;
    }
    return DecodeWith(*last_->second, record.substr(header ? 0 : last_->first.size()));
  }

  std::optional<std::string_view> SchemaHeader() const {
    if (record_->metadata == nullptr) return std::nullopt;
    const std::string_view name = options_.decodes_keys ? "__key_schema_id" : "__value_schema_id";
    std::optional<std::string_view> last;
    for (const RecordHeader& header : record_->metadata->headers) {
      if (header.name == name && header.value && !header.value->empty()) last = header.value;
    }
    return last;
  }

  // Empty if it is cut short. Otherwise it moves `rest` past the name.
  std::optional<SchemaName> TakeName(std::string_view& rest) const {
    SchemaName name;
    if (record_->metadata != nullptr) name.topic = record_->metadata->topic;
    if (rest.empty()) return name;
    const size_t size = rest[0] == 0 ? kIdFrameBytes : kGuidFrameBytes;
    if (static_cast<uint8_t>(rest[0]) > 1 || rest.size() < size) return std::nullopt;
    if (rest[0] == 0) name.id = std::byteswap(LoadBytes<int32_t>(&rest[1]));
    if (rest[0] == 1) name.guid = GuidText(rest.substr(1, size - 1));
    rest.remove_prefix(size);
    if (options_.format == RecordFormat::kProtobuf && !TakeMessagePath(rest, name.message))
      return std::nullopt;
    return name;
  }

  [[gnu::noinline]] bool ChooseDecoder(std::string_view framed) {
    last_ = nullptr;
    std::string_view rest = framed;
    const std::optional<SchemaName> name = TakeName(rest);
    if (!name) return Reject("", "the id of its schema is cut short or unreadable");
    const std::string_view frame = framed.substr(0, framed.size() - rest.size());
    auto known = decoders_.find(frame);
    if (known == decoders_.end()) {
      const std::optional<WriterSchemas::Answer> answer = options_.schemas->Find(*name);
      if (!answer) return Defer();
      Result<std::unique_ptr<Decoder>> decoder =
          answer->and_then([&](const auto& schema) { return MakeDecoderOf(schema, options_); });
      if (!decoder) return Reject("", decoder.error().message);
      if (decoders_.size() == kMostSchemasKept) decoders_.clear();
      known = decoders_.emplace(frame, *std::move(decoder)).first;
    }
    last_ = &*known;
    return true;
  }

  DecodeOptions options_;
  /// By the bytes that name their schema.
  Decoders decoders_;
  Decoders::value_type* last_ = nullptr;
};

}  // namespace

Result<std::unique_ptr<Decoder>> MakeFramedDecoder(const DecodeOptions& options) {
  auto decoder = std::make_unique<FramedDecoder>(options);
  TRY(decoder->FindMembers());
  return decoder;
}

}  // namespace tailrace
