#include <algorithm>

#include "common/row/row_json.h"
#include "connectors/file/watched_files.h"
#include "connectors/formats/parquet_reader.h"
#include "connectors/formats/typed_decoder.h"

namespace tailrace {
namespace {

class ParquetRows : public OpenFile {
 public:
  explicit ParquetRows(Parts parts) : parts_(std::move(parts)) {}

  Result<Outcome> Read(RecordConsumer& consumer) override {
    if (!rows_ && !TRY(Open())) return Outcome::kUnfinished;
    SourceFile& file = parts_.file;
    Record record{.partition = &file, .show = &show_};
    while (!file.IsPaused()) {
      const std::optional<TupleView> row = TRY(rows_->Next());
      if (!row) return Outcome::kEnd;
      record.position = file.offset + 1;
      record.raw = row->Encoded();
      const Result<bool> wants_more = decoder_->Deliver(record, consumer);
      if (FailedWith(wants_more, ErrorKind::kDeferred)) return Outcome::kDeferred;
      ++file.offset;
      if (!TRY(wants_more)) break;
    }
    return Outcome::kMore;
  }

  bool IsSlowToReopen() const override { return true; }

  int64_t BytesRead() const override {
    if (!rows_ || rows_->TotalRows() <= 0) return 0;
    const double share =
        static_cast<double>(parts_.file.offset) / static_cast<double>(rows_->TotalRows());
    return static_cast<int64_t>(std::min(share, 1.0) * static_cast<double>(parts_.size));
  }

 private:
  // Returns false while the file has no footer.
  Result<bool> Open() {
    constexpr std::string_view kMagic = "PAR1";
    const std::string& path = parts_.file.path;
    if (parts_.size < 3 * kMagic.size()) return false;
    std::string ends(2 * kMagic.size(), '\0');
    TRY(parts_.content->ReadAt(0, std::span(ends).first(kMagic.size())));
    TRY(parts_.content->ReadAt(parts_.size - kMagic.size(), std::span(ends).last(kMagic.size())));
    if (!ends.starts_with(kMagic))
      return Invalid("{} is not Parquet. Correct `format`, or narrow `file.path` with a glob",
                     path);
    if (!ends.ends_with(kMagic)) return false;

    parts_.file.counts_lines = false;
    const DecodeOptions& decode = parts_.decode;
    const bool wants_all =
        decode.learner ||
        std::ranges::contains(decode.columns, RecordPart::kRest, &ColumnOptions::from);
    const Member root = TRY(RootFor(decode.columns));
    const auto is_wanted = [&](const std::vector<std::string>& names) {
      const bool is_read =
          wants_all || std::ranges::any_of(root.members, [&](const Member& member) {
            return LooseName(member.key) == LooseName(names[0]);
          });
      if (!is_read) ReportPassedOver(decode, names[0]);
      return is_read;
    };
    rows_ = TRY(OpenParquet(parts_.storage, path, is_wanted, parts_.file.offset));
    if (rows_->Columns().empty())
      return Invalid("{}: it has none of the schema's columns. Check their names", path);
    decoder_ = TRY(At(path, MakeDecoderOf(SchemaOfTuples(rows_->Columns()), decode)));
    decoder_->FillFromFolders(path);
    show_ = [json = RowJsonWriter(rows_->Columns())](std::string_view raw) {
      return json.ToString(TupleView(raw));
    };
    return true;
  }

  Parts parts_;
  std::unique_ptr<RowCursor> rows_;
  std::unique_ptr<Decoder> decoder_;
  std::function<std::string(std::string_view)> show_;
};

}  // namespace

std::unique_ptr<OpenFile> OpenParquetRows(OpenFile::Parts parts) {
  return std::make_unique<ParquetRows>(std::move(parts));
}

}  // namespace tailrace
