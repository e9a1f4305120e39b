#pragma once

#include "daemon/status/http_server.h"

namespace tailrace {

struct Refusal {
  unsigned status;
  std::string reason;
};

/// Decides who may see data or change anything: whoever shows the token; or, where none is set,
/// this machine's own programs, but not the web pages that its browser has open.
std::optional<Refusal> CheckAccess(const HttpRequest& request, const std::string& token);

}  // namespace tailrace
