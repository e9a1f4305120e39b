#include "connectors/storage/any_storage.h"

#include <filesystem>

namespace tailrace {
namespace {

constexpr const char* kS3Form = "s3://BUCKET/PREFIX";
constexpr const char* kGcsForm = "gs://BUCKET/PREFIX";
constexpr const char* kAzureForm = "abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PREFIX";

// An account has two hosts, for the same files. A host's case does not count.
std::string WithDataLakeHost(std::string location) {
  for (size_t i = location.find('@'); i < location.size() && location[i] != '/'; ++i)
    location[i] = static_cast<char>(std::tolower(static_cast<unsigned char>(location[i])));
  constexpr std::string_view kBlob = ".blob.";
  const size_t at = location.find(kBlob);
  if (at < location.find('/', location.find('@'))) location.replace(at, kBlob.size(), ".dfs.");
  return location;
}

// Null if the location starts with no object store's scheme.
const char* FormFor(std::string_view location) {
  if (location.starts_with("s3:/")) return kS3Form;
  if (location.starts_with("gs:/")) return kGcsForm;
  return location.starts_with("abfss:/") || location.starts_with("abfs:/") ? kAzureForm : nullptr;
}

}  // namespace

std::string PlainLocation(std::string_view location) {
  std::string plain(location);
  for (const auto& [theirs, ours] :
       std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"file:///", "/"},
           {"file:/", "/"},
           {"s3a:/", "s3:/"},
           {"s3n:/", "s3:/"},
           {"abfs://", "abfss://"}}) {
    if (plain.starts_with(theirs)) plain.replace(0, theirs.size(), ours);
  }
  return plain.starts_with("abfss://") ? WithDataLakeHost(std::move(plain)) : plain;
}

Result<std::string> ResolveLocation(std::string_view text, const std::string& base) {
  std::string location = PlainLocation(text);
  if (const char* form = FormFor(location)) {
    if (form == kAzureForm && location.contains('?') && location.contains("sig=")) {
      return Invalid(
          "this path has a signature in it. Remove that, and set AZURE_STORAGE_SAS_TOKEN");
    }
    if (!IsInObjectStore(location)) return Invalid("'{}' lacks a slash. Write {}", text, form);
    location.erase(location.find_last_not_of('/') + 1);
    const std::string_view rest = std::string_view(location).substr(location.find(':') + 1);
    if (rest.empty() || rest.substr(1).contains("//"))
      return Invalid("'{}' has an empty part. Write {}", text, form);
    if (form == kAzureForm && !ObjectPath(location).bucket.contains('@'))
      return Invalid("'{}' names no account. Write {}", text, form);
    return location;
  }
  if (location.contains("://")) {
    return Invalid(
        "'{}' is not a local path, {}, {} or {}. Write it in one of those forms. For another "
        "store, "
        "use its S3 interface, or mount it",
        text, kS3Form, kGcsForm, kAzureForm);
  }
  location = (std::filesystem::path(base) / location).lexically_normal();
  if (location.size() > 1 && location.ends_with('/')) location.pop_back();
  return location;
}

}  // namespace tailrace
