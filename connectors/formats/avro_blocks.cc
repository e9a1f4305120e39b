#include "connectors/formats/avro_blocks.h"

#include <map>

#include "common/base/limits.h"
#include "connectors/formats/avro_codecs.h"
#include "connectors/formats/avro_input.h"

namespace tailrace::avro {
namespace {

constexpr std::string_view kContainerMagic = "Obj\x01";
constexpr size_t kSyncBytes = 16;
// Two numbers, of at most ten bytes each.
constexpr size_t kLongestBlockHeader = 20;

}  // namespace

Result<std::string> BlockReader::ReadAt(uint64_t offset, uint64_t most) const {
  std::string bytes(std::min(most, size_ - offset), '\0');
  TRY(file_.ReadAt(offset, bytes));
  return bytes;
}

// The header does not give its size, so ever more of the file is tried.
Result<std::optional<std::string>> BlockReader::ReadHeader() {
  for (size_t tried = 64 * kKiB; tried <= kLargestRecord; tried *= 4) {
    const std::string start = TRY(ReadAt(0, tried));
    if (!kContainerMagic.starts_with(start.substr(0, kContainerMagic.size()))) {
      return Invalid("{} is no Avro container. Correct `format`, or narrow `file.path` with a glob",
                     path_);
    }
    ValueInput input(
        std::string_view(start).substr(std::min(start.size(), kContainerMagic.size())));
    std::map<std::string_view, std::string_view> metadata;
    std::string_view key;
    if (input.TakeItems([&] { return input.TakeString(key) && input.TakeString(metadata[key]); }) &&
        input.Rest().size() >= kSyncBytes) {
      codec_ = metadata["avro.codec"];
      sync_ = input.Rest().substr(0, kSyncBytes);
      offset_ = start.size() - input.Rest().size() + kSyncBytes;
      return std::string(metadata["avro.schema"]);
    }
    if (start.size() == size_) return std::nullopt;
  }
  return Damaged(path_, "its header does not end");
}

Result<std::optional<int64_t>> BlockReader::NextBlock() {
  const std::string header = TRY(ReadAt(offset_, kLongestBlockHeader));
  std::string_view rest = header;
  const std::optional<int64_t> count = TakeLong(rest);
  const std::optional<int64_t> size = TakeLong(rest);
  if ((!count || !size) && header.size() < kLongestBlockHeader) return std::nullopt;
  if (!count || !size || *count < 0 || *count > INT32_MAX || *size < 0 || *size > INT32_MAX)
    return Damaged(path_, "a block's sizes are out of range");
  content_at_ = offset_ + header.size() - rest.size();
  content_size_ = *size;
  if (content_at_ + content_size_ + kSyncBytes > size_) return std::nullopt;
  if (TRY(ReadAt(content_at_ + content_size_, kSyncBytes)) != sync_)
    return Damaged(path_, "a block does not end where it should");
  offset_ = content_at_ + content_size_ + kSyncBytes;
  return count;
}

Result<std::string> BlockReader::Content() const {
  return Decompress(path_, codec_, TRY(ReadAt(content_at_, content_size_)));
}

}  // namespace tailrace::avro
