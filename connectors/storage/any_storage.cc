#include "connectors/storage/any_storage.h"

#include <filesystem>

namespace tailrace {

std::string PlainLocation(std::string_view location) {
  for (const auto& [theirs, ours] : std::initializer_list<std::pair<std::string_view, std::string>>{
           {"file:///", "/"}, {"file:/", "/"}, {"s3a://", "s3://"}, {"s3n://", "s3://"}}) {
    if (location.starts_with(theirs)) return ours + std::string(location.substr(theirs.size()));
  }
  return std::string(location);
}

Result<std::string> ResolveLocation(std::string_view text, const std::string& base) {
  std::string location = PlainLocation(text);
  if (IsInObjectStore(location)) {
    location.erase(location.find_last_not_of('/') + 1);
    const std::string_view rest = std::string_view(location).substr(std::strlen("s3:"));
    if (rest.empty() || rest.substr(1).contains("//"))
      return Invalid("'{}' has an empty part. Write s3://BUCKET/PREFIX", text);
    return location;
  }
  if (location.contains("://")) {
    return Invalid(
        "'{}' is neither a local path nor s3://BUCKET/PREFIX. Reach that store through its S3 "
        "interface, or mount it",
        text);
  }
  location = (std::filesystem::path(base) / location).lexically_normal();
  if (location.size() > 1 && location.ends_with('/')) location.pop_back();
  return location;
}

}  // namespace tailrace
