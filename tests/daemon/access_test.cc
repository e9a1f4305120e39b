#include "daemon/status/access.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

namespace tailrace {
namespace {

unsigned StatusOf(const HttpRequest& request, const std::string& token) {
  return CheckAccess(request, token).value_or(Refusal{200}).status;
}

TEST_CASE("Without a token, only a server on loopback answers") {
  const std::string host = GENERATE("127.0.0.1:9464", "localhost", "[::1]:80", "");
  CHECK(StatusOf({.host = host, .is_on_loopback = true}, "") == 200);
  CHECK(StatusOf({.host = host, .is_on_loopback = false}, "") == 403);
  CHECK(StatusOf({.authorization = "Bearer ", .host = host, .is_on_loopback = false}, "") == 403);
}

TEST_CASE("Without a token, other sites' pages get nothing") {
  const std::string host =
      GENERATE("example.com", "localhost.example.com", "127.0.0.1.example.com");
  CHECK(StatusOf({.host = host, .is_on_loopback = true}, "") == 403);
  HttpRequest request{.host = "localhost:1", .origin = "http://" + host, .is_on_loopback = true};
  CHECK(StatusOf(request, "") == 403);
  request.origin = "http://localhost:1";
  CHECK(StatusOf(request, "") == 200);
}

TEST_CASE("A token is needed whole, on any address") {
  const bool is_on_loopback = GENERATE(false, true);
  const auto status = [&](const std::string& header) {
    return StatusOf({.authorization = header, .host = "a.b", .is_on_loopback = is_on_loopback},
                    "open-sesame");
  };
  CHECK(status("Bearer open-sesame") == 200);
  CHECK(status("bearer open-sesame") == 200);
  for (const char* wrong : {"", "Bearer", "Bearer ", "Bearer open", "Bearer open-sesamE",
                            "Bearer open-sesameopen-sesame", "Basic  open-sesame", "open-sesame"})
    CHECK(status(wrong) == 401);
}

}  // namespace
}  // namespace tailrace
