#pragma once

#include <string_view>

#include <azure/storage/blobs.hpp>

namespace tailrace {

/// The SDK's client for `CONTAINER@HOST`, with the credentials that the `AZURE_*` variables choose.
/// It makes no retries. Thread-safe. Throws std::exception if those variables are wrong.
Azure::Storage::Blobs::BlobContainerClient AzureContainer(std::string_view bucket);

}  // namespace tailrace
