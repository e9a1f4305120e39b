#include "connectors/file/file_pattern.h"

#include <filesystem>
#include <unordered_map>

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/utf8.h"
#include "connectors/storage/file_identity.h"
#include "connectors/storage/local_storage.h"
#include "connectors/storage/object_storage.h"

namespace tailrace {
namespace {

constexpr std::string_view kWildcards = "*?[";

bool Exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// Writers start a name with a dot or an underscore for unfinished files, and for markers like
// _SUCCESS.
bool IsDataFileName(std::string_view name) {
  return !name.starts_with('.') && !name.starts_with('_');
}

// A listing takes time, so a file that is renamed meanwhile may be in it under both names. Unlike a
// link, it is no longer under one of them.
void DropStaleNames(std::vector<FoundFile>& found) {
  std::unordered_map<std::string, int> names;
  for (const FoundFile& file : found) ++names[file.identity];
  std::erase_if(found, [&](const FoundFile& file) {
    struct statx status{};
    return names[file.identity] > 1 &&
           (statx(AT_FDCWD, file.path.c_str(), 0, kStatxFields, &status) != 0 ||
            !MayBeSameFile(IdentityOf(status), file.identity));
  });
}

}  // namespace

FilePattern::FilePattern(std::string pattern)
    : pattern_(std::move(pattern)),
      is_glob_(pattern_.find_first_of(kWildcards) != std::string::npos && !Exists(pattern_)) {
  std::error_code ignored;
  const size_t fixed = is_glob_ ? pattern_.find_first_of(kWildcards) : std::string::npos;
  const bool is_folder =
      IsInObjectStore(pattern_) ? !is_glob_ : std::filesystem::is_directory(pattern_, ignored);
  base_ = is_folder ? pattern_ : pattern_.substr(0, pattern_.rfind('/', fixed));
}

// An object store cannot tell an empty folder from a missing one, so there this only warns.
Status FilePattern::CheckExists() {
  if (is_glob_ && pattern_.contains("**"))
    log::Warn("`**` in {} matches one name, as `*` does. Use a source for each depth", pattern_);
  if (IsInObjectStore(pattern_)) {
    if (TRY(FindObjects()).empty()) log::Warn("there is no file at {} yet", pattern_);
    return {};
  }
  const std::string needed = is_glob_ ? base_ + "/" : pattern_;
  if (Exists(needed)) return {};
  return Invalid("there is no file or folder {}. Create it, or correct `file.path`", needed);
}

std::string FilePattern::NameOf(const std::string& path) const {
  return AsUtf8(path.substr(path == base_ ? path.rfind('/') + 1 : base_.size() + 1));
}

Result<std::vector<std::string>> FilePattern::ListLocalPaths() const {
  std::vector<std::string> paths;
  if (is_glob_) {
    glob_t matches{};
    const int result = glob(pattern_.c_str(), 0, nullptr, &matches);
    if (result == 0) paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
  } else if (base_ == pattern_) {
    for (const std::string& name : TRY(LocalStorage().List(base_))) {
      if (IsDataFileName(name)) paths.push_back(fmt::format("{}/{}", base_, name));
    }
  } else {
    paths.push_back(pattern_);
  }
  return paths;
}

Result<std::vector<FoundFile>> FilePattern::FindObjects() {
  const ObjectClient& store = ClientFor(pattern_);
  const std::string prefix =
      is_glob_ ? pattern_.substr(0, pattern_.find_first_of(kWildcards)) : pattern_ + "/";
  auto [objects, folders] = TRY(store.List(prefix, pattern_.rfind('/') > base_.size()));
  const auto matches = [&](const std::string& path) {
    return is_glob_ ? fnmatch(pattern_.c_str(), path.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0
                    : IsDataFileName(NameOf(path));
  };
  // Where the listing is recursive, a folder shows only as the start of a deeper key.
  const auto depth = std::ranges::count(pattern_, '/');
  for (const ObjectInfo& object : objects) {
    std::string folder = object.path;
    while (is_glob_ && std::ranges::count(folder, '/') > depth) folder.erase(folder.rfind('/'));
    if (folder != object.path && matches(folder)) WarnOfFolder(folder);
  }
  for (const std::string& folder : folders) {
    const std::string path = folder.substr(0, folder.size() - 1);
    if (matches(path)) WarnOfFolder(path);
  }
  std::erase_if(objects, [&](const ObjectInfo& object) { return !matches(object.path); });
  const bool names_key = std::ranges::count(pattern_, '/') > 2;
  if (objects.empty() && !is_glob_ && names_key) {
    const Result<ObjectInfo> single = store.Head(pattern_);
    if (!FailedWith(single, ErrorKind::kNotFound)) objects.push_back(TRY(single));
  }
  std::vector<FoundFile> found;
  found.reserve(objects.size());
  for (const ObjectInfo& object : objects)
    found.push_back({object.path, static_cast<int64_t>(object.size), object.modified_at | 1});
  return found;
}

void FilePattern::WarnOfFolder(const std::string& path) {
  if (warned_of_folders_.exchange(true)) return;
  log::Warn("{} is no plain file, and is not read. A glob such as {}/*/* reads folders", path,
            base_);
}

Result<std::vector<FoundFile>> FilePattern::Find() {
  if (IsInObjectStore(pattern_)) return FindObjects();
  std::vector<FoundFile> found;
  for (const std::string& path : TRY(ListLocalPaths())) {
    struct statx status{};
    if (statx(AT_FDCWD, path.c_str(), 0, kStatxFields, &status) != 0) {
      if (errno != ENOENT) return FileError("read", path, errno);
    } else if (S_ISREG(status.stx_mode)) {
      found.push_back({path, static_cast<int64_t>(status.stx_size), MicrosOf(status.stx_mtime) | 1,
                       IdentityOf(status)});
    } else {
      WarnOfFolder(path);
    }
  }
  DropStaleNames(found);
  return found;
}

}  // namespace tailrace
