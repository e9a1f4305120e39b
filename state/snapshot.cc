#include "state/snapshot.h"

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "common/base/crash_points.h"
#include "common/base/hash.h"
#include "common/base/thread.h"
#include "common/base/units.h"

namespace tailrace {
namespace {

std::unexpected<Error> LocalFailure(std::string_view verb, const std::string& path, int error) {
  return Failed("cannot {} {}: {}. Check that disk, or set `state_dir` to another", verb, path,
                std::generic_category().message(error));
}

Status ReadLocal(const Store& store, const StoreFile& file, const Storage::ChunkVisitor& visit) {
  if (!file.content.empty()) return visit(file.content);
  const std::string path = store.Folder() + "/" + file.name;
  std::ifstream stream(path, std::ios::binary);
  std::string chunk;
  for (uint64_t left = file.size; left > 0; left -= chunk.size()) {
    chunk.resize(std::min(left, kMiB));
    if (!stream.read(chunk.data(), std::ssize(chunk))) {
      return stream.eof() ? store.MarkDamaged(file.name + " is too short")
                          : LocalFailure("read", path, errno);
    }
    TRY(visit(chunk));
  }
  return {};
}

// Returns the file's checksum. A store that lives on shares no file with the checkpoint, so that
// damage to the local folder cannot reach it.
Result<std::string> Upload(const Store& store, const StoreFile& file, bool is_last_use,
                           Storage& storage, const std::string& to) {
  const bool is_finished = !file.checksum.empty();
  std::unique_ptr<NewFile> copy;
  if (!is_last_use || !is_finished) copy = TRY(storage.Begin(to));
  Checksum checksum;
  TRY(ReadLocal(store, file, [&](std::string_view chunk) {
    checksum.Add(chunk);
    return copy ? copy->Append(chunk) : Status();
  }));
  if (is_finished && checksum.Hex() != file.checksum)
    return store.MarkDamaged("the checksum of " + file.name + " does not match");
  TRY(copy ? copy->Publish() : storage.LinkOrCopy(store.Folder() + "/" + file.name, to));
  return checksum.Hex();
}

Status Download(const FileRef& ref, Storage& storage, const std::string& root,
                const std::string& path, SharedWorkProgress& bytes) {
  std::ofstream file(path, std::ios::binary);
  TRY(ReadVerified(storage, root, ref, [&](std::string_view chunk) {
    if (bytes.is_cancelled) return Status(Failed("the download was called off"));
    bytes.done += std::ssize(chunk);
    return file.write(chunk.begin(), std::ssize(chunk)) ? Status()
                                                        : LocalFailure("write", path, errno);
  }));
  storage.EvictFromCache(fmt::format("{}/{}", root, ref.path));
  return file.flush() ? Status() : LocalFailure("write", path, errno);
}

}  // namespace

Result<SnapshotFiles> UploadSnapshot(const Store& store, const HeldFiles& held, Storage& storage,
                                     const std::string& root, const std::string& prefix,
                                     const SnapshotFiles& previous) {
  SnapshotFiles files;
  for (const StoreFile& file : held.files) {
    // The checksum must match too, because a store that was restored from an older snapshot reuses
    // file names.
    const auto known = previous.find(file.name);
    if (known != previous.end() && known->second.checksum == file.checksum) {
      files.insert(*known);
      continue;
    }
    const std::string path = prefix + file.name;
    const std::string checksum =
        TRY(Upload(store, file, held.is_last_use, storage, fmt::format("{}/{}", root, path)));
    storage.EvictFromCache(fmt::format("{}/{}", root, path));
    CrashPoint("snapshot-file-written");
    files[file.name] = {path, file.size, checksum};
  }
  return files;
}

Status DownloadSnapshot(const SnapshotFiles& files, Storage& storage, const std::string& root,
                        const std::string& folder, SharedWorkProgress& bytes) {
  constexpr size_t kMaxParallelDownloads = 4;
  const std::vector<std::pair<std::string, FileRef>> all(files.begin(), files.end());
  for (const auto& entry : all) bytes.total += static_cast<int64_t>(entry.second.size);
  std::atomic<size_t> next = 0;
  const auto download_some = [&]() -> Status {
    for (size_t i = next++; i < all.size(); i = next++) {
      TRY(Download(all[i].second, storage, root, std::filesystem::path(folder) / all[i].first,
                   bytes));
    }
    return {};
  };
  std::vector<Future<Status>> downloads(std::min(kMaxParallelDownloads, all.size()));
  for (auto& download : downloads) download = Future<Status>(download_some);
  for (auto& download : downloads) TRY(download.Get());
  return {};
}

}  // namespace tailrace
