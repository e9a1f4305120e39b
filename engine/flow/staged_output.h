#pragma once

#include <algorithm>
#include <string>

#include "common/base/spill_file.h"
#include "common/base/units.h"
#include "common/ports/storage.h"
#include "engine/spec/staged_rows.h"

namespace tailrace {

/// One worker's rows of one batch for an exactly-once sink.
///
/// A full buffer ends the batch, but the rows that are already queued before an operator still
/// belong to it, and may each make much output. What exceeds `memory_bytes` goes to a local file.
class StagedOutput {
 public:
  /// `version` is that of the encoding.
  StagedOutput(int version, size_t memory_bytes, const std::string& spill_folder)
      : version_(version), memory_bytes_(memory_bytes), spilled_(spill_folder) {}

  int Version() const { return version_; }

  Status Add(SinkRow row) {
    row.is_tombstone &= version_ > 1;
    AppendStagedRow(row, rows_);
    return rows_.Size() >= kFrameBytes ? Compress() : Status();
  }

  /// Before compression.
  uint64_t Size() const { return compressed_bytes_ + rows_.Size(); }

  /// Leaves this one empty. Only the result may be scanned.
  Result<StagedOutput> Take() {
    if (!rows_.Empty()) TRY(Compress());
    StagedOutput taken = std::exchange(*this, {version_, memory_bytes_, spilled_.Folder()});
    taken.rows_ = {};
    return taken;
  }

  /// The pieces need not end where rows do.
  Status Scan(const Storage::ChunkVisitor& visit) const {
    std::string piece;
    for (uint64_t offset = 0; offset < spilled_.Size(); offset += piece.size()) {
      piece.resize(std::min<uint64_t>(kMiB, spilled_.Size() - offset));
      TRY(spilled_.ReadAt(offset, piece));
      TRY(visit(piece));
    }
    return visit(frames_.View());
  }

 private:
  /// This much is still in the CPU's cache, and holds up the next row only briefly.
  static constexpr size_t kFrameBytes = 128 * kKiB;

  [[gnu::noinline]] Status Compress() {
    if (version_ == 1) {
      frames_.Append(rows_.View());
    } else {
      TRY(AppendStagedFrame(rows_.View(), frames_));
    }
    compressed_bytes_ += rows_.Size();
    rows_.Clear();
    if (frames_.Size() <= memory_bytes_) return {};
    TRY(spilled_.Append(frames_.View()));
    frames_.Clear();
    return {};
  }

  int version_;
  size_t memory_bytes_;
  /// Rows pass through these three from the last to the first.
  SpillFile spilled_;
  ByteBuffer frames_;
  ByteBuffer rows_;
  /// The size that the rows of the first two had.
  uint64_t compressed_bytes_ = 0;
};

}  // namespace tailrace
