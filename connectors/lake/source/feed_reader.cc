#include "connectors/lake/source/feed_reader.h"

#include <algorithm>

#include "common/row/row_json.h"
#include "connectors/formats/typed_decoder.h"
#include "connectors/lake/model/row_ids.h"
#include "connectors/lake/table_rows.h"

namespace tailrace::lake {

Result<bool> FeedReader::Restore(const std::vector<PartitionProgress>& stored) {
  const auto own = std::ranges::find(stored, kTablePartition, &PartitionProgress::name);
  if (own == stored.end()) return false;
  static_cast<PartitionProgress&>(partition_) = *own;
  rows_of_file_ = TRY(feed_.Restore(own->resume));
  return true;
}

Status FeedReader::Open(const DataFile& file) {
  const bool wants_all =
      decode_.learner ||
      std::ranges::contains(decode_.columns, RecordPart::kRest, &ColumnOptions::from);
  const Member root = TRY(RootFor(decode_.columns));
  TableLayout layout = feed_.Layout();
  std::erase_if(layout.columns, [&](const Column& column) {
    const bool is_named = std::ranges::any_of(root.members, [&](const Member& member) {
      return LooseName(member.key) == LooseName(column.name);
    });
    return !is_named && (!wants_all || column.name == kRowIdColumn);
  });
  if (layout.columns.empty())
    return Invalid("the table has none of the schema's columns. Check their names");
  Result<std::unique_ptr<RowCursor>> opened = OpenFileRows(storage_, layout, file);
  if (FailedWith(opened, ErrorKind::kNotFound)) {
    return Failed(
        "{} was cleaned up before it had been read. Give the table a longer retention. To start "
        "again, give the source a new name, and add the old one to `dropped`",
        file.path);
  }
  rows_ = TRY(std::move(opened));
  for (int64_t row = 0; row < rows_of_file_; ++row) TRY(rows_->Next());
  decoder_ = TRY(MakeDecoderOf(SchemaOfTuples(rows_->Columns()), decode_));
  show_ = [json = RowJsonWriter(rows_->Columns())](std::string_view raw) {
    return json.ToString(TupleView(raw));
  };
  return {};
}

Result<ReadOutcome> FeedReader::Read(RecordConsumer& consumer) {
  if (is_deferred_ || partition_.IsPaused()) return ReadOutcome::kWaiting;
  if (!rows_) {
    const std::optional<TableFeed::Entry> first = feed_.First();
    if (!first) return ReadOutcome::kExhausted;
    is_initial_ = first->is_initial;
    TRY(Open(first->file));
  }
  Record record{.partition = &partition_, .show = &show_};
  for (bool wants_more = true; wants_more && !partition_.IsPaused();) {
    const std::optional<TupleView> row = TRY(rows_->Next());
    if (!row) {
      rows_.reset();
      rows_of_file_ = 0;
      feed_.PopFirst();
      break;
    }
    record.position = partition_.offset + 1;
    record.raw = row->Encoded();
    const Result<bool> delivered = decoder_->Deliver(record, consumer);
    is_deferred_ = FailedWith(delivered, ErrorKind::kDeferred);
    if (is_deferred_) return ReadOutcome::kWaiting;
    wants_more = TRY(delivered);
    ++partition_.offset;
    ++rows_of_file_;
    // The rows that the table had at first are in no order of time, so none of them may be late.
    if (is_initial_)
      initial_newest_ = std::max(initial_newest_, std::exchange(partition_.newest_time, kNoTime));
  }
  return ReadOutcome::kMore;
}

Partition& FeedReader::SavedPartition() {
  const std::optional<TableFeed::Entry> first = feed_.First();
  partition_.phase = first ? PartitionPhase::kBehind : PartitionPhase::kCaughtUp;
  if (!first || !first->is_initial)
    partition_.newest_time = std::max(partition_.newest_time, initial_newest_);
  partition_.resume = feed_.Save(rows_of_file_);
  return partition_;
}

}  // namespace tailrace::lake
