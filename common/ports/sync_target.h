#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/clock.h"
#include "common/ports/owner_check.h"

namespace tailrace {

/// A table's metadata in another format, which is kept up to date from the table's own. One thread
/// calls it at a time.
class SyncTarget {
 public:
  virtual ~SyncTarget() = default;
  virtual std::string Name() const = 0;
  /// Safe to repeat.
  virtual Status CatchUp(const OwnerCheck& check_owner) = 0;
  /// How many commits the last CatchUp knew of and could not follow.
  virtual uint64_t Lag() const = 0;
  /// Set if it may catch up only between two commits of the table's sink. It is then the least time
  /// from one change of the target to the next.
  virtual std::optional<Micros> Pace() const { return std::nullopt; }
};

}  // namespace tailrace
