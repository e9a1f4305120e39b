#pragma once

// Frames of zstd, of which the large files of a checkpoint consist.

#include <string_view>

#include "common/base/result.h"
#include "common/row/tuple.h"

namespace tailrace {

/// Compresses `content` into one frame at the end of `out`. `level` is zstd's.
Status AppendFrame(std::string_view content, int level, ByteBuffer& out);

/// Removes the first frame from `bytes`, and replaces `content` with what it holds. Returns false
/// if `bytes` end before a frame does. Errors: kCorrupt.
Result<bool> TakeFrame(std::string_view& bytes, ByteBuffer& content);

}  // namespace tailrace
