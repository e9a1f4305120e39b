#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/pipeline_config.h"

namespace tailrace {

/// Answers GET and HEAD on a thread of its own, until destroyed.
class HttpServer {
 public:
  struct Reply {
    unsigned status;
    std::string body;
    std::string_view content_type = "text/plain; charset=utf-8";
  };
  using Handler = std::function<Reply(std::string_view path)>;

  /// With `wait_for_port`, a port that is in use is no error: serving starts once it is free.
  static Result<std::unique_ptr<HttpServer>> Start(const HttpAddress& address, bool wait_for_port,
                                                   Handler handler);
  virtual ~HttpServer() = default;
};

}  // namespace tailrace
