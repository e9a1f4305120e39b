#include "connectors/web/oauth.h"

#include <algorithm>

#include "common/base/json.h"
#include "common/base/utf8.h"
#include "connectors/web/http_call.h"
#include "connectors/web/percent_encoding.h"

namespace tailrace {

Result<std::string> OAuthToken::Get(const OAuthClient& client, const std::string& ca_file,
                                    std::string_view section) {
  if (SteadyNow() < renew_at_) return text_;
  const std::string& url = client.token_uri;
  std::string form = fmt::format("grant_type=client_credentials&client_id={}&client_secret={}",
                                 UrlEscaped(client.client_id), UrlEscaped(client.client_secret));
  if (!client.scope.empty()) form += "&scope=" + UrlEscaped(client.scope);
  const Result<HttpAnswer> answer = Send({.url = url, .body = form, .ca_file = ca_file});
  if (!answer)
    return Failed("cannot reach {}: {}. Check `{}.token_uri`", url, answer.error().message,
                  section);
  if (answer->status != 200) {
    return Failed(
        "cannot get a token from {}: it answered {}: {}. Check the credentials under `{}`, and "
        "their rights",
        url, answer->status, Excerpt(answer->body), section);
  }
  const Json granted =
      CatchJsonErrors("", [&] { return Result<Json>(ParseJson(answer->body)); }).value_or(Json());
  // The message must not quote a body that may hold a token.
  if (!granted.contains("access_token") || !granted["access_token"].is_string())
    return Failed("{} gave no access token. Check `{}.token_uri`", url, section);
  text_ = granted["access_token"];
  const Json lasts = granted.value("expires_in", Json());
  const double seconds = lasts.is_number() ? std::clamp(lasts.get<double>(), 0.0, 1e6) : 3600;
  renew_at_ = SteadyNow() + static_cast<Micros>(seconds * 0.8 * kSecond);
  return text_;
}

}  // namespace tailrace
