#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/pipeline_config.h"

namespace tailrace {

struct HttpRequest {
  /// HEAD comes as GET.
  std::string method;
  std::string path;
  /// Decoded. The values of one name keep their order.
  std::multimap<std::string, std::string> query;
  /// These headers, or empty.
  std::string authorization;
  std::string host;
  std::string origin;
  /// Whether the server listens where only this machine can reach it.
  bool is_on_loopback = false;
};

struct HttpReply {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "text/plain; charset=utf-8";
  std::map<std::string, std::string> headers;
  /// If set, the reply is what this returns. It may wait, as it runs on another thread.
  std::function<HttpReply()> later;
  /// If set, the reply is the first that this gives. It is called every few milliseconds and must
  /// not wait, so any number of such requests hold up no other.
  std::function<std::optional<HttpReply>()> poll;
};

/// Answers requests that have no body, on a thread of its own, until destroyed.
class HttpServer {
 public:
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  /// With `wait_for_port`, a port that is in use is no error: serving starts once it is free.
  static Result<std::unique_ptr<HttpServer>> Start(const HttpAddress& address, bool wait_for_port,
                                                   Handler handler);
  virtual ~HttpServer() = default;
};

}  // namespace tailrace
