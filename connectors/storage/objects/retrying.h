#pragma once

#include <expected>

#include "common/base/outage.h"
#include "common/base/random.h"
#include "common/base/result.h"
#include "common/base/waker.h"

namespace tailrace {

/// Why one attempt at a request has failed.
struct FailedAttempt {
  Error error;
  bool is_retryable = false;
  /// Set for a write that may have happened all the same.
  bool may_have_been_applied = false;
};

template <class T>
using Attempt = std::expected<T, FailedAttempt>;

/// Calls `attempt` until it succeeds, fails for good, or has taken too long. If an attempt may have
/// been applied, and no later one settles that, the error is kOutcomeUnknown. An SDK's own retries
/// must be off, since they hide that.
template <class Function>
auto Retrying(Function attempt) -> Result<typename decltype(attempt())::value_type> {
  // Retries must end well within the 80 seconds that an orderly stop may take.
  constexpr Micros kLongestRetrying = 45 * kSecond;
  constexpr Micros kFirstBackoff = 20 * kMillisecond;
  constexpr Micros kLongestBackoff = 4 * kSecond;
  const Micros deadline = SteadyNow() + kLongestRetrying;
  bool may_have_been_applied = false;
  Outage outage("object store");
  for (Micros backoff = kFirstBackoff;; backoff = std::min(2 * backoff, kLongestBackoff)) {
    auto outcome = attempt();
    if (outcome) return *std::move(outcome);
    Error& error = outcome.error().error;
    may_have_been_applied |= outcome.error().may_have_been_applied;
    if (!outcome.error().is_retryable || SteadyNow() > deadline) {
      if (may_have_been_applied && error.kind == ErrorKind::kFailed)
        error.kind = ErrorKind::kOutcomeUnknown;
      return std::unexpected(std::move(error));
    }
    if (backoff > kSecond && backoff < 2 * kSecond)
      outage.Warn(fmt::format("{}. Still trying", error.message));
    // The pause has jitter, so that throttled writers do not all retry together.
    Sleep((backoff + static_cast<Micros>(RandomBits() % backoff)) / 2);
  }
}

}  // namespace tailrace
