#pragma once

#include <map>
#include <string>
#include <utility>

#include "daemon/status/readings.h"

namespace tailrace {

enum class DeadLetterKind : uint8_t { kRejectedRecords, kFailedCalls, kLateRows, kRejectedRows };

/// Of what one part took in over a few seconds, how much it set aside.
struct DeadLetterShare {
  double set_aside;
  double total;
};

/// By kind, and by the name of the source, operator or sink.
using DeadLetterShares = std::map<std::pair<DeadLetterKind, std::string>, DeadLetterShare>;

/// Renews the share of each part that has had input in `last_second`, from `window`. The others
/// keep theirs, so a source that has rejected a whole file does not look well once it is idle.
void UpdateDeadLetterShares(const Window& last_second, const Window& window,
                            DeadLetterShares& shares);

}  // namespace tailrace
