#pragma once

#include <expected>
#include <utility>

#include "common/base/outage.h"
#include "common/base/random.h"
#include "common/base/result.h"
#include "common/base/waker.h"
#include "connectors/storage/objects/leases.h"

namespace tailrace {

/// Retries must end well within the 80 seconds that an orderly stop may take.
constexpr Micros kLongestRetrying = 45 * kSecond;
constexpr Micros kQuietRetrying = kSecond;
constexpr Micros kFirstBackoff = 20 * kMillisecond;
constexpr Micros kLongestBackoff = 4 * kSecond;

/// Why one attempt at a request has failed.
struct FailedAttempt {
  Error error;
  bool is_retryable = false;
  /// Set for a write that may have happened all the same.
  bool may_have_been_applied = false;
  /// The store has refused the credentials.
  bool is_denied = false;
};

/// The remedy for a request that was denied although it had a lease.
constexpr std::string_view kLeaseRemedy =
    "Check the rights of the credentials that the catalog hands out for this table";

template <class T>
using Attempt = std::expected<T, FailedAttempt>;

/// Makes one attempt with the path's lease, which may be null. A denied attempt may be repeated,
/// with a new lease if it had one, unless `was_denied` says that this was tried. A denial may also
/// be for a jump of the clock, since the AWS SDK flags only the first of the HEADs in flight then.
template <class Function>
auto AttemptWithLease(const std::string& path, Function& attempt, bool& was_denied)
    -> decltype(attempt(nullptr)) {
  const Result<std::shared_ptr<Lease>> lease = LeaseFor(path);
  if (!lease) return std::unexpected(FailedAttempt{lease.error()});
  auto outcome = attempt(lease->get());
  // A denial that is flagged as retryable keeps its lease, whose client now knows the store's time.
  if (!outcome && outcome.error().is_denied && !outcome.error().is_retryable) {
    if (*lease) (*lease)->NoteDenial();
    outcome.error().is_retryable = !std::exchange(was_denied, true);
  }
  return outcome;
}

/// Calls `attempt(Lease*)` until it succeeds, fails for good, or has taken too long. If an attempt
/// may have been applied, and no later one settles that, the error is kOutcomeUnknown. An SDK's own
/// retries must be off, since they hide that.
template <class Function>
auto Retrying(const std::string& path, Function attempt)
    -> Result<typename decltype(attempt(nullptr))::value_type> {
  const Micros deadline = SteadyNow() + kLongestRetrying;
  Micros warn_at = SteadyNow() + kQuietRetrying;
  bool may_have_been_applied = false;
  bool was_denied = false;
  Outage outage("object store");
  for (Micros backoff = kFirstBackoff;; backoff = std::min(2 * backoff, kLongestBackoff)) {
    auto outcome = AttemptWithLease(path, attempt, was_denied);
    if (outcome) return *std::move(outcome);
    Error& error = outcome.error().error;
    may_have_been_applied |= outcome.error().may_have_been_applied;
    if (!outcome.error().is_retryable || SteadyNow() > deadline) {
      if (may_have_been_applied && error.kind == ErrorKind::kFailed)
        error.kind = ErrorKind::kOutcomeUnknown;
      return std::unexpected(std::move(error));
    }
    if (SteadyNow() >= warn_at) {
      outage.Warn(fmt::format("{}. Still trying", error.message));
      warn_at = kNever;
    }
    // The pause has jitter, so that throttled writers do not all retry together.
    Sleep((backoff + static_cast<Micros>(RandomBits() % backoff)) / 2);
  }
}

}  // namespace tailrace
