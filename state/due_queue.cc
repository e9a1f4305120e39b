#include "state/due_queue.h"

#include <algorithm>
#include <utility>

#include "state/key_codec.h"

namespace tailrace {
namespace {

size_t MemoryOf(std::string_view encoded) { return encoded.size() + 96; }

}  // namespace

DueQueue::DueQueue(StoredIndex stored, size_t head_bytes)
    : stored_(std::move(stored)), capacity_bytes_(head_bytes) {
  if (!stored_.IsEmpty()) horizon_ = "";
}

void DueQueue::Insert(const IndexEntry& entry) {
  std::string encoded = entry.Encode();
  Record(encoded, true);
  if (horizon_ && encoded >= *horizon_) return;
  AddToHead(std::move(encoded));
  TrimHead();
}

void DueQueue::Erase(const IndexEntry& entry) {
  const std::string encoded = entry.Encode();
  Record(encoded, false);
  TakeFromHead(encoded);
  TrimHead();
}

// An insert and an erase of one entry between two write-backs cancel out, and never reach the
// store.
void DueQueue::Record(const std::string& encoded, bool inserted) {
  const auto [change, is_first] = open_.try_emplace(encoded, inserted);
  if (is_first) {
    unstored_bytes_ += MemoryOf(encoded);
  } else if (change->second != inserted) {
    open_.erase(change);
    unstored_bytes_ -= MemoryOf(encoded);
  }
}

void DueQueue::AddToHead(std::string encoded) {
  const size_t bytes = MemoryOf(encoded);
  if (head_.insert(std::move(encoded)).second) head_bytes_ += bytes;
}

void DueQueue::TakeFromHead(std::string_view encoded) {
  const bool is_first = !head_.empty() && *head_.begin() == encoded;
  const auto found = is_first ? head_.begin() : head_.find(encoded);
  if (found == head_.end()) return;
  head_bytes_ -= MemoryOf(encoded);
  head_.erase(found);
}

void DueQueue::LowerHorizon(std::string horizon) {
  while (!head_.empty() && *head_.rbegin() >= horizon) {
    head_bytes_ -= MemoryOf(*head_.rbegin());
    head_.erase(std::prev(head_.end()));
  }
  horizon_ = std::move(horizon);
}

// Drops the head's latest entries until it fits its capacity, and updates `next_time_`.
void DueQueue::TrimHead() {
  while (head_bytes_ > capacity_bytes_ && head_.size() > 1) LowerHorizon(*head_.rbegin());
  next_time_ = head_.empty() ? kNever : FromOrdered(head_.begin()->data());
}

void DueQueue::Refill() {
  while (head_.empty() && horizon_) {
    const std::string from = std::move(*horizon_);
    StoredIndex::Head read = stored_.ReadHead(from, capacity_bytes_);
    horizon_ = std::move(read.horizon);
    for (std::string& entry : read.entries) AddToHead(std::move(entry));

    // The commit thread may be applying the frozen changes right now. Overlaying them is correct
    // either way, because applying a change twice has no further effect.
    Overlay(frozen_, from);
    Overlay(open_, from);
  }
}

void DueQueue::Overlay(const Changes& changes, const std::string& from) {
  for (auto change = changes.lower_bound(from);
       change != changes.end() && (!horizon_ || change->first < *horizon_); ++change) {
    if (change->second) {
      AddToHead(change->first);
    } else {
      TakeFromHead(change->first);
    }
    if (head_bytes_ > capacity_bytes_) TrimHead();
  }
  TrimHead();
}

void DueQueue::WriteBack(ByteBuffer& changes) {
  for (const auto& [encoded, inserted] : open_) {
    AppendChange(inserted ? ChangeKind::kPut : ChangeKind::kDelete,
                 {stored_.space, static_cast<uint8_t>(encoded.back()), {}}, encoded, {}, changes);
  }
  frozen_ = std::exchange(open_, {});
  unstored_bytes_ = 0;
}

}  // namespace tailrace
