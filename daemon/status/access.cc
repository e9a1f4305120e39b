#include "daemon/status/access.h"

#include <regex>

#include <strings.h>

namespace tailrace {
namespace {

// Its time does not depend on where the two differ.
bool IsSameSecret(std::string_view given, std::string_view secret) {
  unsigned difference = given.size() == secret.size() ? 0 : 1;
  for (size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<uint8_t>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

// A web site can point any other name at this machine, and then read the answers.
bool NamesThisMachine(const std::string& host) {
  static const std::regex kLoopback(R"((localhost|127(\.\d{1,3}){3}|\[::1\])(:\d{1,5})?)");
  return host.empty() || std::regex_match(host, kLoopback);
}

}  // namespace

std::optional<Refusal> CheckAccess(const HttpRequest& request, const std::string& token) {
  constexpr size_t kSchemeSize = std::string_view("Bearer ").size();
  if (!token.empty()) {
    const std::string& given = request.authorization;
    if (strncasecmp(given.c_str(), "Bearer ", kSchemeSize) == 0 &&
        IsSameSecret(given.substr(kSchemeSize), token))
      return std::nullopt;
    if (!given.empty()) {
      return Refusal{401,
                     "that is not the pipeline's `http_token`. Send `Authorization: Bearer TOKEN`"};
    }
    return Refusal{401,
                   "this needs the pipeline's `http_token`. Send `Authorization: Bearer TOKEN`"};
  }
  if (!request.is_on_loopback || !NamesThisMachine(request.host)) {
    return Refusal{403,
                   "without a token, this is served on a loopback address only. Set `http_token` "
                   "in the pipeline, and restart it"};
  }
  if (!request.origin.empty() && request.origin != "http://" + request.host)
    return Refusal{403, "another site's page may not ask this. Open the status page itself"};
  return std::nullopt;
}

}  // namespace tailrace
