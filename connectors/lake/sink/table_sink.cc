#include "connectors/lake/sink/table_sink.h"

#include "common/base/log.h"
#include "common/row/portable_name.h"
#include "common/row/row_converter.h"
#include "connectors/lake/model/paths.h"
#include "connectors/lake/sink/append_rollback.h"
#include "connectors/lake/sink/compaction.h"
#include "connectors/lake/sink/delivery_committer.h"
#include "connectors/lake/sink/partitioned_writer.h"
#include "connectors/lake/sink/replaced_file_cleaner.h"
#include "connectors/lake/sink/sink_columns.h"
#include "connectors/lake/sink/sink_table.h"
#include "connectors/lake/sink/table_markers.h"

namespace tailrace::lake {
namespace {

class TableSink : public Destination {
 public:
  TableSink(TableOptions options, SinkColumns columns, Storage& storage)
      : options_(std::move(options)),
        columns_(std::move(columns)),
        storage_(storage),
        table_(storage, options_, columns_.Layout()),
        cleaner_(storage, table_, options_.settings.retention),
        savepoints_(storage, table_),
        committer_(storage, table_, cleaner_) {}

  std::string Location() const override { return table_.Location(); }
  Micros Interval() const override { return options_.commit_interval; }
  bool IsShared() const override { return true; }

  Result<std::vector<Marker>> Inspect() override {
    TRY(table_.Inspect());
    return ReadMarkers(table_.State(), Location());
  }

  Status Create() override { return table_.Create(); }

  std::optional<Rejection> Judge(SinkRow row) const override { return columns_.Judge(row); }

  Result<Delivery> Prepare(const RowScan& rows, const Marker& marker,
                           const Staging& staging) override {
    TRY(table_.Refresh());
    TRY(savepoints_.TakeDue(staging.pins));
    const TableLayout layout = TRY(table_.LayoutToWrite());
    const bool converts = RowSchemaOf(layout.columns) != columns_.Written();
    const RowConverter converter =
        TRY(RowConverter::For(columns_.Written(), RowSchemaOf(layout.columns)));
    PartitionedWriter writer(layout, staging, table_.NextInstant(), 0, options_.target_file_bytes);
    TupleWriter extended;
    TupleWriter converted;
    TRY(rows([&](TupleView row) {
      row = columns_.Extend(row, extended);
      return writer.Add(converts ? converter.Convert(row, converted) : row);
    }));
    std::vector<DeliveryFile> files = TRY(writer.Finish());
    TagFiles(staging.pins.writer, files);
    return Delivery{marker, std::move(files)};
  }

  Result<std::optional<Delivery>> PrepareCompaction(const Marker& marker,
                                                    const Staging& staging) override {
    TRY(table_.Refresh());
    TRY(savepoints_.DropUnpinned(staging.pins));
    const auto chosen = TRY(ChooseFilesToMerge(staging.pins.writer));
    if (chosen.files.empty() || TRY(table_.IsHudiFarBehind())) return std::nullopt;
    TableLayout layout = TRY(table_.LayoutWith({}));
    std::ranges::copy(layout.lineage_columns, std::back_inserter(layout.columns));
    PartitionedWriter writer(layout, staging, table_.NextInstant(TRY(cleaner_.LastRecorded())),
                             chosen.generation, options_.target_file_bytes);
    Delivery delivery{marker};
    for (const DataFile& file : chosen.files) {
      const std::optional<std::string_view> relative = RelativeTo(options_.path, file.path);
      if (!relative) continue;
      delivery.replaces.emplace_back(*relative);
      TRY(MoveRows(storage_, layout, file, std::bind_front(&PartitionedWriter::Add, &writer)));
    }
    delivery.files = TRY(writer.Finish());
    TagFiles(staging.pins.writer, delivery.files);
    return delivery.files.empty() ? std::nullopt : std::optional(std::move(delivery));
  }

  Status Apply(const Delivery& delivery, const Staging& staging) override {
    return committer_.Commit(delivery, staging);
  }

  Status CleanUp(const OwnerCheck& check_owner) override {
    TRY(table_.Refresh());
    if (!table_.State().layout) return {};
    TRY(table_.Writer().CleanUp(check_owner));
    return cleaner_.DeleteExpired(check_owner);
  }

  bool CanRollBack() const override { return true; }

  Result<std::vector<std::string>> CheckRollback(const std::string& writer,
                                                 const PinnedPoint& pin) override {
    const std::optional<Savepoint> savepoint = TRY(savepoints_.For(writer, pin));
    if (!savepoint) return {};
    return CheckAppendRollback(table_, writer, *savepoint);
  }

  // The rollback is decided by now. If the table has changed since it was checked, what can still
  // be removed is, since a refusal would keep the pipeline from ever running again.
  Result<Delivery> PrepareRollback(const PinnedPoint& pin, const Staging& staging) override {
    TRY(table_.Refresh());
    TRY(savepoints_.TakeDue(staging.pins));
    const auto checked = CheckRollback(staging.pins.writer, pin);
    if (!FailedWith(checked, ErrorKind::kInvalid)) TRY(checked);
    if (!checked) log::Warn("rows from after the pin may stay: {}", checked.error().message);
    Delivery delivery{.instant = table_.NextInstant(TRY(cleaner_.LastRecorded())),
                      .is_rollback = true};
    const Result<std::optional<Savepoint>> found = savepoints_.For(staging.pins.writer, pin);
    if (FailedWith(found, ErrorKind::kInvalid)) return delivery;
    if (const std::optional<Savepoint> savepoint = TRY(found))
      delivery.replaces = FilesAfter(table_, *savepoint);
    return delivery;
  }

 private:
  // The savepoints are read only if there is something to merge.
  Result<lake::Compaction> ChooseFilesToMerge(const std::string& writer) const {
    const auto target_bytes = static_cast<int64_t>(options_.target_file_bytes);
    lake::Compaction chosen = ChooseCompaction(table_.State(), target_bytes);
    if (chosen.files.empty()) return chosen;
    const std::vector<Savepoint> savepoints = TRY(savepoints_.All());
    if (savepoints.empty()) return chosen;
    return ChooseCompaction(MergeableFiles(table_.State(), writer, savepoints), target_bytes);
  }

  TableOptions options_;
  SinkColumns columns_;
  Storage& storage_;
  SinkTable table_;
  ReplacedFileCleaner cleaner_;
  Savepoints savepoints_;
  DeliveryCommitter committer_;
};

}  // namespace

Result<std::unique_ptr<Destination>> MakeTableSink(const TableOptions& options,
                                                   const Schema& schema, Storage& storage) {
  const TableOptions named = WithPortableNames(options);
  return std::make_unique<TableSink>(
      named, TRY(SinkColumns::For(tailrace::WithPortableNames(schema), named)), storage);
}

}  // namespace tailrace::lake
