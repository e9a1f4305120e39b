#include "connectors/file/file_reader.h"

#include <algorithm>

#include "common/base/hash.h"
#include "common/base/log.h"
#include "connectors/storage/file_identity.h"

namespace tailrace {
namespace {

// Checkpoints store the checksum of this many bytes of each file, so the number must not change.
constexpr int64_t kFingerprintBytes = 1024;
// A last line that has no line feed may still be growing. It is read only once the file has not
// changed for this long.
constexpr Micros kSettleTime = 2 * kSecond;

Result<std::string> FingerprintOf(const StoredFile& content, int64_t size) {
  std::string start(std::min(size, kFingerprintBytes), '\0');
  TRY(content.ReadAt(0, start));
  return Checksum::Of(start);
}

// Exports often share a header and their first rows, so this covers the middle and the end of the
// first `size` bytes. Checkpoints store the result, so the choice of bytes must not change.
Result<std::string> SamplesOf(const StoredFile& content, int64_t size) {
  constexpr int64_t kSampleBytes = 32 * kKiB;
  Checksum checksum;
  std::string sample;
  int64_t end = 0;
  for (const int64_t wanted : {int64_t{0}, size / 2, size - kSampleBytes}) {
    const int64_t start = std::max(wanted, end);
    end = std::min(start + kSampleBytes, size);
    sample.resize(end - start);
    TRY(content.ReadAt(start, sample));
    checksum.Add(sample);
  }
  return checksum.Hex();
}

Result<bool> HasOnlyGrown(const SourceFile& file, const StoredFile& content) {
  return std::cmp_greater_equal(content.Size(), file.size) &&
         TRY(FingerprintOf(content, file.size)) == file.fingerprint &&
         (file.samples == "-" || TRY(SamplesOf(content, file.size)) == file.samples);
}

}  // namespace

Result<ReadOutcome> FileReader::Read(RecordConsumer& consumer) {
  if (is_deferred_) return ReadOutcome::kWaiting;
  WatchedFiles& files = parts_.files;
  if (file_ == nullptr) file_ = files.Claim();
  if (file_ == nullptr)
    return parts_.bounded && !files.HasPausedFiles() ? ReadOutcome::kExhausted
                                                     : ReadOutcome::kWaiting;
  SourceFile& file = *file_;
  const Status opened = file.open ? Status() : Open(file);
  if (FailedWith(opened, ErrorKind::kNotFound)) {
    log::Warn("{} was removed before it had been read to its end", file.path);
    file.path.clear();
    files.Release(*std::exchange(file_, nullptr));
    return ReadOutcome::kMore;
  }
  TRY(opened);
  const OpenFile::Outcome outcome = TRY(file.open->Read(consumer));
  file.bytes_read = file.open->BytesRead();
  is_deferred_ = outcome == OpenFile::Outcome::kDeferred;
  if (outcome != OpenFile::Outcome::kMore && !is_deferred_) TRY(Close(file, outcome));
  file.SaveResume();
  if (is_deferred_) return ReadOutcome::kWaiting;
  if (outcome != OpenFile::Outcome::kMore) {
    files.Release(*std::exchange(file_, nullptr));
  } else if (file.IsPaused()) {
    files.ReleasePaused(*std::exchange(file_, nullptr));
  }
  return ReadOutcome::kMore;
}

// Since the scan, the file may have been renamed, and another may have taken its path.
Result<std::unique_ptr<StoredFile>> FileReader::OpenContent(SourceFile& file) const {
  constexpr int kMostRenames = 20;
  if (IsInObjectStore(file.path)) return parts_.storage.Open(file.path);
  for (int renames = 0; renames < kMostRenames; ++renames) {
    Result<std::unique_ptr<StoredFile>> content = parts_.storage.Open(file.path);
    if (content ? MayBeSameFile((*content)->Identity(), file.identity)
                : content.error().kind != ErrorKind::kNotFound)
      return content;
    std::string path = TRY(parts_.files.Locate(file));
    if (path.empty()) break;
    file.path = std::move(path);
  }
  return Fail(ErrorKind::kNotFound, "{} is gone", file.path);
}

Status FileReader::Open(SourceFile& file) const {
  std::unique_ptr<StoredFile> content = TRY(OpenContent(file));
  const auto size = static_cast<int64_t>(content->Size());
  const bool is_parquet = parts_.decode.format == RecordFormat::kParquet;
  if (file.offset > 0 &&
      ((is_parquet && size != file.size) || !TRY(HasOnlyGrown(file, *content)))) {
    if (!parts_.options.rereads_replaced) {
      return Failed(
          "{} was replaced after some of it had been read, so going on could skip or double rows. "
          "Give the new content a new name, or set `file.on_replaced: reread` to read it whole",
          file.path);
    }
    log::Info("{} was replaced, and is read from its start", file.path);
    file.offset = file.lines = 0;
    file.splitter_state.clear();
  }
  file.size = parts_.bounded ? std::min(size, file.listed_size) : size;
  file.fingerprint = TRY(FingerprintOf(*content, file.size));
  file.samples = TRY(SamplesOf(*content, file.size));
  file.finished_at = 0;
  file.modified_at = content->ModifiedAt() | 1;
  const bool is_quiet =
      IsInObjectStore(file.path) || std::abs(SystemNow() - file.modified_at) > kSettleTime;
  file.is_settled = parts_.bounded ? file.size == size : is_quiet;
  const auto open_rows = parts_.decode.format == RecordFormat::kAvro ? OpenAvroRows : OpenTextFile;
  file.open = (is_parquet ? OpenParquetRows : open_rows)(
      {file, parts_.storage, std::move(content), static_cast<uint64_t>(file.size), file.is_settled,
       parts_.options, parts_.decode, parts_.buffer_bytes});
  return {};
}

Status FileReader::Close(SourceFile& file, OpenFile::Outcome outcome) const {
  file.open.reset();
  // A last line that is not whole yet is no lag.
  file.bytes_read = file.size;
  // A survey takes what is there. The run that follows waits for the rest.
  const bool is_done = outcome == OpenFile::Outcome::kEnd || parts_.decode.is_survey;
  if (is_done) file.finished_at = file.modified_at;
  if (is_done || !file.is_settled) return {};
  const std::string message = fmt::format(
      "{} ends in the middle of its content. Let its writer finish, or remove it", file.path);
  if (parts_.bounded) return Failed("{}", message);
  log::Warn("{}", message);
  file.stalled_at = file.modified_at;
  return {};
}

}  // namespace tailrace
