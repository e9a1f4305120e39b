#pragma once

#include <string_view>

#include "common/base/recent_problems.h"
#include "common/base/result.h"
#include "engine/spec/pipeline_spec.h"

namespace tailrace {

inline std::string_view FirstLineOf(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

inline void WarnOfRetry(const OperatorSpec& op, int64_t attempt, std::string_view failure) {
  log::WarnOfRetry("operator " + op.name,
                   fmt::format("operator {}: attempt {} of {} at a call failed: {}", op.name,
                               attempt, op.retry.attempts, FirstLineOf(failure)));
}

/// Bounds how long retries may go on once a run has been asked to stop.
class StopGrace {
 public:
  /// `time` is on the steady clock. The grace starts with the first call.
  bool AllowsWaitUntil(Micros time) {
    if (ends_ == kNever) ends_ = SteadyNow() + (5 * kSecond);
    return time <= ends_;
  }
  static std::unexpected<Error> RunOut(const OperatorSpec& op, std::string_view cause) {
    return Failed(
        "operator {} was stopped while it waited to make a failed call again: {}. The next run "
        "goes on from the last committed batch",
        op.name, FirstLineOf(cause));
  }

 private:
  Micros ends_ = kNever;
};

}  // namespace tailrace
