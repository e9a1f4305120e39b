#include "connectors/aws/aws_sdk.h"

#include <mutex>

#include <aws/core/Aws.h>
#include <fmt/format.h>

#include "common/base/redaction.h"

namespace tailrace {

void StartAwsSdk() {
  static std::once_flag started;
  std::call_once(started, [] {
    Aws::SDKOptions options;
    options.httpOptions.installSigPipeHandler = true;
    // Otherwise a request for the key `a//b` asks for `a/b`.
    options.httpOptions.preservePathSeparators = true;
    Aws::InitAPI(options);
    for (const char* name : {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}) {
      if (const char* value = std::getenv(name))
        RegisterSecret(value, fmt::format("${{{}}}", name));
    }
  });
}

}  // namespace tailrace
