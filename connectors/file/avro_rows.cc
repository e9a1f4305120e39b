#include <algorithm>

#include "connectors/file/watched_files.h"
#include "connectors/formats/avro_blocks.h"
#include "connectors/formats/avro_decoder.h"
#include "connectors/formats/avro_input.h"

namespace tailrace {
namespace {

class AvroRows : public OpenFile {
 public:
  explicit AvroRows(Parts parts)
      : parts_(std::move(parts)), blocks_(parts_.file.path, *parts_.content, parts_.size) {}

  Result<Outcome> Read(RecordConsumer& consumer) override {
    if (!decoder_ && !TRY(Open())) return Outcome::kUnfinished;
    SourceFile& file = parts_.file;
    Record record{.partition = &file, .show = &show_};
    while (!file.IsPaused()) {
      if (!TRY(NextRecord(record.raw)))
        return blocks_.IsAtEnd() ? Outcome::kEnd : Outcome::kUnfinished;
      record.position = ++passed_;
      if (passed_ <= file.offset) continue;
      const Result<bool> wants_more = decoder_->Deliver(record, consumer);
      if (FailedWith(wants_more, ErrorKind::kDeferred)) return Outcome::kDeferred;
      ++file.offset;
      if (!TRY(wants_more)) break;
    }
    return Outcome::kMore;
  }

  bool IsSlowToReopen() const override { return true; }
  // A block counts once all its records have been read.
  int64_t BytesRead() const override {
    return static_cast<int64_t>(left_in_block_ > 0 ? block_start_ : blocks_.Offset());
  }

 private:
  // Returns false while the file's header is not whole.
  Result<bool> Open() {
    const std::string& path = parts_.file.path;
    const std::optional<std::string> text = TRY(blocks_.ReadHeader());
    if (!text) return false;
    parts_.file.counts_lines = false;
    schema_ = TRY(At(path + ": its schema", avro::Definition::Parse({*text})));
    decoder_ = TRY(At(path, MakeDecoderOf(avro::WriterSchemaOf(schema_), parts_.decode)));
    decoder_->FillFromFolders(path);
    show_ = [this](std::string_view raw) {
      ByteBuffer json;
      avro::ValueInput(raw).TakeAsJson(schema_->Root(), json);
      return std::string(json.View());
    };
    return true;
  }

  // Returns false if no whole block is left.
  Result<bool> NextRecord(std::string_view& record) {
    while (left_in_block_ == 0) {
      block_start_ = blocks_.Offset();
      const std::optional<int64_t> count = TRY(blocks_.NextBlock());
      if (!count) return false;
      if (passed_ + *count <= parts_.file.offset) {
        passed_ += *count;
        continue;
      }
      block_ = TRY(blocks_.Content());
      unread_ = block_;
      left_in_block_ = *count;
    }
    avro::ValueInput input(unread_);
    if (!input.Skip(schema_->Root()))
      return Damaged(parts_.file.path,
                     fmt::format("record {} does not fit its schema", passed_ + 1));
    record = unread_.substr(0, unread_.size() - input.Rest().size());
    unread_ = input.Rest();
    --left_in_block_;
    return true;
  }

  Parts parts_;
  avro::BlockReader blocks_;
  std::shared_ptr<const avro::Definition> schema_;
  std::unique_ptr<Decoder> decoder_;
  std::function<std::string(std::string_view)> show_;
  std::string block_;
  std::string_view unread_;
  uint64_t block_start_ = 0;
  int64_t left_in_block_ = 0;
  /// The records before `unread_`.
  int64_t passed_ = 0;
};

}  // namespace

std::unique_ptr<OpenFile> OpenAvroRows(OpenFile::Parts parts) {
  return std::make_unique<AvroRows>(std::move(parts));
}

}  // namespace tailrace
