#include "common/ports/sealed_file.h"

#include <optional>
#include <vector>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/row/text_values.h"

namespace tailrace {
namespace {

constexpr int kCreateAttempts = 5;
// A storage that takes longer has done its own retrying.
constexpr Micros kCreateTimeout = 20 * kSecond;

// Far longer than any first line that a release writes.
constexpr size_t kLongestHeader = 1024;

// The first line, without its end.
struct Header {
  std::string title;
  std::string checksum;
};

// Gives `visit` the body, and fails at its end if the checksum does not match.
Result<Header> ScanChecked(Storage& storage, const std::string& path,
                           const Storage::ChunkVisitor& visit) {
  const auto not_ours = [&] { return Damaged(path, "it does not start like a Tailrace file"); };
  std::string line;
  std::optional<Header> header;
  Checksum checksum;
  TRY(storage.ReadChunks(path, [&](std::string_view chunk) -> Status {
    if (!header) {
      const size_t end = chunk.find('\n');
      line += chunk.substr(0, std::min(end, kLongestHeader));
      if (line.size() >= kLongestHeader) return not_ours();
      if (end == std::string_view::npos) return {};
      if (!line.starts_with("tailrace ")) return not_ours();
      header = {line.substr(0, line.rfind(' ') + 1), line.substr(line.rfind(' ') + 1)};
      checksum.Add(header->title);
      chunk.remove_prefix(end + 1);
    }
    checksum.Add(chunk);
    return visit(chunk);
  }));
  if (!header) return not_ours();
  if (checksum.Hex() != header->checksum) return Damaged(path, "its checksum does not match");
  return *std::move(header);
}

Status IgnoreChunk(std::string_view /*chunk*/) { return {}; }

// The result has no body.
Result<SealedFile> ScanAs(Storage& storage, const std::string& path, FileFormat format,
                          const Storage::ChunkVisitor& visit) {
  Header header = TRY(ScanChecked(storage, path, visit));
  const std::string start = fmt::format("tailrace {} ", format.kind);
  if (!header.title.starts_with(start))
    return Damaged(path, fmt::format("it is no {} file", format.kind));
  std::string version = header.title.substr(start.size(), header.title.size() - start.size() - 1);
  if (const size_t space = version.find(' '); space != std::string::npos) {
    header.checksum = version.substr(space + 1);
    version.resize(space);
  }
  const int64_t number = ParseInteger(version).value_or(INT64_MAX);
  if (number > format.version) {
    return Invalid(
        "{} has format version {}, and this release reads up to {}. Run a newer Tailrace", path,
        version, format.version);
  }
  return SealedFile{.checksum = std::move(header.checksum), .version = static_cast<int>(number)};
}

Result<SealedFile> ScanNamed(Storage& storage, const std::string& root, const FileRef& ref,
                             FileFormat format, const Storage::ChunkVisitor& visit) {
  const std::string path = root + "/" + ref.path;
  Result<SealedFile> file = ScanAs(storage, path, format, visit);
  if (FailedWith(file, ErrorKind::kNotFound)) return Damaged(path, "it is missing");
  if (TRY(file).checksum != ref.checksum)
    return Damaged(path, "it is not the file that was committed");
  return file;
}

Storage::ChunkVisitor AppendTo(std::string& bytes) {
  return [&bytes](std::string_view chunk) {
    bytes += chunk;
    return Status();
  };
}

Status CreateWithHeader(Storage& storage, const std::string& path, std::string_view header,
                        const BodyScan& body) {
  const std::unique_ptr<NewFile> file = TRY(storage.Begin(path));
  TRY(file->Append(header));
  TRY(body([&](std::string_view chunk) { return file->Append(chunk); }));
  return file->Publish();
}

}  // namespace

Result<FileRef> CreateSealed(Storage& storage, const std::string& root, const std::string& path,
                             FileFormat format, const BodyScan& body) {
  const std::string title = fmt::format("tailrace {} {} ", format.kind, format.version);
  FileRef ref{.path = path};
  Checksum checksum;
  checksum.Add(title);
  TRY(body([&](std::string_view chunk) {
    checksum.Add(chunk);
    ref.size += chunk.size();
    return Status();
  }));
  ref.checksum = checksum.Hex();
  const std::string header = title + ref.checksum + '\n';
  ref.size += header.size();

  const std::string location = root + "/" + path;
  const Micros deadline = SteadyNow() + kCreateTimeout;
  for (int attempt = 1;; ++attempt) {
    const Status created = CreateWithHeader(storage, location, header, body);
    if (created) return ref;
    if (FailedWith(created, ErrorKind::kAlreadyExists)) {
      if (TRY(ScanAs(storage, location, format, IgnoreChunk)).checksum == ref.checksum) return ref;
    } else if (FailedWith(created, ErrorKind::kOutcomeUnknown) && attempt < kCreateAttempts &&
               SteadyNow() < deadline) {
      continue;
    }
    return std::unexpected(created.error());
  }
}

Result<FileRef> CreateSealed(Storage& storage, const std::string& root, const std::string& path,
                             FileFormat format, std::span<const std::string_view> body) {
  return CreateSealed(storage, root, path, format,
                      [&](const Storage::ChunkVisitor& visit) -> Status {
                        for (const std::string_view part : body) TRY(visit(part));
                        return {};
                      });
}

Result<FileRef> CreateSealed(Storage& storage, const std::string& root, const std::string& path,
                             FileFormat format, std::string_view body) {
  return CreateSealed(storage, root, path, format, std::span(&body, 1));
}

Status ReplaceSealed(Storage& storage, const std::string& root, const FileRef& ref,
                     FileFormat format, std::string_view body) {
  const std::string title = fmt::format("tailrace {} {} {}{}", format.kind, format.version,
                                        ref.checksum, ref.checksum.empty() ? "" : " ");
  Checksum checksum;
  checksum.Add(title);
  checksum.Add(body);
  return storage.Replace(root + "/" + ref.path,
                         fmt::format("{}{}\n{}", title, checksum.Hex(), body));
}

Result<SealedFile> ReadSealed(Storage& storage, const std::string& path, FileFormat format) {
  std::string body;
  SealedFile file = TRY(ScanAs(storage, path, format, AppendTo(body)));
  file.body = std::move(body);
  return file;
}

Status CheckSealed(Storage& storage, const std::string& path) {
  TRY(ScanChecked(storage, path, IgnoreChunk));
  return {};
}

Result<std::string> ReadSealed(Storage& storage, const std::string& root, const FileRef& ref,
                               FileFormat format) {
  return TRY(ReadVersioned(storage, root, ref, format)).body;
}

Result<SealedFile> ReadVersioned(Storage& storage, const std::string& root, const FileRef& ref,
                                 FileFormat format) {
  std::string body;
  body.reserve(ref.size);
  SealedFile file = TRY(ScanNamed(storage, root, ref, format, AppendTo(body)));
  file.body = std::move(body);
  return file;
}

Status ScanSealed(Storage& storage, const std::string& root, const FileRef& ref, FileFormat format,
                  const std::function<Status(int version, std::string_view piece)>& visit) {
  const int version = TRY(ScanNamed(storage, root, ref, format, IgnoreChunk)).version;
  TRY(ScanNamed(storage, root, ref, format, std::bind_front(visit, version)));
  return {};
}

Status ReadVerified(Storage& storage, const std::string& root, const FileRef& ref,
                    const Storage::ChunkVisitor& visit) {
  const std::string path = root + "/" + ref.path;
  Checksum checksum;
  Status read = storage.ReadChunks(path, [&](std::string_view chunk) {
    checksum.Add(chunk);
    return visit(chunk);
  });
  if (FailedWith(read, ErrorKind::kNotFound)) return Damaged(path, "it is missing");
  if (read && checksum.Hex() != ref.checksum) return Damaged(path, "its checksum does not match");
  return read;
}

}  // namespace tailrace
