#include "common/ports/frames.h"

#include <zstd.h>
#include <zstd_errors.h>

namespace tailrace {

Status AppendFrame(std::string_view content, int level, ByteBuffer& out) {
  const size_t start = out.Size();
  const size_t room = ZSTD_compressBound(content.size());
  const size_t size = ZSTD_compress(out.Extend(room), room, content.data(), content.size(), level);
  const bool has_failed = ZSTD_isError(size) != 0;
  out.Truncate(start + (has_failed ? 0 : size));
  return has_failed ? Failed("cannot compress: {}", ZSTD_getErrorName(size)) : Status();
}

Result<bool> TakeFrame(std::string_view& bytes, ByteBuffer& content) {
  const size_t stored_size = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  if (ZSTD_getErrorCode(stored_size) == ZSTD_error_srcSize_wrong) return false;
  const uint64_t size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  content.Clear();
  if (ZSTD_isError(stored_size) != 0 || size >= ZSTD_CONTENTSIZE_ERROR ||
      ZSTD_decompress(content.Extend(size), size, bytes.data(), stored_size) != size) {
    return Fail(ErrorKind::kCorrupt, "a file of the checkpoint holds what is no zstd frame");
  }
  bytes.remove_prefix(stored_size);
  return true;
}

}  // namespace tailrace
