#include "state/expiry_index.h"

#include <vector>

#include "common/base/units.h"
#include "common/row/short_bytes.h"

namespace tailrace {
namespace {

constexpr size_t kRunBytes = 2 * kKiB;
// A run covers at most this much time. The sweep has to add back the expiries of a run that are not
// due yet, and a short span keeps those few.
constexpr Micros kRunSpan = kSecond;
constexpr size_t kExpiryHeaderSize = sizeof(Micros) + sizeof(uint32_t);

struct ExpiryUpdate {
  int64_t time_bucket;
  std::string_view encoded;

  Micros Time() const { return LoadBytes<Micros>(encoded.begin()); }
  bool IsAdded() const { return *(encoded.begin() - 1) != 0; }

  /// Sorts by time bucket and then by key. The updates of one expiry end up adjacent, in the order
  /// in which they were made.
  bool operator<(const ExpiryUpdate& other) const {
    if (time_bucket != other.time_bucket) return time_bucket < other.time_bucket;
    const auto keys =
        CompareBytes(encoded.substr(kExpiryHeaderSize), other.encoded.substr(kExpiryHeaderSize));
    if (keys != 0) return keys < 0;
    return std::pair(Time(), encoded.begin()) < std::pair(other.Time(), other.encoded.begin());
  }
};

}  // namespace

void Expiry::AppendTo(ByteBuffer& out) const {
  out.AppendRaw(time);
  out.AppendRaw(static_cast<uint32_t>(prefix.Size() + subkey.size()));
  prefix.AppendTo(out);
  out.Append(subkey);
}

Expiry Expiry::Take(std::string_view& encoded) {
  const auto due = LoadBytes<Micros>(&encoded.front());
  const size_t size = LoadBytes<uint32_t>(&encoded[sizeof due]);
  const auto [stored_prefix, rest] = StoredPrefix::Split(encoded.substr(kExpiryHeaderSize, size));
  encoded.remove_prefix(kExpiryHeaderSize + size);
  return {due, stored_prefix, rest};
}

void ExpiryIndex::Update(bool is_added, const Expiry& expiry) {
  if (!expiry.subkey.empty()) {
    ByteBuffer encoded;
    expiry.AppendTo(encoded);
    const IndexEntry run{expiry.time, expiry.prefix.group, encoded.View()};
    return is_added ? queue_.Insert(run) : queue_.Erase(run);
  }
  ByteBuffer& updates = unsealed_[expiry.prefix.group];
  const size_t size_before = updates.Size();
  updates.AppendRaw(is_added);
  expiry.AppendTo(updates);
  unsealed_bytes_ += updates.Size() - size_before;
  if (is_added) earliest_unsealed_ = std::min(earliest_unsealed_, expiry.time);
}

void ExpiryIndex::SealGroup(uint8_t group, std::string_view updates) {
  std::vector<ExpiryUpdate> sorted;
  while (!updates.empty()) {
    updates.remove_prefix(1);
    const char* start = updates.begin();
    const Micros time = Expiry::Take(updates).time;
    sorted.push_back({FloorDivide(time, kRunSpan), {start, updates.begin()}});
  }
  std::sort(sorted.begin(), sorted.end());  // NOLINT(modernize-use-ranges): it has only `<`

  std::string run;
  Micros earliest = kNever;
  for (size_t i = 0; i < sorted.size(); ++i) {
    const ExpiryUpdate& update = sorted[i];
    const bool ends_bucket =
        i + 1 == sorted.size() || sorted[i + 1].time_bucket != update.time_bucket;
    // Only the last update of an expiry counts, and it enters the run only if it is an add.
    if (update.IsAdded() && (ends_bucket || !SameBytes(sorted[i + 1].encoded, update.encoded))) {
      run += update.encoded;
      earliest = std::min(earliest, update.Time());
    }
    if (run.empty() || (!ends_bucket && run.size() < kRunBytes)) continue;
    queue_.Insert({std::exchange(earliest, kNever), group, run});
    run.clear();
  }
}

void ExpiryIndex::Seal() {
  if (std::exchange(unsealed_bytes_, 0) == 0) return;
  for (uint8_t group = 0; group < kKeyGroups; ++group) {
    SealGroup(group, std::exchange(unsealed_[group], {}).View());
  }
  earliest_unsealed_ = kNever;
}

std::string ExpiryIndex::TakeRun() {
  if (earliest_unsealed_ < queue_.NextTime()) {
    Seal();
    return {};
  }
  std::string run(queue_.Front().payload);
  queue_.Erase(queue_.Front());
  return run;
}

void ExpiryIndex::WriteBack(ByteBuffer& changes) {
  Seal();
  queue_.WriteBack(changes);
}

}  // namespace tailrace
