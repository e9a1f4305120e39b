#include "connectors/lake/keyed/keyed_sink.h"

#include <algorithm>

#include "common/row/portable_name.h"
#include "common/row/row_converter.h"
#include "connectors/lake/keyed/keyed_compaction.h"
#include "connectors/lake/keyed/keyed_rollback.h"
#include "connectors/lake/keyed/keyed_rules.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/sink/sink_columns.h"

namespace tailrace::lake {
namespace {

// A compaction of this much holds up new rows only briefly, so they wait for it.
constexpr int64_t kBriefCompactionBytes = 4 * kMiB;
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

class KeyedSink : public Destination {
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
  bool IsShared() const override { return true; }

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

  Result<Delivery> Prepare(const RowScan& changes, const Marker& marker,
                           const Staging& staging) override {
    TRY(Refresh());
    TRY(savepoints_.TakeDue(staging.pins));
    const bool copies = options_.write_mode == WriteMode::kCopyOnWrite;
    SortedWriter writer(TRY(table_.LayoutToWrite()), copies, staging, options_.target_file_bytes);
    const RowIds deleted = TRY(AddChanges(changes, writer));
    const Micros interval = std::max(options_.commit_interval, kSecond);
    if (deleted.Count() >= kHeavyLoad * interval / kSecond)
      under_load_until_ = SteadyNow() + (2 * interval);
    Delivery delivery{.marker = marker, .deletes = TRY(StageDeletes(deleted, staging))};
    if (copies) {
      for (const auto& entry : TRY(rows_.Delete(deleted))) {
        delivery.replaces.push_back(RelativePathOf(entry.first));
        TRY(writer.AddFile(table_.State().files.at(entry.first)));
      }
    }
    delivery.files = TRY(writer.Finish(TRY(ChooseInstants(delivery)), deleted));
    return delivery;
  }

  Result<std::optional<Delivery>> PrepareCompaction(const Marker& marker,
                                                    const Staging& staging) override {
    TRY(Refresh());
    TRY(savepoints_.DropUnpinned(staging.pins));
    const std::vector<KeyedFile> files = TRY(DescribeFiles());
    if (!compaction_) TRY(StartCompaction(files, staging));
    if (!compaction_ || (!compaction_->IsReady() && !MustAwaitCompaction(files)))
      return std::nullopt;
    const std::unique_ptr<KeyedCompaction> compaction = std::move(compaction_);
    Delivery delivery{marker};
    for (const DataFile& file : compaction->Inputs())
      delivery.replaces.push_back(RelativePathOf(file.path));
    delivery.files = TRY(compaction->Take(staging, TRY(ChooseInstants(delivery))));
    return delivery;
  }

  CompactionPhase Compaction() const override {
    if (!compaction_) return CompactionPhase::kNone;
    return compaction_->IsReady() ? CompactionPhase::kReady : CompactionPhase::kRunning;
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
    delivery.files = TRY(writer.Finish(TRY(ChooseInstants(delivery))));
    return delivery;
  }

 private:
  Result<KeyedRollback> PlanRollback(const std::string& writer, const PinnedPoint& pin) const {
    const std::optional<Savepoint> savepoint = TRY(savepoints_.For(writer, pin));
    return savepoint ? PlanKeyedRollback(storage_, table_, *savepoint) : KeyedRollback();
  }

  // No plan is drafted for a table that another engine has written to. So the rows that wait can
  // still go to a new path. A compaction under way is given up too, or it would be offered for
  // ever.
  Status Refresh() {
    Status refreshed = table_.Refresh().and_then([this] {
      return LastWriterOf(table_.State(), table_.Path()).transform([](const auto&) {});
    });
    refreshed ? rows_.Trim() : compaction_.reset();
    return refreshed;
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

  // Gives the delivery its own instant, and returns the one for its files' names. That stays the
  // same until a Hudi target has completed it. So Hudi reaches the table's head in one atomic step,
  // however many commits it lacks.
  Result<std::string> ChooseInstants(Delivery& delivery) const {
    const TableState* hudi = TRY(HudiView());
    const std::string completed = hudi == nullptr ? "" : hudi->last_commit;
    const std::string recorded = delivery.replaces.empty() ? "" : TRY(cleaner_.LastRecorded());
    delivery.instant = table_.NextInstant(std::max(completed, recorded));
    std::string open = LatestInstant(table_.State());
    return hudi != nullptr && open > completed ? open : delivery.instant;
  }

  Result<std::vector<KeyedFile>> DescribeFiles() {
    const TableState* hudi = HudiView().value_or(nullptr);
    std::vector<KeyedFile> files;
    for (const auto& [path, file] : table_.State().files) {
      const bool is_in_hudi = hudi != nullptr && hudi->files.contains(path);
      files.push_back(
          {&file, TRY(rows_.RowsOf(path)), is_in_hudi ? hudi->files.at(path).hudi_logs : 0});
    }
    return files;
  }

  Status StartCompaction(std::span<const KeyedFile> files, const Staging& staging) {
    std::vector<DataFile> chosen = ChooseKeyedCompaction(
        files, static_cast<int64_t>(options_.target_file_bytes), SteadyNow() < under_load_until_);
    if (chosen.empty()) return {};
    compaction_ = std::make_unique<KeyedCompaction>(
        TRY(table_.LayoutWith({})), std::move(chosen), staging,
        fmt::format("{}/compaction-{}", staging.spill_folder, Checksum::Of(options_.path)),
        options_.target_file_bytes);
    return {};
  }

  // With copy-on-write, the next delivery could replace the files that it is reading.
  bool MustAwaitCompaction(std::span<const KeyedFile> files) const {
    int64_t bytes = 0;
    for (const DataFile& file : compaction_->Inputs()) bytes += file.bytes;
    return options_.write_mode == WriteMode::kCopyOnWrite || bytes <= kBriefCompactionBytes ||
           IsMostlyDeleted(files);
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
  std::unique_ptr<KeyedCompaction> compaction_;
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
