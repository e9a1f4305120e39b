#include "state/changelog_replay.h"

#include <algorithm>
#include <map>

#include <boost/unordered/unordered_flat_map.hpp>

#include "common/base/hash.h"
#include "common/base/units.h"
#include "state/expiry_index.h"
#include "state/stored_value.h"
#include "state/timers.h"

namespace tailrace {
namespace {

// On their way to the store, net changes take this many times their size: they are encoded with
// their index entries, and sorted.
constexpr size_t kGrowthToStore = 4;
constexpr size_t kLeastBytesToNet = 8 * kMiB;

// A change in a group's buffer is this header, the stored key, and the value.
struct Waiting {
  uint32_t key_size;
  uint32_t value_size;
  SpaceId base;
  bool is_put : 1;
  /// The store does not have the entry.
  bool is_new : 1;
  bool is_list_header : 1;

  size_t Size() const { return sizeof *this + key_size + value_size; }
  std::string_view KeyAt(const char* start) const { return {start + sizeof *this, key_size}; }
  std::string_view ValueAt(const char* start) const { return {KeyAt(start).end(), value_size}; }
};

void ForEachWaiting(const ByteBuffer& group, const auto& visit) {
  const std::string_view bytes = group.View();
  for (const char* start = bytes.begin(); start != bytes.end();) {
    const auto waiting = LoadBytes<Waiting>(start);
    visit(waiting, start);
    start += waiting.Size();
  }
}

struct KeyHash {
  size_t operator()(std::string_view key) const { return Hash(key); }
};

}  // namespace

Status ChangelogReplay::Add(Changelog changelog, const Stamp& stamp) {
  // Those of version 1 come before all others, and have their index entries.
  if (changelog.version == 1)
    return store_.Apply(std::array<std::string_view, 1>{changelog.body}, stamp);
  ChangelogReader reader(std::move(changelog));
  while (const LoggedChange* change = TRY(reader.Next())) {
    const StoredPrefix prefix = StoredPrefix::Split(change->key).first;
    if (change->kind == ChangeKind::kDropSpace) {
      Net(prefix.space);
      AppendChange(change->kind, prefix, {}, {}, drops_);
      continue;
    }
    const Waiting waiting{static_cast<uint32_t>(change->key.size()),
                          static_cast<uint32_t>(change->value.size()),
                          change->base,
                          change->kind == ChangeKind::kPut,
                          change->is_new,
                          change->is_list_header};
    ByteBuffer& group = groups_.at(prefix.group);
    group.AppendRaw(waiting);
    group.Append(change->key);
    group.Append(change->value);
    bytes_ += waiting.Size();
  }
  // A buffer may have twice the room that it uses.
  const size_t room = memory_bytes_ / 2;
  if (bytes_ > std::min(kLeastBytesToNet + (3 * netted_bytes_), room)) Net();
  return netted_bytes_ * kGrowthToStore > memory_bytes_ ? Finish(stamp) : Status();
}

// Keeps only the last change of each entry, and none for one that was set and removed.
void ChangelogReplay::Net(std::optional<SpaceId> dropped) {
  struct Last {
    const char* start;
    bool was_new;
  };
  boost::unordered_flat_map<std::string_view, Last, KeyHash> last_of;
  ByteBuffer netted;
  bytes_ = 0;
  for (ByteBuffer& group : groups_) {
    last_of.clear();
    ForEachWaiting(group, [&](const Waiting& waiting, const char* start) {
      last_of.try_emplace(waiting.KeyAt(start), start, waiting.is_new).first->second.start = start;
    });
    netted.Clear();
    for (const auto& [key, last] : last_of) {
      auto waiting = LoadBytes<Waiting>(last.start);
      waiting.is_new = last.was_new;
      if ((waiting.is_new && !waiting.is_put) || StoredPrefix::Split(key).first.space == dropped)
        continue;
      netted.AppendRaw(waiting);
      netted.Append({waiting.KeyAt(last.start).begin(), waiting.ValueAt(last.start).end()});
    }
    group.Clear();
    group.Append(netted.View());
    bytes_ += group.Size();
  }
  netted_bytes_ = bytes_;
}

Status ChangelogReplay::Finish(const Stamp& stamp) {
  if (bytes_ != netted_bytes_) Net();
  ByteBuffer changes = std::move(drops_);
  StoreReader reader(store_);
  std::map<SpaceId, ExpiryIndex> expiries;
  const auto encode = [&](const Waiting& net, const char* start) {
    const auto [prefix, subkey] = StoredPrefix::Split(net.KeyAt(start));
    const std::string_view value = net.ValueAt(start);
    AppendChange(net.is_put ? ChangeKind::kPut : ChangeKind::kDelete, prefix, subkey, value,
                 changes);
    if (!net.is_put || net.is_list_header) return;
    const StateLayout layout{net.base};
    if (prefix.space == layout.TimerSpace()) {
      Timers::AppendIndexEntry(layout, prefix, subkey, changes);
    } else if (const Micros time = StoredValue::Unpack(value).indexed_at; time != kNever) {
      if (!expiries.contains(net.base))
        expiries.emplace(net.base, DueQueue({reader, layout.ExpiryIndexSpace()}, 0));
      expiries.at(net.base).Add({time, prefix, subkey});
    }
  };
  for (ByteBuffer& group : groups_) ForEachWaiting(std::exchange(group, {}), encode);
  for (auto& entry : expiries) entry.second.WriteBack(changes);
  TRY(reader.Outcome());
  bytes_ = netted_bytes_ = 0;
  return store_.Apply(std::array{changes.View()}, stamp);
}

}  // namespace tailrace
