#include "state/due_keys.h"

#include <ranges>

#include <boost/sort/pdqsort/pdqsort.hpp>

namespace tailrace {
namespace {

// A buffer of this many keys is sorted within the CPU's second cache.
constexpr size_t kKeysInRun = 4096;

}  // namespace

void DueKeys::Tally(Origin origin, const DueKey& key, int sign) {
  Count& count = counts_[static_cast<size_t>(origin)];
  count.keys += sign;
  // A run gives back its room only now and then.
  count.bytes += sign * ((sizeof key * 3 / 2) + key.key.HeapBytes());
}

void DueKeys::Push(Micros time, std::string_view key) {
  Tally(Origin::kMemory, buffer_.emplace_back(time, key), 1);
  earliest_buffered_ = std::min(earliest_buffered_, time);
  if (buffer_.size() == kKeysInRun) Seal();
}

void DueKeys::AddRun(std::vector<DueKey> keys, Origin origin) {
  for (const DueKey& key : keys) Tally(origin, key, 1);
  Insert({std::move(keys), origin});
}

[[gnu::noinline]] void DueKeys::Seal() {
  if (buffer_.empty()) return;
  // The buffer keeps its room, and the run gets no more than it needs.
  Insert({{std::make_move_iterator(buffer_.begin()), std::make_move_iterator(buffer_.end())},
          Origin::kMemory});
  buffer_.clear();
  earliest_buffered_ = kNever;
}

void DueKeys::Insert(Run run) {
  if (run.keys.empty()) return;
  // Keys tend to come in rising order, which this sort passes quickly.
  boost::sort::pdqsort(run.keys.begin(), run.keys.end());
  std::ranges::reverse(run.keys);
  runs_.push_back(std::move(run));
  std::ranges::push_heap(runs_, kIsLater);
}

DueKeys::Run& DueKeys::FirstRun() {
  if (runs_.empty() || earliest_buffered_ <= runs_[0].Front().time) Seal();
  return runs_[0];
}

[[gnu::flatten]] std::pair<DueKey, DueKeys::Origin> DueKeys::Pop() {
  const std::vector<DueKey>& keys = FirstRun().keys;
  const auto overtakes = [&](size_t child) {
    return child < runs_.size() && runs_[child].Front() < keys[keys.size() - 2];
  };
  const bool stays_first = keys.size() > 1 && !overtakes(1) && !overtakes(2);
  if (!stays_first) std::ranges::pop_heap(runs_, kIsLater);
  Run& run = stays_first ? runs_.front() : runs_.back();
  std::pair popped{std::move(run.keys.back()), run.origin};
  run.keys.pop_back();
  Tally(run.origin, popped.first, -1);
  if (run.keys.size() < run.keys.capacity() / 4) run.keys.shrink_to_fit();
  if (run.keys.empty()) {
    runs_.pop_back();
  } else if (!stays_first) {
    std::ranges::push_heap(runs_, kIsLater);
  }
  return popped;
}

std::span<const DueKey> DueKeys::TakeUpcoming(Micros time, size_t count) {
  Run& run = FirstRun();
  const size_t end = run.keys.size();
  if (run.announced_from < end) return {};
  size_t start = end;
  while (start > 0 && end - start < count && run.keys[start - 1].time <= time) --start;
  run.announced_from = start;
  return std::span(run.keys).subspan(start);
}

void DueKeys::EraseIf(Origin origin, KeyTest is_unwanted) {
  if (CountOf(origin) == 0) return;
  Seal();
  for (Run& run : runs_) {
    if (run.origin != origin) continue;
    std::erase_if(run.keys, [&](const DueKey& key) {
      if (!is_unwanted(key)) return false;
      Tally(origin, key, -1);
      return true;
    });
    run.keys.shrink_to_fit();
  }
  std::erase_if(runs_, [](const Run& run) { return run.keys.empty(); });
  std::ranges::make_heap(runs_, kIsLater);
}

void DueKeys::ChangeOrigin(Origin from, Origin to) {
  if (from == Origin::kMemory) Seal();
  for (Run& run : runs_) {
    if (run.origin == from) run.origin = to;
  }
  const Count moved = std::exchange(counts_.at(static_cast<size_t>(from)), {});
  counts_.at(static_cast<size_t>(to)).keys += moved.keys;
  counts_.at(static_cast<size_t>(to)).bytes += moved.bytes;
}

const DueKey* DueKeys::EarliestOf(Origin origin) const {
  const DueKey* earliest = nullptr;
  for (const Run& run : runs_) {
    if (run.origin == origin && (earliest == nullptr || run.Front() < *earliest))
      earliest = &run.Front();
  }
  return earliest;
}

}  // namespace tailrace
