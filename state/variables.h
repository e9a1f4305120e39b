#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "state/call_clock.h"
#include "state/expiry_index.h"
#include "state/key_cache.h"
#include "state/layout.h"
#include "state/stored_value.h"

namespace tailrace {

/// A count of rows for each variable, or a change in that count. A row is a value, a whole list, or
/// a map's entry.
using StateRows = std::map<SpaceId, int64_t>;

/// Value, list and map state with TTL, for the cache's current key. A variable is identified by its
/// index in the layout. A subkey is a map's encoded key, and is empty for a value. Not thread-safe.
///
/// Everything that can expire has an entry in the expiry index, at or before its expiry. A write
/// that renews the TTL leaves that entry alone, which saves two index writes. When the entry comes
/// due too early, the sweep moves it to the real expiry.
class Variables {
 public:
  struct Activity {
    uint64_t updates = 0;
    uint64_t removals = 0;
    /// Those that scans have removed.
    uint64_t expired = 0;
  };

  Variables(const StateLayout& layout, KeyCache& cache, ExpiryIndex& expiries, CallClock& clock);

  std::optional<std::string_view> Get(size_t variable, std::string_view subkey) {
    const Variable& read = variables_[variable];
    const std::optional<std::string_view> stored = cache_.Get(read.slot, subkey);
    if (!stored) return std::nullopt;
    const StoredValue value = StoredValue::Unpack(*stored);
    if (HasExpired(value.expiry)) return std::nullopt;
    return value.Current(read, upgraded_);
  }
  void Put(size_t variable, std::string_view subkey, std::string_view value);
  /// Writes a value anew as it is, and returns its tuple for the caller to change until the next
  /// call. Empty if there is no such value.
  std::span<char> Edit(size_t variable, std::string_view subkey) {
    const Variable& edited = variables_[variable];
    const std::span<char> stored = cache_.Edit(edited.slot, subkey);
    if (stored.empty()) return {};
    const StoredValue value = StoredValue::Unpack({stored.data(), stored.size()});
    if (edited.ttl != 0 || value.expiry != kNever || value.version != edited.upgrades.size())
      return RewriteForEdit(variable, subkey);
    ++activity_.updates;
    return stored.last(value.tuple.size());
  }
  void Append(size_t variable, std::string_view value);
  void Remove(size_t variable, std::string_view subkey);
  void Clear(size_t variable);
  /// Visits a map's entries from the subkey `from` on. For a list it ignores `from`, and visits all
  /// elements. It may remove the first expired items that it passes, and returns how many.
  size_t Scan(size_t variable, std::string_view from, KeyCache::ItemVisitor visit);

  /// End each handler call with one of these, before the cache's own Commit or Rollback.
  void Commit() {
    if (!index_changes_.Empty()) ApplyIndexChanges();
    counted_.clear();
  }
  void Rollback();

  struct Swept {
    size_t steps = 0;
    size_t removed = 0;
  };
  /// Sweeps the first run of the expiry index, which must be due, and adds to `swept`. Call it only
  /// between handler calls.
  void SweepRun(Micros now, Swept& swept);

  /// These two return their counts and reset them.
  Activity TakeActivity() { return std::exchange(activity_, {}); }
  StateRows TakeRowsGained();

 private:
  struct Variable : VariableLayout {
    KeyCache::Slot slot;
    int64_t rows_gained = 0;
  };

  bool HasExpired(Micros expiry) { return expiry != kNever && clock_.Now() >= expiry; }
  void Write(const Variable& variable, std::string_view subkey, std::string_view tuple,
             std::optional<std::string_view> before);
  std::span<char> RewriteForEdit(size_t variable, std::string_view subkey);
  void ScanStored(const Variable& variable, std::string_view from, KeyCache::ItemVisitor visit);
  ListHeader HeaderOf(const Variable& list);
  void SetHeader(const Variable& list, const ListHeader& header);
  void Expire(Variable& variable, std::string_view subkey);
  bool Sweep(const Expiry& due, uint64_t hash, Micros now);
  void CountRows(Variable& variable, int64_t gained);
  void ChangeIndex(bool insert, Micros time, const Variable& variable, std::string_view subkey);
  void ApplyIndexChanges();

  KeyCache& cache_;
  ExpiryIndex& expiries_;
  CallClock& clock_;
  std::vector<Variable> variables_;
  Activity activity_;
  size_t expired_in_call_ = 0;
  TupleWriter upgraded_;
  /// The call's changes to the expiry index. That has no undo log, so they wait here until Commit.
  /// Each is a byte, true to add and false to drop, followed by an expiry.
  ByteBuffer index_changes_;
  /// What the call has added to the row counts, for Rollback to subtract.
  std::vector<std::pair<Variable*, int64_t>> counted_;
};

}  // namespace tailrace
