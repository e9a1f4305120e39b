#include "state/change_order.h"

#include <algorithm>
#include <ranges>

#include <boost/sort/pdqsort/pdqsort.hpp>

#include "common/row/short_bytes.h"

namespace tailrace {
namespace {

// Comparing whole keys is slow, because they are scattered in memory and share long prefixes. So
// the sort compares eight bytes at a time, which it copies next to the pointer.
struct SortKey {
  uint64_t word;
  const char* change;
};

std::string_view KeyAt(const SortKey& sorted) { return ChangeAt(sorted.change).key; }

uint64_t WordAt(std::string_view key, size_t offset) {
  if (offset + sizeof(uint64_t) <= key.size())
    return std::byteswap(LoadBytes<uint64_t>(&key[offset]));
  uint64_t word = 0;
  for (size_t at = offset; at < offset + sizeof word; ++at) {
    word = (word << 8) | (at < key.size() ? static_cast<uint8_t>(key[at]) : 0);
  }
  return word;
}

// Sorts keys that are equal before `offset`. Each key's `word` must hold its eight bytes from
// there.
void SortFrom(std::span<SortKey> keys, size_t offset) {
  constexpr size_t kFew = 8;
  constexpr size_t kMaxOffset = 64;
  boost::sort::pdqsort_branchless(keys.begin(), keys.end(),
                                  [](SortKey a, SortKey b) { return a.word < b.word; });
  offset += sizeof(uint64_t);
  while (!keys.empty()) {
    const auto end =
        std::ranges::find_if(keys, [&](SortKey key) { return key.word != keys[0].word; });
    const std::span<SortKey> tied(keys.begin(), end);
    keys = {end, keys.end()};
    if (tied.size() <= kFew || offset == kMaxOffset) {
      std::ranges::sort(tied, BytesLess(), KeyAt);
      continue;
    }
    for (SortKey& key : tied) key.word = WordAt(KeyAt(key), offset);
    SortFrom(tied, offset);
  }
}

}  // namespace

std::vector<Change> SortChanges(std::span<const std::string_view> runs) {
  std::vector<SortKey> keys;
  for (std::string_view run : runs) {
    while (!run.empty()) {
      const char* start = &run.front();
      keys.emplace_back(WordAt(TakeChange(run).key, 0), start);
    }
  }
  SortFrom(keys, 0);
  std::vector<Change> sorted;
  sorted.reserve(keys.size());
  constexpr size_t kLookAhead = 16;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i + kLookAhead < keys.size()) __builtin_prefetch(keys[i + kLookAhead].change);
    const Change change = ChangeAt(keys[i].change);
    if (sorted.empty() || !SameBytes(sorted.back().key, change.key)) {
      sorted.push_back(change);
    } else if (change.kind == ChangeKind::kPut) {
      sorted.back() = change;
    }
  }
  return sorted;
}

}  // namespace tailrace
