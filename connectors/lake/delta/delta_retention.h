#pragma once

#include <optional>

#include "connectors/lake/model/table_model.h"

namespace tailrace::lake {

/// The table properties that say how long the log, and files that were removed, must stay.
constexpr const char* kLogRetentionProperty = "delta.logRetentionDuration";
constexpr const char* kFileRetentionProperty = "delta.deletedFileRetentionDuration";

/// The time from which a property such as `interval 30 days` keeps things. It is kNever if the
/// table lacks the property, and kNoTime if its text is not understood.
Micros KeptSince(const TableState& table, const char* property);

/// The tag of each `remove` action that Tailrace writes.
constexpr const char* kOwnRemovalTag = "tailrace.removed";
/// Its value where the file stays, with another deletion vector.
constexpr const char* kVectorRemoval = "vector";

struct Tombstone {
  int64_t time_ms = 0;
  bool is_own = false;
  std::string line;
};

/// Which removals the log must remember now. VACUUM deletes a file that the log does not know, so
/// another engine's removal stays for Delta's default of 7 days at least. One of ours stays as long
/// as its file does.
class TombstoneRetention {
 public:
  TombstoneRetention(const TableState& table, const TableSettings& settings);

  bool Keeps(const Tombstone& tombstone) const {
    return tombstone.time_ms >= (tombstone.is_own ? own_since_ : others_since_) / kMillisecond;
  }

 private:
  Micros own_since_;
  Micros others_since_;
};

}  // namespace tailrace::lake
