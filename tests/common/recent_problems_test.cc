#include "common/base/recent_problems.h"

#include <algorithm>

#include <catch2/catch_test_macros.hpp>

namespace tailrace {
namespace {

TEST_CASE("A flood of samples and retries leaves an earlier error listed") {
  // The list belongs to the process, so this first pushes out what other tests have left.
  for (int i = 0; i < 100; ++i) RecordProblem(log::Level::kWarning, fmt::format("filler {}", i));
  RecordProblem(log::Level::kError, "the real one");
  for (int i = 0; i < 500; ++i) {
    RecordSample(fmt::format("record {}", i));
    RecordRetry(fmt::format("flooding sink {}", i % 2), fmt::format("attempt {}", i));
  }
  ResolveRetry("flooding sink 0");

  const std::vector<Problem> problems = RecentProblems();
  CHECK(problems.size() == 100);
  CHECK(std::ranges::contains(problems, "the real one", &Problem::message));
  CHECK(std::ranges::contains(problems, "record 499", &Problem::message));
  const auto resolved = std::ranges::find(problems, "flooding sink 0", &Problem::subject);
  REQUIRE(resolved != problems.end());
  CHECK((resolved->message == "attempt 498" && resolved->count == 250 && resolved->is_resolved));
  CHECK_FALSE(problems.back().is_resolved);
}

}  // namespace
}  // namespace tailrace
