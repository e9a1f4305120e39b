#include "connectors/lake/keyed/keyed_sink.h"

#include <algorithm>

#include "common/ports/read_ahead.h"
#include "common/ports/shared_destination.h"
#include "common/row/portable_name.h"
#include "common/row/row_converter.h"
#include "connectors/lake/keyed/keyed_compaction.h"
#include "connectors/lake/keyed/keyed_rollback.h"
#include "connectors/lake/keyed/keyed_rules.h"
#include "connectors/lake/keyed/sorted_writer.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/sink/instructions.h"
#include "connectors/lake/sink/sink_columns.h"
#include "connectors/storage/staged_file.h"

namespace tailrace::lake {
namespace {

// From so many replaced rows a second, compaction takes a good part of a core.
constexpr int64_t kHeavyLoad = 20'000;
// However it is encoded, this fits a key of the index.
constexpr size_t kLongestKeyBytes = 16 * kKiB;

// A row of the index's output, which ends with five columns of its own.
class IndexedChange {
 public:
  explicit IndexedChange(TupleView row) : row_(row), first_(row.Count() - 5) {}

  TupleView NewRow() const { return row_.Nested(first_); }
  /// Empty for a deletion.
  std::optional<RowId> NewId() const { return IdAt(first_ + 1); }
  /// Empty for a new key.
  std::optional<RowId> OldId() const { return IdAt(first_ + 3); }

 private:
  std::optional<RowId> IdAt(size_t field) const {
    if (row_.IsNull(field)) return std::nullopt;
    return RowId{static_cast<uint64_t>(row_.Int(field)),
                 static_cast<uint32_t>(row_.Int(field + 1))};
  }

  TupleView row_;
  size_t first_;
};

class KeyedSink : public SharedDestination {
 public:
  KeyedSink(TableOptions options, Schema input, SinkColumns columns, Storage& storage)
      : options_(std::move(options)),
        input_(std::move(input)),
        columns_(std::move(columns)),
        storage_(storage),
        table_(storage, options_, columns_.Layout()),
        cleaner_(storage, table_, options_.settings.retention),
        savepoints_(storage, table_),
        rows_(storage, table_),
        rules_(options_, table_, rows_),
        committer_(storage, table_, cleaner_, &rules_) {}

  Status FindKeyFields() {
    for (const std::string& name : options_.primary_key) {
      const size_t field = key_fields_.emplace_back(TRY(FindColumn(input_, name)));
      if (input_[field].type.kind == TypeKind::kString &&
          std::ranges::contains(options_.partition_by, name, &PartitionOption::column))
        folder_key_fields_.push_back(field);
    }
    if (!options_.order_by.empty()) order_field_ = TRY(FindColumn(input_, options_.order_by));
    return {};
  }

  std::string Location() const override { return table_.Location(); }
  Micros Interval() const override { return options_.commit_interval; }
  std::string Identity() const override { return IdentityOf(options_); }

  Result<std::vector<Marker>> Inspect() override {
    TRY(table_.Inspect());
    return rules_.Inspect();
  }

  Status Create() override { return table_.Create(); }

  std::optional<Rejection> Judge(SinkRow row) const override {
    size_t key_bytes = 0;
    for (const size_t field : key_fields_) {
      if (row.IsNull(field)) return Rejection{input_[field].name, "the primary key is null"};
      if (!input_[field].type.FitsSlot()) key_bytes += row.Text(field).size();
      if (key_bytes > kLongestKeyBytes)
        return Rejection{input_[field].name, "the primary key is longer than 16 KiB"};
    }
    if (row.is_tombstone) return std::nullopt;
    for (const size_t field : folder_key_fields_) {
      if (row.Text(field).empty())
        return Rejection{input_[field].name, "the key is empty, which a partition stores as null"};
    }
    if (order_field_ && row.IsNull(*order_field_))
      return Rejection{options_.order_by, "the value of `order_by` is null"};
    return columns_.Judge(row);
  }

