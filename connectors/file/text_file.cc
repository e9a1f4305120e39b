#include <algorithm>

#include "common/base/limits.h"
#include "connectors/file/text_stream.h"
#include "connectors/file/watched_files.h"
#include "connectors/formats/decoder.h"
#include "connectors/formats/json_splitter.h"

namespace tailrace {
namespace {

// A file's header, or the layout of its JSON, is decided from this much of its start.
constexpr size_t kSampleBytes = 256 * kKiB;

// Records how far the stored bytes have been read, for showing progress. The text's own offset
// cannot tell that once it has been decompressed or transcoded.
class MeteredFile : public StoredFile {
 public:
  explicit MeteredFile(const StoredFile& file) : file_(file) {}
  uint64_t Size() const override { return file_.Size(); }
  Micros ModifiedAt() const override { return file_.ModifiedAt(); }
  Status ReadAt(uint64_t offset, std::span<char> to) const override {
    reached_ = static_cast<int64_t>(offset + to.size());
    return file_.ReadAt(offset, to);
  }
  int64_t Reached() const { return reached_; }

 private:
  const StoredFile& file_;
  mutable std::atomic<int64_t> reached_ = 0;
};

class TextFile : public OpenFile {
 public:
  explicit TextFile(Parts parts)
      : parts_(std::move(parts)), file_(parts_.file), content_(*parts_.content) {}

  Result<Outcome> Read(RecordConsumer& consumer) override {
    if (!stream_ && !TRY(At(file_.path, Open()))) return Outcome::kUnfinished;
    const Result<bool> read = ReadRecords(consumer);
    const bool is_deferred = FailedWith(read, ErrorKind::kDeferred);
    if (is_deferred) std::tie(offset_, lines_, has_records_, splitter_) = before_record_;
    const bool has_more = is_deferred || TRY(read);
    // The offset is saved only once a record has been read. Until then, more content could still
    // change which line is the header, or how the JSON is split.
    if (has_records_) {
      file_.offset = offset_;
      file_.lines = lines_;
      if (splitter_) file_.splitter_state = splitter_->Save();
    }
    if (has_more) return is_deferred ? Outcome::kDeferred : Outcome::kMore;
    const bool is_whole =
        unread_.empty() && !stream_->IsCutShort() && (!splitter_ || splitter_->IsAtTop());
    return is_whole ? Outcome::kEnd : Outcome::kUnfinished;
  }

  bool IsSlowToReopen() const override { return stream_ && !stream_->CanSeek(); }
  // What is still in the buffer is left out, in proportion, since the file may be compressed.
  int64_t BytesRead() const override {
    if (unread_.empty()) return content_.Reached();
    const double consumed =
        static_cast<double>(offset_) / static_cast<double>(offset_ + std::ssize(unread_));
    return static_cast<int64_t>(consumed * static_cast<double>(content_.Reached()));
  }

 private:
  bool IsComplete() const { return is_at_end_ && parts_.is_settled && !stream_->IsCutShort(); }

  // Returns false while too little of the file is there.
  Result<bool> Open() {
    stream_ = TRY(OpenText(content_, parts_.size, parts_.options.encoding));
    decoder_ = TRY(Decoder::For(parts_.decode));
    decoder_->FillFromFolders(file_.path);
    has_records_ = file_.offset > 0;
    while (unread_.size() < kSampleBytes && TRY(Fill())) {
    }
    if (unread_.starts_with(kByteOrderMark)) Consume(kByteOrderMark.size());
    if (decoder_->HasHeader() && !TRY(ConsumeHeader())) return false;
    if (parts_.decode.format == RecordFormat::kJson) TRY(ChooseSplitter());
    file_.counts_lines = !splitter_;
    if (file_.offset <= offset_) return true;

    const size_t buffered = std::min<size_t>(file_.offset - offset_, unread_.size());
    Consume(buffered);
    if (!TRY(stream_->Skip(file_.offset - offset_)))
      return Failed("it no longer has what was read of it. Put `file.encoding` back as it was");
    offset_ = file_.offset;
    lines_ = file_.lines;
    return true;
  }

  Result<bool> ConsumeHeader() {
    while (!unread_.contains('\n') && unread_.size() < kLargestRecord && TRY(Fill())) {
    }
    if (unread_.size() >= kLargestRecord) return TooLong();
    const std::string_view lines =
        IsComplete() ? unread_ : unread_.substr(0, unread_.rfind('\n') + 1);
    if (lines.find_first_not_of(" \t\r\n") == std::string_view::npos) return IsComplete();
    const Result<size_t> end = decoder_->ReadHeader(lines);
    // A file that is still growing may hold only its title so far, so wait for the header.
    if (!end && is_at_end_ && !IsComplete()) return false;
    lines_ = std::ranges::count(lines.substr(0, TRY(end)), '\n');
    Consume(*end);
    return true;
  }

  Status ChooseSplitter() {
    if (has_records_) {
      splitter_ = TRY(JsonSplitter::Restore(file_.splitter_state));
      return {};
    }
    std::vector<std::string> wanted;
    // With `schema: auto`, every field is wanted, and so no outer object is a mere wrapper.
    for (const ColumnOptions& column : parts_.decode.columns) {
      if (!parts_.decode.learner) wanted.push_back(column.path[0]);
    }
    const std::string_view start = unread_.substr(0, kSampleBytes);
    splitter_ = JsonSplitter::For(start, parts_.decode.json_records, wanted);
    return {};
  }

