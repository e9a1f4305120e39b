#include "state/variables.h"

#include <algorithm>

#include "common/base/hash.h"
#include "state/key_codec.h"

namespace tailrace {
namespace {

// A scan that passes many expired items removes them, and does not wait for the sweep. Otherwise
// each scan of a busy key would pass them again. Each removal takes memory until a write-back.
constexpr size_t kLeastExpiredToRemove = 32;
constexpr size_t kMostExpiredToRemove = 8192;

std::string PositionSubkey(int64_t position) {
  const uint64_t ordered = ToOrdered(position);
  return {reinterpret_cast<const char*>(&ordered), sizeof ordered};
}

}  // namespace

Variables::Variables(const StateLayout& layout, KeyCache& cache, ExpiryIndex& expiries,
                     CallClock& clock)
    : cache_(cache), expiries_(expiries), clock_(clock) {
  for (const VariableLayout& variable : layout.variables) {
    variables_.push_back(
        {variable, cache.AddSlot(variable.space, variable.kind != VariableKind::kValue)});
  }
}

[[gnu::flatten]] void Variables::Put(size_t variable, std::string_view subkey,
                                     std::string_view value) {
  Variable& written = variables_[variable];
  const std::optional<std::string_view> before = cache_.Get(written.slot, subkey);
  if (!before) CountRows(written, 1);
  Write(written, subkey, value, before);
}

// For a value whose expiry or schema changes with a write.
[[gnu::noinline]] std::span<char> Variables::RewriteForEdit(size_t variable,
                                                            std::string_view subkey) {
  const std::string tuple(Get(variable, subkey).value_or(""));
  if (tuple.empty()) return {};
  Put(variable, subkey, tuple);
  return cache_.Edit(variables_[variable].slot, subkey).last(tuple.size());
}

void Variables::Append(size_t variable, std::string_view value) {
  Variable& list = variables_[variable];
  ListHeader header = HeaderOf(list);
  if (header.count++ == 0) CountRows(list, 1);
  Write(list, PositionSubkey(header.next++), value, std::nullopt);
  SetHeader(list, header);
}

void Variables::Write(const Variable& variable, std::string_view subkey, std::string_view tuple,
                      std::optional<std::string_view> before) {
  ++activity_.updates;
  StoredValue value{tuple, static_cast<uint16_t>(variable.upgrades.size())};
  if (variable.ttl != 0) value.expiry = clock_.Now() + variable.ttl;
  if (before) value.indexed_at = StoredValue::Unpack(*before).indexed_at;
  // The index entry changes only if it would be too late, or if the value no longer expires.
  if (value.expiry < value.indexed_at || (value.expiry == kNever && value.indexed_at != kNever)) {
    ChangeIndex(false, std::exchange(value.indexed_at, value.expiry), variable, subkey);
    ChangeIndex(true, value.expiry, variable, subkey);
  }
  value.PackInto(cache_.Put(variable.slot, subkey, value.Size(), !before));
}

ListHeader Variables::HeaderOf(const Variable& list) {
  const std::optional<std::string_view> stored = cache_.Get(list.slot, {});
  return stored ? LoadBytes<ListHeader>(&stored->front()) : ListHeader();
}

void Variables::SetHeader(const Variable& list, const ListHeader& header) {
  if (header.count == 0) return cache_.Remove(list.slot, {});
  std::memcpy(cache_.Put(list.slot, {}, sizeof header, header.next == 1), &header, sizeof header);
}

void Variables::Remove(size_t variable, std::string_view subkey) {
  Variable& changed = variables_[variable];
  const std::optional<std::string_view> before = cache_.Get(changed.slot, subkey);
  if (!before) return;
  ChangeIndex(false, StoredValue::Unpack(*before).indexed_at, changed, subkey);
  cache_.Remove(changed.slot, subkey);
  CountRows(changed, -1);
}

void Variables::Clear(size_t variable) {
  Variable& cleared = variables_[variable];
  if (cleared.kind == VariableKind::kValue) return Remove(variable, {});
  std::vector<std::string> subkeys;
  ScanStored(cleared, {}, [&](std::string_view subkey, std::string_view stored) {
    ChangeIndex(false, StoredValue::Unpack(stored).indexed_at, cleared, subkey);
    subkeys.emplace_back(subkey);
    return true;
  });
  if (subkeys.empty()) return;
  for (const std::string& subkey : subkeys) cache_.Remove(cleared.slot, subkey);
  if (cleared.kind == VariableKind::kList) SetHeader(cleared, {});
  CountRows(cleared, cleared.kind == VariableKind::kList ? -1 : -std::ssize(subkeys));
}

size_t Variables::Scan(size_t variable, std::string_view from, KeyCache::ItemVisitor visit) {
  Variable& read = variables_[variable];
  const size_t most = cache_.HasRoom() ? kMostExpiredToRemove : 0;
  std::vector<std::pair<std::string, Micros>> expired;
  ScanStored(read, from, [&](std::string_view subkey, std::string_view stored) {
    const StoredValue value = StoredValue::Unpack(stored);
    if (!HasExpired(value.expiry)) return visit(subkey, value.Current(read, upgraded_));
    if (expired.size() < most) expired.emplace_back(subkey, value.indexed_at);
    return true;
  });
  if (expired.size() < kLeastExpiredToRemove) return 0;
  for (const auto& [subkey, indexed_at] : expired) {
    ChangeIndex(false, indexed_at, read, subkey);
    Expire(read, subkey);
  }
  expired_in_call_ += expired.size();
  return expired.size();
}

// A list is scanned from its first element and only up to its count. That skips the tombstones of
// the elements that were deleted before and after.
void Variables::ScanStored(const Variable& variable, std::string_view from,
                           KeyCache::ItemVisitor visit) {
  if (variable.kind == VariableKind::kMap) return cache_.Scan(variable.slot, from, visit);
  ListHeader header = HeaderOf(variable);
  if (header.count == 0) return;
  cache_.Scan(variable.slot, PositionSubkey(header.first),
              [&](std::string_view subkey, std::string_view stored) {
                return visit(subkey, stored) && --header.count > 0;
              });
}

[[gnu::noinline]] void Variables::CountRows(Variable& variable, int64_t gained) {
  variable.rows_gained += gained;
  counted_.emplace_back(&variable, gained);
  if (gained < 0) activity_.removals -= gained;
}

StateRows Variables::TakeRowsGained() {
  StateRows gained;
  for (Variable& variable : variables_)
    gained[variable.space] = std::exchange(variable.rows_gained, 0);
  return gained;
}

void Variables::Rollback() {
  for (const auto& [variable, gained] : counted_) variable->rows_gained -= gained;
  counted_.clear();
  expired_in_call_ = 0;
  index_changes_.Clear();
}

[[gnu::noinline]] void Variables::ChangeIndex(bool insert, Micros time, const Variable& variable,
                                              std::string_view subkey) {
  if (time == kNever) return;
  index_changes_.AppendRaw(insert);
  Expiry{time, {variable.space, cache_.Group(), cache_.Key()}, subkey}.AppendTo(index_changes_);
}

void Variables::ApplyIndexChanges() {
  activity_.expired += std::exchange(expired_in_call_, 0);
  for (std::string_view changes = index_changes_.View(); !changes.empty();) {
    const bool insert = changes.front() != 0;
    changes.remove_prefix(1);
    if (insert) {
      expiries_.Add(Expiry::Take(changes));
    } else {
      expiries_.Drop(Expiry::Take(changes));
    }
  }
  index_changes_.Clear();
}

void Variables::Expire(Variable& variable, std::string_view subkey) {
  cache_.Remove(variable.slot, subkey);
  if (variable.kind != VariableKind::kList) return CountRows(variable, -1);
  ListHeader header = HeaderOf(variable);
  if (header.first == FromOrdered(&subkey.front())) ++header.first;
  if (--header.count == 0) CountRows(variable, -1);
  SetHeader(variable, header);
}

void Variables::SweepRun(Micros now, Swept& swept) {
  const std::string run = expiries_.TakeRun();
  ++swept.steps;
  for (std::string_view rest = run; !rest.empty();) {
    KeyCache::OnePerKey<Expiry> due;
    KeyCache::OnePerKey<HashedKey> keys;
    while (!rest.empty() && due.size() < KeyCache::kMaxPrefetchKeys) {
      const Expiry expiry = Expiry::Take(rest);
      if (expiry.time > now) {
        expiries_.Add(expiry);
        continue;
      }
      due.push_back(expiry);
      keys.push_back({expiry.prefix.key, Hash(expiry.prefix.key)});
    }
    cache_.Prefetch(keys);
    for (size_t i = 0; i < due.size(); ++i)
      swept.removed += Sweep(due[i], keys[i].hash, now) ? 1 : 0;
    swept.steps += due.size();
  }
}

// Returns whether it removed something.
bool Variables::Sweep(const Expiry& due, uint64_t hash, Micros now) {
  const auto variable = std::ranges::find(variables_, due.prefix.space, &Variable::space);
  // A variable that was dropped from the pipeline leaves its index entries behind.
  if (variable == variables_.end()) return false;

  cache_.Enter(due.prefix.key, hash);
  const std::optional<std::string_view> stored = cache_.Get(variable->slot, due.subkey);
  StoredValue value = stored ? StoredValue::Unpack(*stored) : StoredValue();
  // The index entry is stale if the value was removed, or has been indexed at another time since.
  const bool is_current = value.indexed_at == due.time;
  if (is_current && value.expiry <= now) {
    Expire(*variable, due.subkey);
  } else if (is_current) {
    const std::string tuple(value.tuple);
    value.tuple = tuple;
    value.indexed_at = value.expiry;
    value.PackInto(cache_.Put(variable->slot, due.subkey, value.Size()));
    expiries_.Add({value.expiry, due.prefix, due.subkey});
  }
  Commit();
  cache_.Commit();
  return is_current && value.expiry <= now;
}

}  // namespace tailrace