  Result<std::string> Instruct(const Staging& staging) override {
    TRY(Refresh());
    TRY(savepoints_.TakeDue(staging.pins));
    return InstructionsForNewRows(TRY(table_.LayoutToWrite()));
  }

  // All changes of a key come from one shard. So a row that is deleted in the delivery that brings
  // it is left out here, and the other ids are those of rows in the table.
  Result<Delivery> Prepare(const RowScan& changes, const Marker& marker,
                           const Staging& staging) override {
    SortedWriter writer(TRY(DecodeInstructions(staging.instructions)).layout, false, staging,
                        options_.target_file_bytes);
    const RowIds deleted = TRY(AddChanges(changes, writer));
    Delivery delivery{marker};
    delivery.deletes = TRY(StageDeletes(deleted, staging));
    delivery.files = TRY(writer.Finish(0, deleted));
    return delivery;
  }

  Result<std::optional<Delivery>> Gather(std::vector<Delivery> parts,
                                         const Staging& staging) override {
    ReadAhead<RowIds> of_parts(storage_.TraitsAt(staging.root), parts.size(), [&](size_t i) {
      return ReadStagedDeletes(parts[i].deletes.value_or(FileRef()), staging);
    });
    RowIds deleted;
    for (size_t i = 0; i < parts.size(); ++i) deleted.Add(TRY(of_parts.Next()));
    const Micros interval = std::max(options_.commit_interval, kSecond);
    if (deleted.Count() >= kHeavyLoad * interval / kSecond)
      under_load_until_ = SteadyNow() + (2 * interval);
    std::optional<FileRef> deletes = parts.front().deletes;
    if (parts.size() > 1) deletes = TRY(StageDeletes(deleted, staging));
    Delivery delivery = Concatenate(std::move(parts));
    delivery.deletes = std::move(deletes);
    if (options_.write_mode == WriteMode::kCopyOnWrite)
      TRY(CopyWithout(deleted, staging, delivery));
    TRY(ChooseInstants(delivery));
    return delivery;
  }

  Result<std::vector<Rewrite>> ChooseRewrites(const std::set<std::string>& busy, size_t most,
                                              const Staging& staging) override {
    TRY(Refresh());
    TRY(savepoints_.DropUnpinned(staging.pins));
    std::vector<KeyedFile> files = TRY(DescribeFiles());
    is_mostly_deleted_ = IsMostlyDeleted(files);
    std::set<std::string> taken = table_.PathsOf(busy);
    std::vector<Rewrite> rewrites;
    while (rewrites.size() < most) {
      std::erase_if(files, [&](const KeyedFile& file) { return taken.contains(file.file->path); });
      std::vector<DataFile> chosen = ChooseKeyedCompaction(
          files, static_cast<int64_t>(options_.target_file_bytes), SteadyNow() < under_load_until_);
      if (chosen.empty()) break;
      Rewrite& rewrite = rewrites.emplace_back();
      taken.clear();
      for (const DataFile& file : chosen) {
        rewrite.replaces.push_back(RelativePathOf(file.path));
        taken.insert(file.path);
      }
      TableLayout layout = TRY(table_.LayoutWith({}));
      rewrite.instructions = EncodeInstructions({std::move(layout), std::move(chosen), 1});
    }
    return rewrites;
  }

  bool MustAwaitRewrites() const override { return is_mostly_deleted_; }

  Result<std::vector<DeliveryFile>> PrepareRewrite(const Staging& staging) const override {
    const Instructions given = TRY(DecodeInstructions(staging.instructions));
    SortedWriter writer(given.layout, true, staging, options_.target_file_bytes);
    for (const DataFile& file : given.files) TRY(writer.AddFile(file));
    return writer.Finish(given.generation);
  }

