#include "connectors/storage/azure/containers.h"

#include <map>
#include <mutex>
#include <stdexcept>

#include <azure/identity/default_azure_credential.hpp>
#include <fmt/format.h>

#include "common/row/text_values.h"
#include "connectors/storage/azure/transport.h"
#include "connectors/storage/objects/object_client.h"

namespace tailrace {
namespace {

using Azure::Storage::Blobs::BlobContainerClient;

std::string EndpointOf(std::string host) {
  if (std::string given = FirstVariable({"AZURE_STORAGE_ENDPOINT"}); !given.empty())
    return given.erase(given.find_last_not_of('/') + 1);
  constexpr std::string_view kDataLake = ".dfs.";
  if (const size_t at = host.find(kDataLake); at != std::string::npos)
    host.replace(at, kDataLake.size(), ".blob.");
  return "https://" + host;
}

BlobContainerClient MakeContainer(std::string_view bucket, const Lease* lease) {
  const std::string container(bucket.substr(0, bucket.find('@')));
  const std::string host(bucket.substr(bucket.find('@') + 1));
  const std::string url = fmt::format("{}/{}", EndpointOf(host), container);
  Azure::Storage::Blobs::BlobClientOptions options;
  options.Retry.MaxRetries = 0;
  options.Transport.Transport = MakeAzureTransport();
  const auto signed_with = [&](const std::string& token) {
    return BlobContainerClient(url + (token.starts_with('?') ? "" : "?") + token, options);
  };

  if (lease != nullptr) return signed_with(lease->Credentials().token);
  if (const std::string key = SecretIn("AZURE_STORAGE_ACCOUNT_KEY"); !key.empty()) {
    if (!ParseBase64(key)) throw std::invalid_argument("AZURE_STORAGE_ACCOUNT_KEY is not Base64");
    const std::string account = host.substr(0, host.find('.'));
    return BlobContainerClient(
        url, std::make_shared<Azure::Storage::StorageSharedKeyCredential>(account, key), options);
  }
  if (const std::string token = SecretIn("AZURE_STORAGE_SAS_TOKEN"); !token.empty())
    return signed_with(token);
  Azure::Core::Credentials::TokenCredentialOptions for_tokens;
  for_tokens.Transport = options.Transport;
  return BlobContainerClient(
      url, std::make_shared<Azure::Identity::DefaultAzureCredential>(for_tokens), options);
}

}  // namespace

BlobContainerClient AzureContainer(std::string_view bucket, Lease* lease) {
  if (lease != nullptr) {
    return *lease->Client(
        [&] { return std::make_shared<BlobContainerClient>(MakeContainer(bucket, lease)); });
  }
  // Never destroyed, since a thread may still use one at exit.
  static auto* const kMade = new std::map<std::string, BlobContainerClient, std::less<>>();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const auto found = kMade->find(bucket);
  return (found != kMade->end() ? found
                                : kMade->emplace(bucket, MakeContainer(bucket, nullptr)).first)
      ->second;
}

}  // namespace tailrace
