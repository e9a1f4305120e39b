#pragma once

// Every file of a checkpoint starts with the line `tailrace KIND VERSION CHECKSUM`. The checksum
// covers the words before it and all that follows the line.
//
// A file that was rewritten has the line `tailrace KIND VERSION ORIGINAL CHECKSUM`. It stands in
// for the file whose checksum was ORIGINAL, so the records that name that one need not change.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/ports/storage.h"

namespace tailrace {

struct FileFormat {
  std::string_view kind;
  /// What this release writes, and the newest that it reads.
  int version;
};

/// How one stored file names another.
struct FileRef {
  std::string path;
  uint64_t size = 0;
  std::string checksum;

  bool operator==(const FileRef&) const = default;
};

struct SealedFile {
  std::string body;
  /// For a file that stands in for another, it is the original's.
  std::string checksum;
  int version = 0;
};

/// Creates `root/path` only if it is absent. A request whose reply was lost is looked up and sent
/// again, so kAlreadyExists means that the file holds something else.
Result<FileRef> CreateSealed(Storage& storage, const std::string& root, const std::string& path,
                             FileFormat format, std::span<const std::string_view> body);
Result<FileRef> CreateSealed(Storage& storage, const std::string& root, const std::string& path,
                             FileFormat format, std::string_view body);
/// The same for a body that need not fit in memory. `body` is called several times, and must give
/// the same bytes each time.
using BodyScan = std::function<Status(const Storage::ChunkVisitor&)>;
Result<FileRef> CreateSealed(Storage& storage, const std::string& root, const std::string& path,
                             FileFormat format, const BodyScan& body);

/// Writes `root/ref.path` in one step, whatever is there. The file stands in for the one that `ref`
/// names, if `ref` has a checksum.
Status ReplaceSealed(Storage& storage, const std::string& root, const FileRef& ref,
                     FileFormat format, std::string_view body);

/// Errors: kNotFound; kCorrupt; kInvalid for a file from a newer release.
Result<SealedFile> ReadSealed(Storage& storage, const std::string& path, FileFormat format);
/// Checks a file of any kind and version against its own checksum. Errors: kNotFound; kCorrupt.
Status CheckSealed(Storage& storage, const std::string& path);
/// Reads the body of the file that `ref` names. A file that is missing, or has another checksum
/// than `ref`, is kCorrupt.
Result<std::string> ReadSealed(Storage& storage, const std::string& root, const FileRef& ref,
                               FileFormat format);

/// The same, for a format whose versions must be told apart.
Result<SealedFile> ReadVersioned(Storage& storage, const std::string& root, const FileRef& ref,
                                 FileFormat format);

/// As ReadVersioned, a piece at a time. It reads the file twice, so that `visit` gets only checked
/// bytes.
Status ScanSealed(Storage& storage, const std::string& root, const FileRef& ref, FileFormat format,
                  const std::function<Status(int version, std::string_view piece)>& visit);

/// Reads a file that has no header line, and fails at its end if it is not the one of `ref`.
Status ReadVerified(Storage& storage, const std::string& root, const FileRef& ref,
                    const Storage::ChunkVisitor& visit);

}  // namespace tailrace