  // With copy-on-write, a delivery may have replaced a file meanwhile. Rows that were only masked
  // are masked again when the compaction is committed.
  Result<std::optional<Delivery>> GatherRewrites(std::vector<Delivery> parts) override {
    TRY(Refresh());
    std::erase_if(parts, [&](const Delivery& part) {
      return std::ranges::any_of(part.replaces, [&](const std::string& relative) {
        return !table_.State().files.contains(table_.PathOf(relative));
      });
    });
    if (parts.empty()) return std::nullopt;
    Delivery delivery = Concatenate(std::move(parts));
    TRY(ChooseInstants(delivery));
    return delivery;
  }

  Result<std::vector<DeliveryFile>> FilesToPlace(const Delivery& delivery,
                                                 const Staging& staging) override {
    return committer_.FilesToPlace(delivery, staging);
  }

  Status Place(const DeliveryFile& file, const Staging& staging) const override {
    return PublishStagedFile(staging, file, options_.path);
  }

  Status Apply(const Delivery& delivery, const Staging& staging) override {
    return committer_.Commit(delivery, staging);
  }

  Status CleanUp(const OwnerCheck& check_owner) override {
    TRY(Refresh());
    if (!table_.State().layout) return {};
    TRY(table_.Writer().CleanUp(check_owner));
    return cleaner_.DeleteExpired(check_owner);
  }

  bool CanRollBack() const override { return true; }

  Result<std::vector<std::string>> CheckRollback(const std::string& writer,
                                                 const PinnedPoint& pin) override {
    TRY(PlanRollback(writer, pin));
    return {};
  }

  Result<Delivery> PrepareRollback(const PinnedPoint& pin, const Staging& staging) override {
    TRY(Refresh());
    TRY(savepoints_.TakeDue(staging.pins));
    KeyedRollback rollback = TRY(PlanRollback(staging.pins.writer, pin));
    SortedWriter writer(TRY(table_.LayoutWith({})), true, staging, options_.target_file_bytes);
    for (const DataFile& file : rollback.copied) TRY(writer.AddFile(file));
    Delivery delivery{.replaces = std::move(rollback.removed), .is_rollback = true};
    delivery.deletes = TRY(StageDeletes({}, staging));
    delivery.files = TRY(writer.Finish(0));
    TRY(ChooseInstants(delivery));
    return delivery;
  }

 private:
  Result<KeyedRollback> PlanRollback(const std::string& writer, const PinnedPoint& pin) const {
    const std::optional<Savepoint> savepoint = TRY(savepoints_.For(writer, pin));
    return savepoint ? PlanKeyedRollback(storage_, table_, *savepoint) : KeyedRollback();
  }

  // No plan is drafted for a table that another engine has written to. So the rows that wait can
  // still go to a new path.
  Status Refresh() {
    TRY(table_.Refresh());
    TRY(LastWriterOf(table_.State(), table_.Path()));
    rows_.Trim();
    return {};
  }

  // A file may have rows of several shards, so only the committer knows all that it loses.
  Status CopyWithout(const RowIds& deleted, const Staging& staging, Delivery& delivery) {
    SortedWriter writer(TRY(table_.LayoutToWrite()), true, staging, options_.target_file_bytes);
    for (const auto& entry : TRY(rows_.Delete(deleted))) {
      delivery.replaces.push_back(RelativePathOf(entry.first));
      TRY(writer.AddFile(table_.State().files.at(entry.first)));
    }
    std::ranges::move(TRY(writer.Finish(0, deleted)), std::back_inserter(delivery.files));
    return {};
  }

  std::string RelativePathOf(const std::string& path) const {
    return std::string(RelativeTo(options_.path, path).value_or(path));
  }

