#include "state/timers.h"

#include <algorithm>

#include "common/base/hash.h"
#include "state/key_codec.h"

namespace tailrace {
namespace {

// The items of a key's timer collection:
//   kIndexed | clock              ->  the time of the key's index entry in the store
//   kTag | tag                    ->  clock | time | the time at which it is listed
//   kTimer | clock | time | tag   ->  nothing
constexpr char kIndexed = 'i';
constexpr char kTag = 'n';
constexpr char kTimer = 't';

std::string_view IndexedSubkey(TimerClock clock) {
  static constexpr std::array<char, 4> kBoth = {kIndexed, 0, kIndexed, 1};
  return {&kBoth[2 * static_cast<size_t>(clock)], 2};
}

StoredTimer DecodeTimer(std::string_view subkey) {
  return {static_cast<TimerClock>(subkey[1]), FromOrdered(&subkey[2]),
          std::string(subkey.substr(2 + sizeof(Micros)))};
}

Timers::Summary SummaryOf(TimerClock clock, std::string_view subkey, std::string_view value) {
  const std::optional<StoredTimer> timer = StoredTimer::Of(subkey, value);
  return timer && timer->clock == clock ? Timers::Summary{1, timer->time, timer->time}
                                        : Timers::Summary();
}

}  // namespace

std::optional<StoredTimer> StoredTimer::Of(std::string_view subkey, std::string_view value) {
  if (subkey.starts_with(kTag)) {
    const auto tagged =
        value.empty() ? Timers::Tagged{.time = kNoTime} : Timers::Tagged::Unpack(value);
    return StoredTimer{tagged.clock, tagged.time, std::string(subkey.substr(1))};
  }
  const bool is_untagged = subkey.starts_with(kTimer) && subkey.size() == 2 + sizeof(Micros);
  return is_untagged ? std::optional(DecodeTimer(subkey)) : std::nullopt;
}

Timers::Tagged Timers::Tagged::Unpack(std::string_view value) {
  return {static_cast<TimerClock>(value[0]), LoadBytes<Micros>(&value[1]),
          LoadBytes<Micros>(&value[1 + sizeof(Micros)])};
}

Timers::Timers(const StateLayout& layout, KeyCache& cache, TimerIndex& processing,
               TimerIndex& event)
    : cache_(cache),
      slot_(cache.AddSlot(layout.TimerSpace(), true)),
      clocks_{{{&processing}, {&event}}} {}

std::string_view Timers::TimerSubkey(TimerClock clock, Micros time, std::string_view tag) {
  // It is written in one store, since a load waits for several stores that it spans.
  using Words [[gnu::vector_size(16)]] = uint64_t;
  const uint64_t ordered = ToOrdered(time);
  const Words words = {kTimer | (static_cast<uint64_t>(clock) << 8) | (ordered << 16),
                       ordered >> 48};
  subkey_.Clear();
  std::memcpy(subkey_.Extend(sizeof words), &words, sizeof words);
  subkey_.Truncate(2 + sizeof ordered);
  if (!tag.empty()) subkey_.Append(tag);
  return subkey_.View();
}

std::string_view Timers::TagSubkey(std::string_view tag) {
  subkey_.Clear();
  subkey_.Append(kTag);
  subkey_.Append(tag);
  return subkey_.View();
}

std::optional<Timers::Tagged> Timers::FindTagged(std::string_view tag) {
  return cache_.Get(slot_, TagSubkey(tag)).transform(Tagged::Unpack);
}

[[gnu::flatten]] void Timers::PutTagged(std::string_view tag, const Tagged& timer) {
  char* value = cache_.Put(slot_, TagSubkey(tag), 1 + (2 * sizeof(Micros)));
  value[0] = static_cast<char>(timer.clock);
  std::memcpy(value + 1, &timer.time, sizeof(Micros));
  std::memcpy(value + 1 + sizeof(Micros), &timer.listed_at, sizeof(Micros));
}

void Timers::Set(TimerClock clock, Micros time, std::string_view tag) {
  cache_.LoadIfSmall(slot_);
  time = std::min(time, kNever - 1);
  if (!tag.empty()) {
    const std::optional<Tagged> last = FindTagged(tag);
    if (last && last->clock == clock && last->listed_at <= time) {
      return PutTagged(tag, {clock, time, last->listed_at});
    }
    if (last) Erase(last->clock, last->listed_at, tag);
    PutTagged(tag, {clock, time, time});
  }
  cache_.Put(slot_, TimerSubkey(clock, time, tag), 0);
  PerClock& changed = OnClock(clock);
  changed.earliest_set = std::min(changed.earliest_set, time);
  changed.may_be_empty = false;
  touched_ = true;
}

void Timers::Erase(TimerClock clock, Micros time, std::string_view tag) {
  cache_.Remove(slot_, TimerSubkey(clock, time, tag));
  OnClock(clock).may_be_empty = true;
  touched_ = true;
}

void Timers::Delete(TimerClock clock, Micros time) { Erase(clock, std::min(time, kNever - 1), {}); }

void Timers::DeleteTagged(std::string_view tag) {
  const std::optional<Tagged> last = FindTagged(tag);
  if (!last) return;
  Erase(last->clock, last->listed_at, tag);
  cache_.Remove(slot_, TagSubkey(tag));
}

std::vector<StoredTimer> Timers::List() {
  std::vector<StoredTimer> timers;
  cache_.Scan(slot_, {&kTag, 1}, [&](std::string_view subkey, std::string_view value) {
    if (auto timer = StoredTimer::Of(subkey, value)) timers.push_back(*std::move(timer));
    return true;
  });
  std::ranges::sort(timers);
  return timers;
}

// Returns the first timer at or after `from`, with the time at which it is listed. Seeking to
// `from` skips the tombstones of the timers that have fired.
std::optional<StoredTimer> Timers::First(TimerClock clock, Micros from) {
  std::optional<StoredTimer> first;
  cache_.Scan(slot_, TimerSubkey(clock, from, {}), [&](std::string_view subkey, std::string_view) {
    if (static_cast<TimerClock>(subkey[1]) == clock) first = DecodeTimer(subkey);
    return false;
  });
  return first;
}

Micros Timers::IndexedAt(TimerClock clock) {
  const std::optional<std::string_view> time = cache_.Get(slot_, IndexedSubkey(clock));
  return time ? LoadBytes<Micros>(time->begin()) : kNever;
}

// Replaces the current key's entry in memory. A `time` of kNever only removes it.
void Timers::Requeue(TimerClock clock, Micros time) {
  const auto which = static_cast<size_t>(clock);
  const Micros before = QueuedAt(clock);
  if (before == time) return;
  cache_.SetQueuedAt(slot_, which, time);
  if (time != kNever) OnClock(clock).index->Add(time, cache_.Key());
  if (before == kNever) return;
  OnClock(clock).index->NoteStale([&](const DueKey& due) {
    return cache_.QueuedAt({due.key.View(), Hash(due.key.View())}, slot_, which) != due.time;
  });
}

// Makes sure that the current key has an index entry at or before `time`.
void Timers::Cover(TimerClock clock, Micros time) {
  if (time < QueuedAt(clock) && time < IndexedAt(clock)) Requeue(clock, time);
}

// Removes the current key's entry in the store, which is at `time`.
void Timers::Unindex(TimerClock clock, Micros time) {
  OnClock(clock).index->EraseStored({time, cache_.Group(), cache_.Key()});
  cache_.SetUnlogged(slot_, IndexedSubkey(clock), std::nullopt);
}

// Adds an index entry where the call set an earlier timer, and removes those of a key whose last
// timer is gone. It never moves an entry later.
void Timers::UpdateIndexes() {
  for (const TimerClock clock : {TimerClock::kProcessing, TimerClock::kEvent}) {
    const PerClock& changed = OnClock(clock);
    if (changed.earliest_set != kNever) Cover(clock, changed.earliest_set);
    if (!changed.may_be_empty) continue;
    const Micros indexed_at = IndexedAt(clock);
    const Micros bound = std::min(indexed_at, QueuedAt(clock));
    if (bound == kNever || First(clock, bound)) continue;
    Requeue(clock, kNever);
    if (indexed_at != kNever) Unindex(clock, indexed_at);
  }
  Rollback();
}

void Timers::PrepareWriteBack() {
  for (const TimerClock clock : {TimerClock::kProcessing, TimerClock::kEvent}) {
    const Micros time = QueuedAt(clock);
    if (time == kNever) continue;
    if (const Micros before = IndexedAt(clock); before != kNever) Unindex(clock, before);
    OnClock(clock).index->Store({time, cache_.Group(), cache_.Key()});
    cache_.SetUnlogged(slot_, IndexedSubkey(clock),
                       std::string_view(reinterpret_cast<const char*>(&time), sizeof time));
    cache_.SetQueuedAt(slot_, static_cast<size_t>(clock), kNever);
  }
}

void Timers::AppendIndexEntry(const StateLayout& layout, const StoredPrefix& prefix,
                              std::string_view subkey, ByteBuffer& changes) {
  if (!subkey.starts_with(kTimer)) return;
  const StoredTimer timer = DecodeTimer(subkey);
  IndexEntry{timer.time, prefix.group, prefix.key}.AppendChangeTo(
      ChangeKind::kPut, layout.TimerIndexSpace(timer.clock), changes);
}

void Timers::Rollback() {
  for (PerClock& clock : clocks_) clock = {clock.index};
  touched_ = false;
}

// Removes and returns a timer whose listed time has come. If it is a tagged timer that was since
// moved later, lists it at its real time instead, and returns nothing.
std::optional<StoredTimer> Timers::Take(StoredTimer listed) {
  cache_.Remove(slot_, TimerSubkey(listed.clock, listed.time, listed.tag));
  const std::optional<Tagged> tagged = listed.tag.empty() ? std::nullopt : FindTagged(listed.tag);
  if (tagged && tagged->time > listed.time) {
    PutTagged(listed.tag, {listed.clock, tagged->time, tagged->time});
    cache_.Put(slot_, TimerSubkey(listed.clock, tagged->time, listed.tag), 0);
    return std::nullopt;
  }
  if (tagged) cache_.Remove(slot_, TagSubkey(listed.tag));
  return listed;
}

void Timers::PrefetchUpcoming(TimerClock clock, Micros now) {
  KeyCache::OnePerKey<HashedKey> keys;
  for (const DueKey& due : OnClock(clock).index->TakeUpcoming(now, KeyCache::kMaxPrefetchKeys))
    keys.push_back({due.key.View(), Hash(due.key.View())});
  if (keys.size() > 1) cache_.Prefetch(keys);
}

std::optional<StoredTimer> Timers::TakeNext(TimerClock clock, Micros now, std::string& key) {
  PrefetchUpcoming(clock, now);
  TimerIndex& index = *OnClock(clock).index;
  const auto [due, may_be_stored] = index.Pop();
  key = due.key.View();
  cache_.Enter(key, Hash(key));
  std::optional<StoredTimer> next = First(clock, due.time);
  if (QueuedAt(clock) == due.time) cache_.SetQueuedAt(slot_, static_cast<size_t>(clock), kNever);
  if (IndexedAt(clock) == due.time) {
    Unindex(clock, due.time);
  } else if (may_be_stored) {
    index.EraseStored({due.time, cache_.Group(), key});
  }
  std::optional<StoredTimer> taken;
  if (next && next->time == due.time) {
    taken = Take(*std::move(next));
    next = First(clock, due.time);
  }
  if (next) Cover(clock, next->time);
  cache_.Commit();
  return taken;
}

std::optional<Timers::Summary> Timers::SummarizeCached(TimerClock clock) {
  Summary summary;
  const bool has_all =
      cache_.ScanAllKeys(slot_, [&](std::string_view subkey, std::string_view value) {
        summary.Add(SummaryOf(clock, subkey, value));
        return true;
      });
  return has_all ? std::optional(summary) : std::nullopt;
}

Result<Timers::Summary> Timers::SummarizeStored(const Store& store, const StateLayout& layout,
                                                TimerClock clock) {
  Summary summary;
  StoreCursor cursor = store.SeekSpace(layout.TimerSpace());
  for (; cursor.Valid(); cursor.Next()) {
    summary.Add(SummaryOf(clock, cursor.Subkey(), cursor.Value()));
  }
  TRY(cursor.Outcome());
  return summary;
}

}  // namespace tailrace
