#pragma once

// The encoding of output that waits in the checkpoint for its destination. A row is `u32 size |
// tuple`. Version 1 is a sequence of rows. Version 2 is a sequence of zstd frames of whole rows,
// in which the top bit of a size marks a tombstone.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/ports/frames.h"
#include "common/ports/rejection.h"

namespace tailrace {

constexpr int kStagedRowsVersion = 2;
constexpr uint32_t kStagedTombstoneBit = 1U << 31;

inline void AppendStagedRow(SinkRow row, ByteBuffer& out) {
  out.AppendRaw(static_cast<uint32_t>(row.Encoded().size()) |
                (row.is_tombstone ? kStagedTombstoneBit : 0));
  out.Append(row.Encoded());
}

inline Status AppendStagedFrame(std::string_view rows, ByteBuffer& out) {
  // Workers compress, so speed counts most. This level leaves out the entropy coding of literals.
  constexpr int kLevel = -1;
  return AppendFrame(rows, kLevel, out);
}

/// Reads the rows of one file, whose checksum has been verified.
class StagedRowReader {
 public:
  using RowVisitor = std::function<Status(SinkRow)>;

  /// Visits the rows that `piece` completes. The pieces may end anywhere.
  Status Read(int version, std::string piece, const RowVisitor& visit) {
    unread_ = unread_.empty() ? std::move(piece) : std::move(unread_) + piece;
    std::string_view rest = unread_;
    if (version == 1) TRY(TakeRows(rest, visit));
    while (version > 1 && !rest.empty() && TRY(TakeFrame(rest, frame_))) {
      std::string_view rows = frame_.View();
      TRY(TakeRows(rows, visit));
    }
    unread_.erase(0, unread_.size() - rest.size());
    return {};
  }

 private:
  static Status TakeRows(std::string_view& rows, const RowVisitor& visit) {
    while (rows.size() >= sizeof(uint32_t)) {
      const auto header = LoadBytes<uint32_t>(rows.begin());
      const size_t size = header & ~kStagedTombstoneBit;
      if (rows.size() - sizeof(uint32_t) < size) break;
      TRY(visit({TupleView(rows.substr(sizeof header, size)), header != size}));
      rows.remove_prefix(sizeof(uint32_t) + size);
    }
    return {};
  }

  std::string unread_;
  ByteBuffer frame_;
};

}  // namespace tailrace
