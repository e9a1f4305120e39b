#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "state/store.h"

namespace tailrace {

/// Reads a store during a handler's call. A handler must not be able to catch a store's error and
/// carry on, so reads return none: a failed read looks like an absent entry. Outcome keeps the
/// first error, and the caller must check it before it uses the call's results. Not thread-safe.
class StoreReader {
 public:
  struct Reads {
    uint64_t gets = 0;
    uint64_t seeks = 0;
  };

  explicit StoreReader(const Store& store) : store_(store) {}

  bool Get(const StoredPrefix& prefix, std::string_view subkey, std::string& value) {
    ++reads_.gets;
    const Result<bool> found = store_.Get(prefix, subkey, value);
    if (!found) KeepFirstError(std::unexpected(found.error()));
    return found.value_or(false);
  }

  void GetMany(std::span<const StoredPrefix> prefixes, Store::ValueVisitor visit) {
    reads_.gets += prefixes.size();
    KeepFirstError(store_.GetMany(prefixes, visit));
  }

  /// Pass the cursor to Finish when done with it. There is only one, since making a cursor costs
  /// more than most seeks do. It may show the store as it was at the last Refresh.
  StoreCursor& Seek(const StoredPrefix& prefix, std::string_view from) {
    ++reads_.seeks;
    if (!cursor_) return cursor_.emplace(store_.Seek(prefix, from));
    cursor_->Seek(prefix, from);
    return *cursor_;
  }
  void Finish(const StoreCursor& cursor) { KeepFirstError(cursor.Outcome()); }
  void Refresh() { cursor_.reset(); }

  bool IsEmpty(SpaceId space) {
    const StoreCursor cursor = store_.SeekSpace(space);
    Finish(cursor);
    return !cursor.Valid();
  }

  const Status& Outcome() const { return outcome_; }
  /// Returns the counts and resets them.
  Reads TakeReads() { return std::exchange(reads_, {}); }

 private:
  void KeepFirstError(Status status) {
    if (outcome_) outcome_ = std::move(status);
  }

  const Store& store_;
  std::optional<StoreCursor> cursor_;
  Status outcome_;
  Reads reads_;
};

}  // namespace tailrace
