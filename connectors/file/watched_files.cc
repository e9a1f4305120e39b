#include "connectors/file/watched_files.h"

#include <filesystem>
#include <sstream>

#include <glob.h>
#include <sys/stat.h>

#include "common/log.h"
#include "common/utf8.h"
#include "connectors/storage/local_storage.h"

namespace tailrace {
namespace {

constexpr std::string_view kWildcards = "*?[";

// Each has a descriptor and its buffers.
constexpr size_t kMostHeldOpen = 32;

Micros ModifiedAt(const struct stat& status) {
  return ((status.st_mtim.tv_sec * kSecond) + (status.st_mtim.tv_nsec / 1000)) | 1;
}

bool Exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

}  // namespace

void SourceFile::SaveResume() {
  resume = fmt::format("{} {} {} {} {}", lines, finished_at, size, fingerprint, shape);
}

WatchedFiles::WatchedFiles(std::string pattern)
    : pattern_(std::move(pattern)),
      is_glob_(pattern_.find_first_of(kWildcards) != std::string::npos && !Exists(pattern_)) {
  std::error_code ignored;
  const size_t fixed = is_glob_ ? pattern_.find_first_of(kWildcards) : std::string::npos;
  base_ = std::filesystem::is_directory(pattern_, ignored)
              ? pattern_
              : pattern_.substr(0, pattern_.rfind('/', fixed));
}

Status WatchedFiles::CheckExists() const {
  const std::string needed = is_glob_ ? base_ + "/" : pattern_;
  if (Exists(needed)) return {};
  return Invalid("there is no file or folder {}. Create it, or correct `file.path`", needed);
}

void WatchedFiles::Restore(const std::vector<PartitionProgress>& partitions) {
  for (const PartitionProgress& stored : partitions) {
    SourceFile& file = files_[stored.name];
    static_cast<PartitionProgress&>(file) = stored;
    std::istringstream parts(stored.resume);
    parts >> file.lines >> file.finished_at >> file.size >> file.fingerprint >> std::ws;
    std::getline(parts, file.shape);
    if (file.finished_at != 0) file.bytes_read = file.size;
  }
}

Result<std::vector<std::string>> WatchedFiles::ListPaths() const {
  std::vector<std::string> paths;
  if (is_glob_) {
    glob_t matches{};
    const int result = glob(pattern_.c_str(), 0, nullptr, &matches);
    if (result == 0) paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
    globfree(&matches);
  } else if (base_ == pattern_) {
    for (const std::string& name : TRY(LocalStorage().List(base_))) {
      // Writers use such names for unfinished files and for markers like _SUCCESS.
      if (!name.starts_with('.') && !name.starts_with('_'))
        paths.push_back(fmt::format("{}/{}", base_, name));
    }
  } else {
    paths.push_back(pattern_);
  }
  return paths;
}

Result<bool> WatchedFiles::Scan() {
  std::vector<std::pair<std::string, struct stat>> found;
  for (const std::string& path : TRY(ListPaths())) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      if (errno != ENOENT) return FileError("read", path, errno);
    } else if (S_ISREG(status.st_mode)) {
      found.emplace_back(path, status);
    } else if (!std::exchange(warned_of_folders_, true)) {
      log::Warn("{} is no plain file, and is not read. A glob such as {}/*/* reads folders", path,
                base_);
    }
  }
  // All at once, so that no barrier sees some of them and lets event time pass the others.
  const std::scoped_lock lock(mutex_);
  for (const auto& [path, status] : found) {
    const std::string name = AsUtf8(path.substr(base_.size() + 1));
    const auto [entry, is_new] = files_.try_emplace(name);
    SourceFile& file = entry->second;
    if (is_new) file.name = name;
    if (busy_.contains(&file)) continue;
    file.path = path;
    if (file.size == status.st_size &&
        (file.finished_at == ModifiedAt(status) || file.stalled_at == ModifiedAt(status))) {
      continue;
    }
    file.listed_size = status.st_size;
    queued_bytes_ += std::max<int64_t>(file.listed_size - file.bytes_read, 0);
    busy_.insert(&file);
    waiting_.push_back(&file);
  }
  return !waiting_.empty();
}

std::vector<std::string> WatchedFiles::Vanished() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [name, file] : files_) {
    if (file.path.empty() && file.finished_at == 0) names.push_back(name);
  }
  return names;
}

SourceFile* WatchedFiles::Claim() {
  const std::scoped_lock lock(mutex_);
  while (!waiting_.empty()) {
    SourceFile* file = waiting_.front();
    waiting_.pop_front();
    if (!file->IsPaused()) return file;
    set_aside_.push_back(file);
  }
  return nullptr;
}

void WatchedFiles::SetAside(SourceFile& file) {
  const std::scoped_lock lock(mutex_);
  set_aside_.push_back(&file);
  if (file.open->IsSlowToReopen() && held_open_.size() < kMostHeldOpen) held_open_.insert(&file);
  if (!held_open_.contains(&file)) file.open.reset();
}

bool WatchedFiles::HasSetAside() {
  const std::scoped_lock lock(mutex_);
  return !set_aside_.empty();
}

void WatchedFiles::Release(SourceFile& file) {
  const std::scoped_lock lock(mutex_);
  busy_.erase(&file);
  held_open_.erase(&file);
}

Extent WatchedFiles::ReadSoFar() {
  const std::scoped_lock lock(mutex_);
  Extent extent{queued_bytes_, queued_bytes_};
  for (const SourceFile* file : busy_)
    extent.done -= std::max<int64_t>(file->listed_size - file->bytes_read, 0);
  return extent;
}

std::vector<Partition*> WatchedFiles::Partitions() {
  const std::scoped_lock lock(mutex_);
  waiting_.insert(waiting_.begin(), set_aside_.begin(), set_aside_.end());
  set_aside_.clear();
  std::vector<Partition*> partitions;
  partitions.reserve(files_.size());
  for (auto& [name, file] : files_) {
    // What is left of a file that nobody reads is a last line that may still grow.
    const bool has_rest = !file.path.empty() && !busy_.contains(&file) && file.finished_at == 0;
    file.phase = busy_.contains(&file) ? PartitionPhase::kBehind : PartitionPhase::kEnded;
    if (has_rest) file.phase = PartitionPhase::kUnknown;
    partitions.push_back(&file);
  }
  return partitions;
}

}  // namespace tailrace
