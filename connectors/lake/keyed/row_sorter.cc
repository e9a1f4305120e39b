#include "connectors/lake/keyed/row_sorter.h"

#include <algorithm>
#include <queue>

#include "common/base/units.h"

namespace tailrace::lake {
namespace {

constexpr size_t kRunWriteBytes = 256 * kKiB;
constexpr size_t kLeastRunReadBytes = 4 * kKiB;

}  // namespace

class RowSorter::RunReader {
 public:
  RunReader(const SpillFile& file, uint64_t start, uint64_t end, size_t read_bytes)
      : file_(&file), offset_(start), end_(end), read_bytes_(read_bytes) {}

  /// Moves to the next row, at first to the first. Returns false at the run's end.
  Result<bool> Advance() {
    at_ += header_.size;
    if (at_ == buffer_.size() && offset_ == end_) return false;
    TRY(Fill(sizeof header_));
    header_ = LoadBytes<Header>(&buffer_[at_]);
    at_ += sizeof header_;
    TRY(Fill(header_.size));
    return true;
  }
  RowId Id() const { return header_.Id(); }
  TupleView Row() const { return TupleView({&buffer_[at_], header_.size}); }

 private:
  Status Fill(size_t needed) {
    if (buffer_.size() - at_ >= needed) return {};
    buffer_.erase(0, std::exchange(at_, 0));
    const size_t kept = buffer_.size();
    const size_t count = std::min<uint64_t>(std::max(needed - kept, read_bytes_), end_ - offset_);
    buffer_.resize(kept + count);
    return file_->ReadAt(std::exchange(offset_, offset_ + count), {&buffer_[kept], count});
  }

  const SpillFile* file_;
  uint64_t offset_;
  uint64_t end_;
  size_t read_bytes_;
  std::string buffer_;
  size_t at_ = 0;
  Header header_{};
};

Status RowSorter::Add(RowId id, TupleView row) {
  held_.push_back(
      {{id.series, id.index, static_cast<uint32_t>(row.Encoded().size())}, rows_.Size()});
  rows_.Append(row.Encoded());
  // Each buffer's capacity may be twice its content.
  return 2 * (rows_.Size() + (held_.size() * sizeof(Held))) < memory_bytes_ ? Status() : Spill();
}

// Rows come in long ascending stretches, which suit a merge sort.
Status RowSorter::Drain(const Visitor& visit) {
  std::ranges::stable_sort(held_, {}, [](const Held& held) { return held.header.Id(); });
  for (const auto& [header, offset] : held_)
    TRY(visit(header.Id(), TupleView(rows_.View().substr(offset, header.size))));
  held_.clear();
  rows_.Clear();
  return {};
}

Status RowSorter::Spill() {
  ByteBuffer unwritten;
  TRY(Drain([&](RowId id, TupleView row) -> Status {
    unwritten.AppendRaw(Header{id.series, id.index, static_cast<uint32_t>(row.Encoded().size())});
    unwritten.Append(row.Encoded());
    if (unwritten.Size() < kRunWriteBytes) return {};
    TRY(spilled_.Append(unwritten.View()));
    unwritten.Clear();
    return {};
  }));
  TRY(spilled_.Append(unwritten.View()));
  run_ends_.push_back(spilled_.Size());
  return {};
}

Status RowSorter::Finish(const Visitor& visit) {
  if (run_ends_.empty()) return Drain(visit);
  TRY(Spill());
  rows_ = {};
  held_ = std::vector<Held>();
  const size_t read_bytes =
      std::clamp(memory_bytes_ / run_ends_.size(), kLeastRunReadBytes, kRunWriteBytes);
  std::vector<RunReader> runs;
  runs.reserve(run_ends_.size());
  const auto is_later = [](const RunReader* a, const RunReader* b) { return a->Id() > b->Id(); };
  std::priority_queue<RunReader*, std::vector<RunReader*>, decltype(is_later)> waiting;
  for (uint64_t start = 0; const uint64_t end : run_ends_) {
    RunReader& run = runs.emplace_back(spilled_, std::exchange(start, end), end, read_bytes);
    if (TRY(run.Advance())) waiting.push(&run);
  }
  while (!waiting.empty()) {
    RunReader& run = *waiting.top();
    waiting.pop();
    bool has_more = true;
    do {
      TRY(visit(run.Id(), run.Row()));
      has_more = TRY(run.Advance());
    } while (has_more && (waiting.empty() || run.Id() < waiting.top()->Id()));
    if (has_more) waiting.push(&run);
  }
  return {};
}

}  // namespace tailrace::lake
