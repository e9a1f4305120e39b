#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.h"
#include "common/base/log.h"

namespace tailrace {

enum class ProblemKind : uint8_t {
  kLogged,
  kRetry,   ///< Work that has failed and is tried again.
  kSample,  ///< One of perhaps many rejected records or failed calls.
};

/// A warning or an error, as the status page lists it.
struct Problem {
  ProblemKind kind;
  log::Level level;
  /// Problems of one kind and subject share an entry, which has the last one's message and time.
  std::string subject;
  std::string message;
  Micros time = kNoTime;
  Micros first_time = kNoTime;
  uint64_t count = 1;
  /// For a retry: the work has succeeded since.
  bool is_resolved = false;
};

// All of these are thread-safe.

/// The log calls these two for each warning and error.
void RecordProblem(log::Level level, std::string_view message);
void RecordRetry(std::string_view subject, std::string_view message);

/// For a message that quotes a row, and so must stay out of the log.
void RecordSample(std::string_view message);
void ResolveRetry(std::string_view subject);

/// At most a hundred, oldest first. Room is made at the cost of the kind that has the most, so a
/// flood of one kind leaves the others listed.
std::vector<Problem> RecentProblems();

namespace log {

/// Logs a warning. All attempts at one `subject`, such as "sink orders", are one recent problem.
void WarnOfRetry(std::string_view subject, std::string_view message);

}  // namespace log
}  // namespace tailrace
