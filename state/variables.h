#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "state/call_clock.h"
#include "state/expiry_index.h"
#include "state/key_cache.h"
#include "state/layout.h"
#include "state/stored_value.h"

namespace tailrace {

/// By variable: how many values, whole lists and map entries it has, or has gained.
using StateRows = std::map<SpaceId, int64_t>;

/// Value, list and map state with TTL, for the cache's current key. A variable is named by its
/// index in the layout; a subkey is a map's encoded key, and empty for a value.
///
/// Whatever can expire has one entry in the expiry index, at or before its expiry. A rewrite leaves
/// that entry alone, and the sweep moves it on when it comes too early.
class Variables {
 public:
  struct Activity {
    uint64_t updates = 0;
    uint64_t removals = 0;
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
  void Append(size_t variable, std::string_view value);
  void Remove(size_t variable, std::string_view subkey);
  void Clear(size_t variable);
  /// A list is visited whole, whatever `from` says.
  void Scan(size_t variable, std::string_view from, KeyCache::ItemVisitor visit);

  /// Call one of these before the cache's own.
  void Commit() {
    if (!index_changes_.Empty()) ApplyIndexChanges();
    counted_.clear();
  }
  void Rollback();

  struct Swept {
    size_t steps = 0;
    size_t removed = 0;
  };
  /// Between calls: deals with the first run of the expiry index, which must be due.
  void SweepRun(Micros now, Swept& swept);

  /// These two cover the time since they were last called.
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
  TupleWriter upgraded_;
  /// Held back until the call has succeeded. Each is whether to add, then an expiry.
  ByteBuffer index_changes_;
  /// What the call has added to the row counts.
  std::vector<std::pair<Variable*, int64_t>> counted_;
};

}  // namespace tailrace