  // Returns false at the end of the file.
  [[gnu::flatten]] Result<bool> ReadRecords(RecordConsumer& consumer) {
    Record record{&file_};
    while (!file_.IsPaused()) {
      if (!splitter_ && DecodeUsualLine(record)) {
        if (!TRY(decoder_->DeliverDecoded(record, consumer))) break;
        continue;
      }
      if (parts_.decode.learner)
        before_record_ = std::tie(offset_, lines_, has_records_, splitter_);
      if (!TRY(splitter_ ? NextValue(*splitter_, record) : NextLine(record))) return false;
      has_records_ = true;
      if (!TRY(decoder_->Deliver(record, consumer))) break;
    }
    return true;
  }

  bool DecodeUsualLine(Record& record) {
    const size_t size = decoder_->DecodeUsualLine(unread_);
    if (size == 0) return false;
    // The padding after the unread bytes is zeros.
    const char* end = unread_.begin() + size;
    if (*end == '\r') ++end;
    if (*end != '\n') return false;
    record.raw = {unread_.begin(), size};
    record.position = ++lines_;
    Consume(end + 1 - unread_.begin());
    return true;
  }

  Result<bool> NextLine(Record& record) {
    while (true) {
      size_t end = decoder_->FindRecordEnd(unread_);
      if (end == std::string_view::npos) {
        const std::optional<size_t> found = TRY(ReadToLineEnd());
        if (!found) return false;
        end = *found;
      }
      std::string_view raw = unread_.substr(0, end);
      record.position = lines_ + 1;
      const size_t size = std::min(end + 1, unread_.size());
      lines_ += decoder_->CountLineFeeds(unread_.substr(0, size));
      Consume(size);
      while (raw.ends_with('\r')) raw.remove_suffix(1);
      record.raw = raw;
      if (!raw.empty() && (raw[0] == '{' || IsRecord(record.raw))) return true;
    }
  }

  [[gnu::noinline]] bool IsRecord(std::string_view& line) const {
    // Files that were concatenated have a byte-order mark at the start of each part.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    const std::string_view blanks = parts_.decode.csv.keep_empty_rows ? " " : " \t\x1A";
    return line.find_first_not_of(blanks) != std::string_view::npos &&
           !decoder_->IsIgnoredLine(line);
  }

  // Reads on until the buffer holds a whole record, and returns where it ends. Empty at the end of
  // the file.
  [[gnu::noinline]] Result<std::optional<size_t>> ReadToLineEnd() {
    while (unread_.size() <= kLargestRecord && TRY(At(file_.path, Fill()))) {
      const size_t end = decoder_->FindRecordEnd(unread_);
      if (end != std::string_view::npos) return end;
    }
    if (unread_.empty() || (unread_.size() <= kLargestRecord && !IsComplete())) return std::nullopt;
    // This is either the last line, or a quote that never closes. Such a quote must not swallow the
    // lines after it, so the record ends at the first line feed.
    const size_t end = std::min(unread_.find('\n'), unread_.size());
    if (end <= kLargestRecord) return end;
    return At(file_.path, Result<std::optional<size_t>>(TooLong()));
  }

  [[gnu::noinline]] Result<bool> NextValue(JsonSplitter& splitter, Record& record) {
    while (true) {
      const Result<JsonSplitter::Token> token = splitter.Next(unread_);
      if (!token) {
        return Failed("{}, after record {}: {}. Correct the file from there on", file_.path, lines_,
                      token.error().message);
      }
      Consume(token->size);
      if (!token->record.empty()) {
        record.raw = token->record;
        record.position = ++lines_;
        return true;
      }
      if (token->size > 0) continue;
      if (unread_.size() > kLargestRecord) return At(file_.path, Result<bool>(TooLong()));
      if (!TRY(At(file_.path, Fill()))) return false;
    }
  }

  std::unexpected<Error> TooLong() const {
    return Failed(
        "{} {} is longer than {} MiB. Split it; or, if it is an object that holds the records in "
        "an array, name that in `json.records`",
        splitter_ ? "record" : "line", lines_ + 1, kLargestRecord / kMiB);
  }

  void Consume(size_t size) {
    offset_ += static_cast<int64_t>(size);
    unread_.remove_prefix(size);
  }

  // Appends more of the file to the unread bytes. Returns false if there is no more.
  Result<bool> Fill() {
    if (is_at_end_) return false;
    const size_t kept = unread_.size();
    const size_t room = kLargestRecord + 1 - std::min(kept, kLargestRecord);
    const size_t wanted = std::min(std::max(parts_.buffer_bytes, kept), room);
    if (kept > 0) std::memmove(buffer_.Data(), unread_.data(), kept);
    buffer_.Truncate(kept);
    char* space = buffer_.Extend(wanted + Decoder::kPadding);
    const size_t count = TRY(stream_->Read({space, wanted}));
    std::memset(space + count, 0, Decoder::kPadding);
    unread_ = buffer_.View().substr(0, kept + count);
    is_at_end_ = count < wanted;
    return count > 0;
  }

  Parts parts_;
  SourceFile& file_;
  MeteredFile content_;
  std::unique_ptr<ByteStream> stream_;
  std::unique_ptr<Decoder> decoder_;
  /// Empty while each line is a record.
  std::optional<JsonSplitter> splitter_;
  bool has_records_ = false;
  bool is_at_end_ = false;

  ByteBuffer buffer_;
  /// What is buffered from `offset_` on.
  std::string_view unread_;
  int64_t offset_ = 0;
  int64_t lines_ = 0;
  /// Where to go back to if a record is deferred.
  std::tuple<int64_t, int64_t, bool, std::optional<JsonSplitter>> before_record_;
};

}  // namespace

std::unique_ptr<OpenFile> OpenTextFile(OpenFile::Parts parts) {
  return std::make_unique<TextFile>(std::move(parts));
}

}  // namespace tailrace
