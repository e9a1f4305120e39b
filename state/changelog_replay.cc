#include "state/changelog_replay.h"

#include <map>

#include "state/expiry_index.h"
#include "state/stored_value.h"
#include "state/timers.h"

namespace tailrace {
namespace {

// For its slot in the table, and for its encoding and sorting on the way to the store.
constexpr size_t kBytesForNetChange = 200;

}  // namespace

Status ChangelogReplay::Add(Changelog changelog, const Stamp& stamp) {
  // Those of version 1 come before all others, and have their index entries.
  if (changelog.version == 1)
    return store_.Apply(std::array<std::string_view, 1>{changelog.body}, stamp);
  ChangelogReader reader(std::move(changelog));
  while (const LoggedChange* change = TRY(reader.Next())) Merge(*change);
  return bytes_ > memory_bytes_ ? Finish(stamp) : Status();
}

void ChangelogReplay::Merge(const LoggedChange& change) {
  if (change.kind == ChangeKind::kDropSpace) {
    const StoredPrefix dropped = StoredPrefix::Split(change.key).first;
    boost::unordered::erase_if(net_, [&](const auto& entry) {
      return StoredPrefix::Split(entry.first).first.space == dropped.space;
    });
    return AppendChange(change.kind, dropped, {}, {}, drops_);
  }
  const auto [entry, is_first] = net_.try_emplace(change.key);
  Net& net = entry->second;
  if (is_first) {
    net = {.base = change.base, .is_new = change.is_new, .is_list_header = change.is_list_header};
    bytes_ += kBytesForNetChange + (2 * change.key.size());
  }
  bytes_ += 2 * (change.value.size() - net.value.size());
  net.is_put = change.kind == ChangeKind::kPut;
  net.value = change.value;
  if (net.is_put || !net.is_new) return;
  bytes_ -= kBytesForNetChange + (2 * change.key.size());
  net_.erase(entry);
}

Status ChangelogReplay::Finish(const Stamp& stamp) {
  ByteBuffer changes = std::move(drops_);
  StoreReader reader(store_);
  std::map<SpaceId, ExpiryIndex> expiries;
  for (const auto& [key, net] : net_) {
    const auto [prefix, subkey] = StoredPrefix::Split(key);
    AppendChange(net.is_put ? ChangeKind::kPut : ChangeKind::kDelete, prefix, subkey, net.value,
                 changes);
    if (!net.is_put || net.is_list_header) continue;
    const StateLayout layout{net.base};
    if (prefix.space == layout.TimerSpace()) {
      Timers::AppendIndexEntry(layout, prefix, subkey, changes);
    } else if (const Micros time = StoredValue::Unpack(net.value).indexed_at; time != kNever) {
      if (!expiries.contains(net.base))
        expiries.emplace(net.base, DueQueue({reader, layout.ExpiryIndexSpace()}, 0));
      expiries.at(net.base).Add({time, prefix, subkey});
    }
  }
  for (auto& entry : expiries) entry.second.WriteBack(changes);
  TRY(reader.Outcome());
  net_ = {};
  bytes_ = 0;
  return store_.Apply(std::array{changes.View()}, stamp);
}

}  // namespace tailrace
