#include "state/dead_ranges.h"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

namespace tailrace::test {
namespace {

TEST_CASE("A range of tombstones that scans use outlasts the pieces that puts split off") {
  DeadRanges ranges;
  ranges.Add("a", "c");
  for (int put = 100; put < 200; ++put) {
    const std::string subkey = fmt::format("b{}", put);
    ranges.Split(subkey);
    CHECK(ranges.EndOf(subkey) == nullptr);
    for (const auto& [inside, end] : {std::pair("a", "b100"), std::pair("b999", "c")}) {
      const std::string* found = ranges.EndOf(inside);
      REQUIRE((found != nullptr && *found == end));
    }
  }
}

}  // namespace
}  // namespace tailrace::test
