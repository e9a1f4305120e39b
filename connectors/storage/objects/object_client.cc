#include "connectors/storage/objects/object_client.h"

#include <algorithm>
#include <cstdlib>

#include "common/base/redaction.h"

namespace tailrace {

Result<ObjectListing> ObjectClient::List(const std::string& prefix, bool is_recursive,
                                         const std::string& after) const {
  ObjectListing listing = TRY(ListAtLeast(prefix, is_recursive, after));
  const auto is_unasked = [&](const std::string& path) {
    return !path.starts_with(prefix) || path <= after;
  };
  std::erase_if(listing.objects, [&](const ObjectInfo& object) {
    // Consoles make objects whose names end in a slash, to show empty folders.
    return is_unasked(object.path) || object.path.ends_with('/');
  });
  std::erase_if(listing.folders, is_unasked);
  std::ranges::sort(listing.objects, {}, &ObjectInfo::path);
  return listing;
}

Status ObjectClient::AcceptOwnWrite(Status written, const std::string& path,
                                    const std::string& write_id) const {
  if (!FailedWith(written, ErrorKind::kAlreadyExists) && !FailedWith(written, ErrorKind::kNotFound))
    return written;
  const Result<ObjectInfo> found = Head(path);
  if (!found) return Fail(ErrorKind::kOutcomeUnknown, "{}", found.error().message);
  return found->write_id == write_id ? Status()
                                     : Fail(ErrorKind::kAlreadyExists, "{} exists already", path);
}

std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* set = std::getenv(name);
    std::string value = set == nullptr ? "" : set;
    // A value that comes from a file often has that file's last line end.
    value.erase(value.find_last_not_of(" \t\r\n") + 1);
    if (!value.empty()) return value;
  }
  return {};
}

std::string SecretIn(const char* variable) {
  std::string value = FirstVariable({variable});
  RegisterSecret(value, fmt::format("${{{}}}", variable));
  return value;
}

}  // namespace tailrace
