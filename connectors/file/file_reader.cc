#include "connectors/file/file_reader.h"

#include <algorithm>

#include <fcntl.h>

#include "common/hash.h"
#include "common/log.h"
#include "common/units.h"
#include "connectors/storage/local_storage.h"

namespace tailrace {
namespace {

constexpr int64_t kFingerprintBytes = 1024;
constexpr size_t kLargestRecord = 64 * kMiB;
// A last line without its line feed may still be growing, until the file has rested this long.
constexpr Micros kSettleTime = 2 * kSecond;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

FileReader::FileReader(WatchedFiles& files, std::unique_ptr<Decoder> decoder, bool bounded,
                       size_t buffer_bytes)
    : files_(files), decoder_(std::move(decoder)), bounded_(bounded), buffer_bytes_(buffer_bytes) {}

Result<ReadOutcome> FileReader::Read(RecordConsumer& consumer) {
  if (file_ == nullptr) {
    file_ = files_.Claim();
    if (file_ == nullptr) {
      return bounded_ && !files_.HasSetAside() ? ReadOutcome::kExhausted : ReadOutcome::kWaiting;
    }
    const Status opened = Open();
    if (FailedWith(opened, ErrorKind::kNotFound)) {
      log::Warn("{} was removed before it had been read to its end", file_->path);
      file_->path.clear();
      files_.Release(*std::exchange(file_, nullptr));
      return ReadOutcome::kMore;
    }
    TRY(opened);
  }
  const bool has_more = TRY(ReadRecords(consumer));
  TRY(SaveProgress(!has_more));
  if (has_more && !file_->IsPaused()) return ReadOutcome::kMore;
  descriptor_ = Descriptor();
  SourceFile& file = *std::exchange(file_, nullptr);
  if (has_more) {
    files_.SetAside(file);
  } else {
    files_.Release(file);
  }
  return ReadOutcome::kMore;
}

Status FileReader::Open() {
  descriptor_ = Descriptor(open(file_->path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!descriptor_.IsOpen() || fstat(descriptor_.Number(), &status) != 0)
    return FileError("read", file_->path, errno);
  if (file_->offset > 0 &&
      (status.st_size < file_->offset || TRY(Fingerprint(file_->offset)) != file_->fingerprint)) {
    return Failed(
        "{} was replaced after its first {} lines had been read, so going on could skip or double "
        "rows. Files may only grow: give the new content a new name",
        file_->path, file_->lines);
  }
  end_ = bounded_ ? std::min(status.st_size, file_->listed_size) : status.st_size;
  modified_at_ = ModifiedAt(status);
  is_complete_ =
      bounded_ ? end_ == status.st_size : std::abs(SystemNow() - modified_at_) > kSettleTime;
  TRY(ReadStart());
  if (file_->offset > offset_) SeekTo(file_->offset, file_->lines);
  return {};
}

Result<std::string> FileReader::Fingerprint(int64_t offset) const {
  std::string start(std::min(offset, kFingerprintBytes), '\0');
  if (pread(descriptor_.Number(), start.data(), start.size(), 0) < 0)
    return FileError("read", file_->path, errno);
  return Checksum::Of(start);
}

// What comes before the records: a byte-order mark, and the header.
Status FileReader::ReadStart() {
  SeekTo(0, 0);
  TRY(Fill());
  if (unread_.starts_with(kByteOrderMark)) SeekTo(kByteOrderMark.size(), 0);
  if (!decoder_->HasHeader()) return {};
  Record header{file_};
  return TRY(NextRecord(header)) ? At(file_->path, decoder_->ReadHeader(header.raw)) : Status();
}

void FileReader::SeekTo(int64_t offset, int64_t lines) {
  unread_ = {};
  offset_ = offset;
  lines_ = lines;
}

[[gnu::flatten]] Result<bool> FileReader::ReadRecords(RecordConsumer& consumer) {
  Record record{file_};
  while (!file_->IsPaused()) {
    if (!TRY(NextRecord(record))) return false;
    if (!TRY(decoder_->Deliver(record, consumer))) break;
  }
  return true;
}

Result<bool> FileReader::NextRecord(Record& record) {
  while (true) {
    size_t end = decoder_->FindRecordEnd(unread_);
    if (end == std::string_view::npos) {
      const std::optional<size_t> found = TRY(ReadToRecordEnd());
      if (!found) return false;
      end = *found;
    }
    std::string_view raw = unread_.substr(0, end);
    record.position = lines_ + 1;
    const size_t size = std::min(end + 1, unread_.size());
    lines_ += decoder_->CountLineFeeds(unread_.substr(0, size));
    offset_ += static_cast<int64_t>(size);
    unread_.remove_prefix(size);
    if (raw.ends_with('\r')) raw.remove_suffix(1);
    record.raw = raw;
    if (raw.find_first_not_of(' ') != std::string_view::npos) return true;
  }
}

[[gnu::noinline]] Result<std::optional<size_t>> FileReader::ReadToRecordEnd() {
  while (unread_.size() < kLargestRecord && TRY(Fill())) {
    const size_t end = decoder_->FindRecordEnd(unread_);
    if (end != std::string_view::npos) return end;
  }
  if (unread_.empty() || (unread_.size() < kLargestRecord && !is_complete_)) return std::nullopt;
  // The last line; or a quote that never closes, which must not swallow the lines after it.
  const size_t end = std::min(unread_.find('\n'), unread_.size());
  if (end < kLargestRecord) return end;
  return Failed("line {} of {} is longer than {} MiB. Write one record a line", lines_ + 1,
                file_->path, kLargestRecord / kMiB);
}

// Reads more behind what is unread. Returns false if there is no more.
Result<bool> FileReader::Fill() {
  const size_t kept = unread_.size();
  const int64_t from = offset_ + static_cast<int64_t>(kept);
  if (from >= end_) return false;
  const size_t wanted = std::min<size_t>(std::max(buffer_bytes_, kept), end_ - from);
  if (kept > 0) std::memmove(buffer_.Data(), unread_.data(), kept);
  buffer_.Truncate(kept);
  char* space = buffer_.Extend(wanted + Decoder::kPadding);
  const ssize_t count = pread(descriptor_.Number(), space, wanted, from);
  if (count < 0) return FileError("read", file_->path, errno);
  if (count == 0)
    return Failed("{} shrank while it was being read. Files may only grow", file_->path);
  std::memset(space + count, 0, Decoder::kPadding);
  unread_ = buffer_.View().substr(0, kept + count);
  return true;
}

Status FileReader::SaveProgress(bool at_end) {
  if (file_->offset < kFingerprintBytes) file_->fingerprint = TRY(Fingerprint(offset_));
  file_->offset = offset_;
  file_->lines = lines_;
  file_->finished_at = at_end && unread_.empty() ? modified_at_ : 0;
  file_->SaveResume();
  return {};
}

}  // namespace tailrace