  // Returns the ids of the rows that the changes delete.
  Result<RowIds> AddChanges(const RowScan& changes, SortedWriter& writer) const {
    const bool converts = writer.Columns() != columns_.Written();
    const RowConverter converter = TRY(RowConverter::For(columns_.Written(), writer.Columns()));
    constexpr size_t kIdsAtOnce = 100'000;
    RowIds deleted;
    std::vector<RowId> pending;
    TupleWriter with_id;
    TupleWriter extended;
    TupleWriter converted;
    TRY(changes([&](TupleView staged) -> Status {
      const IndexedChange change(staged);
      if (const std::optional<RowId> old = change.OldId()) pending.push_back(*old);
      if (pending.size() == kIdsAtOnce) deleted.AddAll(std::exchange(pending, {}));
      const std::optional<RowId> id = change.NewId();
      if (!id) return {};
      with_id.Reset(input_.size() + 1);
      for (size_t field = 0; field < input_.size(); ++field)
        CopyField(change.NewRow(), field, input_[field].type, with_id, field);
      with_id.SetText(input_.size(), std::string_view(id->Text()));
      const TupleView row = columns_.Extend(with_id.View(), extended);
      return writer.Add(*id, converts ? converter.Convert(row, converted) : row);
    }));
    deleted.AddAll(std::move(pending));
    return deleted;
  }

  // Null unless Hudi is the table's own format, or one of its targets.
  Result<const TableState*> HudiView() const {
    if (options_.format == TableFormat::kHudi) return &table_.State();
    if (!std::ranges::contains(options_.targets, TableFormat::kHudi)) return nullptr;
    const Table& hudi = *table_.OtherFormats().at(TableFormat::kHudi);
    TRY(hudi.Reader().Refresh());
    return &hudi.State();
  }

  // Gives the delivery its own instant, and its files the one for their names. That stays the
  // same until a Hudi target has completed it. So Hudi reaches the table's head in one atomic step,
  // however many commits it lacks.
  Status ChooseInstants(Delivery& delivery) const {
    const TableState* hudi = TRY(HudiView());
    const std::string completed = hudi == nullptr ? "" : hudi->last_commit;
    const std::string recorded = delivery.replaces.empty() ? "" : TRY(cleaner_.LastRecorded());
    delivery.instant = table_.NextInstant(std::max(completed, recorded));
    const std::string open = LatestInstant(table_.State());
    NameForInstant(hudi != nullptr && open > completed ? open : delivery.instant, delivery.files);
    return {};
  }

  Result<std::vector<KeyedFile>> DescribeFiles() {
    const TableState* hudi = HudiView().value_or(nullptr);
    std::vector<KeyedFile> files;
    for (const auto& [path, file] : table_.State().files) {
      const bool is_in_hudi = hudi != nullptr && hudi->files.contains(path);
      const auto rows = TRY(rows_.RowsOf(path));
      files.push_back({&file, rows, is_in_hudi ? hudi->files.at(path).hudi_logs : 0});
    }
    return files;
  }

  TableOptions options_;
  Schema input_;
  std::vector<size_t> key_fields_;
  /// Those of them that are text, and name partitions.
  std::vector<size_t> folder_key_fields_;
  std::optional<size_t> order_field_;
  SinkColumns columns_;
  Storage& storage_;
  SinkTable table_;
  ReplacedFileCleaner cleaner_;
  Savepoints savepoints_;
  LiveRows rows_;
  KeyedRules rules_;
  DeliveryCommitter committer_;
  bool is_mostly_deleted_ = false;
  Micros under_load_until_ = kNoTime;
};

}  // namespace

Result<std::unique_ptr<Destination>> MakeKeyedSink(const TableOptions& options,
                                                   const Schema& schema, Storage& storage) {
  const TableOptions named = WithPortableNames(options);
  const Schema input = tailrace::WithPortableNames(schema);
  if (FindColumn(input, kRowIdColumn))
    return Invalid("a keyed table has a column '{}' of its own. Rename the input's", kRowIdColumn);
  Schema with_id = input;
  with_id.push_back({kRowIdColumn});
  auto sink =
      std::make_unique<KeyedSink>(named, input, TRY(SinkColumns::For(with_id, named)), storage);
  TRY(sink->FindKeyFields());
  return sink;
}

}  // namespace tailrace::lake
