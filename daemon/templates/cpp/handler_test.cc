// The steps of cases.yaml, for tests that need code.

#include <catch2/catch_test_macros.hpp>
#include <tailrace/testing.h>

TEST_CASE("It adds up many payments") {
  tailrace::testing::Driver driver("pipeline.yaml");
  driver.Send("payments", tailrace::testing::Rows(100, "{user: u1, amount: 2}"));
  CHECK(driver.Take("out").back() == R"({"user":"u1","count":100,"sum":200})");
}
