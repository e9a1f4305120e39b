#pragma once

#include <memory>

#include <azure/core/http/transport.hpp>

namespace tailrace {

/// Fails a request after 15 seconds of silence. The SDK's own transport has no such limit, and
/// hangs when the connection of an upload is cut. Thread-safe.
std::shared_ptr<Azure::Core::Http::HttpTransport> MakeAzureTransport();

}  // namespace tailrace
