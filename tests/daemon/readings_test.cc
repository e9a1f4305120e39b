#include "daemon/status/readings.h"

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

namespace tailrace {
namespace {

TEST_CASE("A quantile counts only what happened in the window, over the series that match") {
  Metrics metrics;
  const Histogram first = metrics.With("kind", "a").GetHistogram("wait", "Waits.", {{"n", "1"}});
  const Histogram second = metrics.With("kind", "a").GetHistogram("wait", "Waits.", {{"n", "2"}});
  first.Add(kHour, 1000);
  Window window{.before = std::make_shared<Reading>(metrics)};
  first.Add(700, 50);
  second.Add(7 * kSecond, 50);
  metrics.With("kind", "b").GetHistogram("wait", "Waits.").Add(kDay, 1000);
  window.now = std::make_shared<Reading>(metrics);

  CHECK(window.Quantile(0.25, "wait_seconds", {{"kind", "a"}}) == Catch::Approx(0.00075));
  CHECK(window.Quantile(0.9, "wait_seconds", {{"kind", "a"}}) == Catch::Approx(9));
  CHECK(window.Quantile(0.9, "wait_seconds") == 3600);
  CHECK_FALSE(window.Quantile(0.9, "wait_seconds", {{"kind", "c"}}));
}

}  // namespace
}  // namespace tailrace
