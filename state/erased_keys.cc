#include "state/erased_keys.h"

#include <array>

#include "common/base/units.h"
#include "state/expiry_index.h"
#include "state/stored_index.h"

namespace tailrace {

void ErasedKeys::Add(const StateLayout& layout, const std::string& key) {
  for (const VariableLayout& variable : layout.variables) keys_[variable.space].insert(key);
  keys_[layout.TimerSpace()].insert(key);
  for (const TimerClock clock : {TimerClock::kProcessing, TimerClock::kEvent}) {
    keys_[layout.TimerIndexSpace(clock)].insert(key);
    timer_indexes_.insert(layout.TimerIndexSpace(clock));
  }
  expiry_indexes_.insert(layout.ExpiryIndexSpace());
}

bool ErasedKeys::IsErased(SpaceId space, std::string_view key) {
  const auto keys = keys_.find(space);
  if (keys == keys_.end() || !keys->second.contains(key)) return false;
  met_.emplace(key);
  return true;
}

bool ErasedKeys::AppendRest(const Change& change, ByteBuffer& changes) {
  const auto [prefix, subkey] = StoredPrefix::Split(change.key);
  const bool is_entry = change.kind != ChangeKind::kDropSpace;
  if (is_entry && expiry_indexes_.contains(prefix.space)) {
    // A run has the expiries of several keys. Its time stays, since that may be early.
    const IndexEntry run = IndexEntry::Decode(subkey);
    ByteBuffer rest;
    for (std::string_view unread = run.payload; !unread.empty();) {
      const Expiry expiry = Expiry::Take(unread);
      if (!IsErased(expiry.prefix.space, expiry.prefix.key)) expiry.AppendTo(rest);
    }
    if (!rest.Empty())
      IndexEntry{run.time, run.group, rest.View()}.AppendChangeTo(change.kind, prefix.space,
                                                                  changes);
    return rest.Size() == run.payload.size();
  }
  if (is_entry && IsErased(prefix.space, timer_indexes_.contains(prefix.space)
                                             ? IndexEntry::Decode(subkey).payload
                                             : prefix.key))
    return false;
  AppendChange(change.kind, prefix, subkey, change.value, changes);
  return true;
}

Result<std::optional<std::string>> ErasedKeys::Filter(Changelog changelog) {
  if (changelog.version > 1) {
    return ChangelogReader(std::move(changelog))
        .BodyWithout(std::bind_front(&ErasedKeys::IsErased, this));
  }
  ByteBuffer rest;
  bool is_whole = true;
  for (std::string_view unread = changelog.body; !unread.empty();)
    is_whole &= AppendRest(TakeChange(unread), rest);
  return is_whole ? std::nullopt : std::optional(std::string(rest.View()));
}

Status ErasedKeys::Copy(const Store& from, SpaceId end, Store& to, const Stamp& stamp) {
  constexpr size_t kBytesAtOnce = 16 * kMiB;
  ByteBuffer changes;
  for (SpaceId space = 1; space < end; ++space) {
    StoreCursor cursor = from.SeekSpace(space);
    for (; cursor.Valid(); cursor.Next()) {
      AppendRest({ChangeKind::kPut, cursor.StoredKey(), cursor.Value()}, changes);
      if (changes.Size() < kBytesAtOnce) continue;
      TRY(to.Apply(std::array{changes.View()}, stamp));
      changes.Clear();
    }
    TRY(cursor.Outcome());
  }
  return to.Apply(std::array{changes.View()}, stamp);
}

}  // namespace tailrace
