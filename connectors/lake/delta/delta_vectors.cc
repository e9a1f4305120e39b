#include "connectors/lake/delta/delta_vectors.h"

#include <bit>
#include <charconv>
#include <ranges>

#include <boost/algorithm/hex.hpp>

#include "common/base/crash_points.h"
#include "common/base/random.h"
#include "connectors/storage/any_storage.h"
#include "connectors/web/percent_encoding.h"

namespace tailrace::lake {
namespace {

constexpr std::string_view kZ85Digits =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
constexpr size_t kZ85Group = 5;
constexpr size_t kUuidInZ85 = 20;
constexpr char kVectorFileVersion = 1;
// Our UUIDs are these eight digits, eight of the version, and sixteen at random.
constexpr std::string_view kOwnUuidStart = "7a11ace0";
constexpr std::string_view kVectorFilePrefix = "deletion_vector_";

// Five digits stand for four bytes, big-endian.
std::string ToZ85(std::string_view bytes) {
  std::string text;
  for (const auto group : std::views::chunk(bytes, sizeof(uint32_t))) {
    uint32_t number = std::byteswap(LoadBytes<uint32_t>(group.begin()));
    text.resize(text.size() + kZ85Group);
    for (size_t i = 1; i <= kZ85Group; ++i, number /= kZ85Digits.size())
      text[text.size() - i] = kZ85Digits[number % kZ85Digits.size()];
  }
  return text;
}

std::string FromZ85(std::string_view text) {
  ByteBuffer bytes;
  for (const auto group : std::views::chunk(text, kZ85Group)) {
    uint32_t number = 0;
    for (const char digit : group) number = (number * kZ85Digits.size()) + kZ85Digits.find(digit);
    bytes.AppendRaw(std::byteswap(number));
  }
  return std::string(bytes.View());
}

std::string VectorFileName(const std::string& uuid) {
  std::string hex = boost::algorithm::hex_lower(uuid);
  for (const size_t at : {20, 16, 12, 8}) hex.insert(std::min(at, hex.size()), "-");
  return fmt::format("{}{}.bin", kVectorFilePrefix, hex);
}

}  // namespace

std::string VectorPathOf(const Json& descriptor, const std::string& table) {
  const std::string text = descriptor.at("pathOrInlineDv");
  if (descriptor.at("storageType") == "i") return "";
  if (descriptor.at("storageType") == "p") return PercentDecode(PlainLocation(text));
  const size_t folder = text.size() - std::min(text.size(), kUuidInZ85);
  return fmt::format("{}/{}{}{}", table, text.substr(0, folder), folder > 0 ? "/" : "",
                     VectorFileName(FromZ85(text.substr(folder))));
}

std::optional<int64_t> VersionOfOwnVectors(std::string_view name) {
  const std::string start = fmt::format("{}{}-", kVectorFilePrefix, kOwnUuidStart);
  if (!name.starts_with(start) || !name.ends_with(".bin")) return std::nullopt;
  std::string digits(name.substr(start.size(), std::strlen("0000-0000")));
  std::erase(digits, '-');
  int64_t version = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), version, 16);
  return version;
}

Result<DeletedRows> VectorReader::Read(const Json& descriptor) {
  const std::string path = VectorPathOf(descriptor, context_.path);
  const size_t size = descriptor.at("sizeInBytes");
  std::optional<Bitmap> positions;
  if (path.empty()) {
    positions = DecodeVectorData(FromZ85(descriptor.at("pathOrInlineDv").get<std::string>()));
  } else {
    if (!files_.contains(path)) files_[path] = TRY(context_.storage.Read(path));
    const std::string_view bytes = files_[path];
    const size_t offset = std::min(descriptor.at("offset").get<size_t>(), bytes.size());
    positions = DecodeVectorBlob(bytes.substr(offset, size + kVectorFrameBytes));
  }
  if (!positions || positions->cardinality() != descriptor.at("cardinality"))
    return Damaged(path.empty() ? context_.path : path, "a deletion vector cannot be read");
  return DeletedRows(*std::move(positions));
}

VectorWriter::VectorWriter(int64_t version)
    : uuid_(boost::algorithm::unhex(fmt::format("{}{:08x}{:016x}", kOwnUuidStart,
                                                static_cast<uint32_t>(version), RandomBits()))),
      bytes_(1, kVectorFileVersion) {}

Json VectorWriter::Add(const DeletedRows& deleted) {
  const size_t offset = bytes_.size();
  bytes_ += EncodeVectorBlob(deleted);
  return {{"storageType", "u"},
          {"pathOrInlineDv", ToZ85(uuid_)},
          {"offset", offset},
          {"sizeInBytes", bytes_.size() - offset - kVectorFrameBytes},
          {"cardinality", deleted.Count()}};
}

Status VectorWriter::Write(const TableContext& context) const {
  if (bytes_.size() == sizeof kVectorFileVersion) return {};
  TRY(context.storage.Create(context.path + "/" + VectorFileName(uuid_), bytes_));
  CrashPoint("delta-vectors-written");
  return {};
}

}  // namespace tailrace::lake
