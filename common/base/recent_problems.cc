#include "common/base/recent_problems.h"

#include <algorithm>
#include <mutex>

#include "common/base/redaction.h"

namespace tailrace {

namespace {

constexpr size_t kMostProblems = 100;
constexpr size_t kLongestProblem = 4096;

struct ProblemList {
  std::mutex mutex;
  std::vector<Problem> problems;
};

ProblemList& TheProblems() {
  static ProblemList list;
  return list;
}

std::string AsListed(std::string_view text) { return Redact(text).substr(0, kLongestProblem); }

void DropOldestOfCommonestKind(std::vector<Problem>& problems) {
  const ProblemKind commonest = std::ranges::max(
      {ProblemKind::kSample, ProblemKind::kRetry, ProblemKind::kLogged}, {},
      [&](auto kind) { return std::ranges::count(problems, kind, &Problem::kind); });
  problems.erase(std::ranges::find(problems, commonest, &Problem::kind));
}

void AddProblem(ProblemKind kind, log::Level level, std::string_view subject,
                std::string_view message) {
  const Micros now = SystemNow();
  Problem problem{kind, level, AsListed(subject), AsListed(message), now, now};
  auto& [mutex, problems] = TheProblems();
  const std::scoped_lock lock(mutex);
  const auto earlier = std::ranges::find_if(problems, [&](const Problem& other) {
    return other.kind == kind && other.subject == problem.subject;
  });
  if (earlier != problems.end()) {
    problem.count += earlier->count;
    problem.first_time = earlier->first_time;
    problems.erase(earlier);
  }
  problems.push_back(std::move(problem));
  if (problems.size() > kMostProblems) DropOldestOfCommonestKind(problems);
}

}  // namespace

void RecordProblem(log::Level level, std::string_view message) {
  AddProblem(ProblemKind::kLogged, level, message, message);
}

void RecordRetry(std::string_view subject, std::string_view message) {
  AddProblem(ProblemKind::kRetry, log::Level::kWarning, subject, message);
}

void RecordSample(std::string_view message) {
  AddProblem(ProblemKind::kSample, log::Level::kWarning, message, message);
}

void ResolveRetry(std::string_view subject) {
  const std::string listed = AsListed(subject);
  auto& [mutex, problems] = TheProblems();
  const std::scoped_lock lock(mutex);
  for (Problem& problem : problems)
    problem.is_resolved |= problem.kind == ProblemKind::kRetry && problem.subject == listed;
}

std::vector<Problem> RecentProblems() {
  auto& [mutex, problems] = TheProblems();
  const std::scoped_lock lock(mutex);
  return problems;
}

}  // namespace tailrace
