#pragma once

#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/result.h"

namespace tailrace {

/// OAuth2's client credentials. Without an id there are none.
struct OAuthClient {
  std::string token_uri;
  std::string client_id;
  std::string client_secret;
  std::string scope;
};

/// A bearer token that is renewed before it expires. Not thread-safe.
class OAuthToken {
 public:
  /// `section` is the pipeline's key for the credentials. Errors: kFailed.
  Result<std::string> Get(const OAuthClient& client, const std::string& ca_file,
                          std::string_view section);
  /// After the server has refused it.
  void Forget() { renew_at_ = kNoTime; }

 private:
  std::string text_;
  Micros renew_at_ = kNoTime;
};

}  // namespace tailrace
