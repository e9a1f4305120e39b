#pragma once

// Amazon's Signature Version 4, with the credentials of the SDK's usual chain. Thread-safe.

#include <string>

#include "common/base/clock.h"
#include "common/base/result.h"
#include "connectors/web/http_call.h"

namespace tailrace {

/// Adds the headers that sign a call.
Status SignCall(HttpCall& call, const std::string& service, const std::string& region);

struct MskToken {
  std::string text;
  Micros expires_at;
};

/// What Amazon MSK takes as an OAUTHBEARER token.
Result<MskToken> MakeMskToken(const std::string& region);

}  // namespace tailrace
