#include "engine/inspect/state_reader.h"

#include "common/base/hash.h"
#include "common/base/scratch_folder.h"
#include "common/base/units.h"
#include "engine/checkpoint/history.h"
#include "engine/checkpoint/local_state.h"
#include "engine/inspect/state_rows.h"

namespace tailrace {
namespace {

constexpr size_t kStoreMemoryBytes = 64 * kMiB;

// What a query asks for, in the terms of one batch.
struct Selection {
  Commit commit;
  StateRowDecoder decoder;
  /// Empty for all keys.
  std::string key;
  std::optional<BatchId> seeded_in;
};

Result<Selection> Select(const CheckpointLog& log, const StateQuery& query, bool is_feed) {
  Commit commit = TRY(FindBatch(log, query.batch));
  const Topology topology = TRY(log.ReadTopology(commit));
  const std::string location = fmt::format("batch {} of {}", commit.batch, log.Path());
  StateRowDecoder decoder =
      TRY(At(location, StateRowDecoder::For(topology, query.op, query.variable, is_feed)));
  std::string key = query.key.empty() ? "" : TRY(decoder.EncodeKey(query.key));
  return Selection{std::move(commit), std::move(decoder), std::move(key),
                   topology.operators.at(query.op).seeded_in};
}

// The selected entries of a restored batch.
class StoredEntries {
 public:
  static Result<std::unique_ptr<StoredEntries>> Open(const CheckpointLog& log, const Commit& commit,
                                                     const Selection& selection,
                                                     const std::string& scratch) {
    auto folder = scratch.empty() ? std::make_unique<ScratchFolder>()
                                  : std::make_unique<ScratchFolder>(scratch);
    SharedWorkProgress bytes;
    LocalState local =
        TRY(LocalState::Restore(log, commit, *folder / "state", kStoreMemoryBytes, bytes));
    const Store& store = local.GetStore();
    const SpaceId space = selection.decoder.Space();
    StoreCursor cursor = selection.key.empty()
                             ? store.SeekSpace(space)
                             : store.Seek({space, GroupOf(Hash(selection.key)), selection.key}, {});
    return std::make_unique<StoredEntries>(std::move(folder), std::move(local), std::move(cursor));
  }

  StoredEntries(std::unique_ptr<ScratchFolder> folder, LocalState local, StoreCursor cursor)
      : folder_(std::move(folder)), local_(std::move(local)), cursor_(std::move(cursor)) {}

  Result<std::optional<TupleView>> NextRow(StateRowDecoder& decoder, BatchId batch, Micros now) {
    while (cursor_.Valid()) {
      const auto row =
          decoder.Decode({ChangeKind::kPut, cursor_.StoredKey(), cursor_.Value()}, batch, now);
      cursor_.Next();
      if (row) return row;
    }
    TRY(cursor_.Outcome());
    return std::nullopt;
  }

 private:
  std::unique_ptr<ScratchFolder> folder_;
  LocalState local_;
  StoreCursor cursor_;
};

class StateCursor : public RowCursor {
 public:
  StateCursor(Selection selection, std::unique_ptr<StoredEntries> entries)
      : selection_(std::move(selection)), entries_(std::move(entries)) {}

  const Schema& Columns() const override { return selection_.decoder.Columns(); }
  Result<std::optional<TupleView>> Next() override {
    return entries_->NextRow(selection_.decoder, selection_.commit.batch, selection_.commit.time);
  }

 private:
  Selection selection_;
  std::unique_ptr<StoredEntries> entries_;
};

class ChangeCursor : public RowCursor {
 public:
  ChangeCursor(CheckpointLog log, Selection selection, BatchId first)
      : log_(std::move(log)), selection_(std::move(selection)), batch_(first.Previous()) {}

  const Schema& Columns() const override { return selection_.decoder.Columns(); }

  Result<std::optional<TupleView>> Next() override {
    while (true) {
      if (const auto row =
              TRY(seeded_ ? seeded_->NextRow(selection_.decoder, batch_, kNoTime) : NextChange())) {
        return row;
      }
      if (batch_ == selection_.commit.batch) return std::nullopt;
      batch_ = batch_.Next();
      const Status loaded = Load(batch_);
      // If retention has removed the batch meanwhile, report that instead of a missing file.
      if (!loaded) TRY(FindBatch(log_, fmt::to_string(batch_)));
      TRY(loaded);
    }
  }

 private:
  Status Load(BatchId batch) {
    const Commit commit = TRY(log_.Read(batch));
    seeded_.reset();
    if (selection_.seeded_in == batch) {
      seeded_ = TRY(StoredEntries::Open(log_, commit, selection_, ""));
    } else if (commit.changelog) {
      changelog_ = ChangelogReader(TRY(log_.ReadChangelog(*commit.changelog)));
    }
    return {};
  }

  Result<std::optional<TupleView>> NextChange() {
    while (const Change* change = TRY(changelog_.Next())) {
      const StoredPrefix prefix = StoredPrefix::Split(change->key).first;
      if (prefix.space != selection_.decoder.Space()) continue;
      if (!selection_.key.empty() && prefix.key != selection_.key) continue;
      if (const auto row = selection_.decoder.Decode(*change, batch_, kNoTime)) return row;
    }
    return std::nullopt;
  }

  CheckpointLog log_;
  Selection selection_;
  BatchId batch_;
  /// A batch that seeded the operator has no changelog, so its changes are read from its snapshot.
  std::unique_ptr<StoredEntries> seeded_;
  ChangelogReader changelog_;
};

class FlatCursor : public RowCursor {
 public:
  explicit FlatCursor(std::unique_ptr<RowCursor> state) : state_(std::move(state)) {
    for (const Field& column : state_->Columns()) {
      const Schema fields = IsSpread(column) ? column.type.children : Schema{column};
      columns_.insert(columns_.end(), fields.begin(), fields.end());
    }
  }

  const Schema& Columns() const override { return columns_; }

  Result<std::optional<TupleView>> Next() override {
    const std::optional<TupleView> row = TRY(state_->Next());
    if (!row) return row;
    flat_.Reset(columns_.size());
    size_t next = 0;
    for (size_t i = 0; i < state_->Columns().size(); ++i) {
      const Field& column = state_->Columns()[i];
      if (!IsSpread(column)) CopyField(*row, i, column.type, flat_, next++);
      for (size_t from = 0; IsSpread(column) && from < column.type.children.size();
           ++from, ++next) {
        if (!row->IsNull(i)) CopyField(row->Nested(i), from, columns_[next].type, flat_, next);
      }
    }
    return flat_.View();
  }

 private:
  static bool IsSpread(const Field& column) {
    return column.type.kind == TypeKind::kStruct && column.name != "map_key";
  }

  std::unique_ptr<RowCursor> state_;
  Schema columns_;
  TupleWriter flat_;
};

// Restores one shard at a time.
class ShardsCursor : public RowCursor {
 public:
  using OpenShard = std::function<Result<std::unique_ptr<RowCursor>>(CheckpointLog)>;

  static Result<std::unique_ptr<RowCursor>> Over(std::vector<CheckpointLog> logs, OpenShard open) {
    auto cursor = std::make_unique<ShardsCursor>();
    cursor->logs_ = std::move(logs);
    cursor->open_ = std::move(open);
    cursor->rows_ = TRY(cursor->open_(std::move(cursor->logs_[0])));
    cursor->columns_ = cursor->rows_->Columns();
    return cursor;
  }

  const Schema& Columns() const override { return columns_; }

  Result<std::optional<TupleView>> Next() override {
    while (true) {
      const std::optional<TupleView> row = TRY(rows_->Next());
      if (row || at_ + 1 == logs_.size()) return row;
      rows_.reset();
      rows_ = TRY(open_(std::move(logs_[++at_])));
      if (rows_->Columns() != columns_) {
        return Invalid(
            "shard {} has other columns there than shard 0, as in the middle of an upgrade. Let "
            "that end, or choose one with --shard",
            at_);
      }
    }
  }

 private:
  std::vector<CheckpointLog> logs_;
  OpenShard open_;
  size_t at_ = 0;
  std::unique_ptr<RowCursor> rows_;
  Schema columns_;
};

Result<std::unique_ptr<RowCursor>> ReadShardsState(const CheckpointLog& log,
                                                   const StateQuery& query) {
  return DespiteExpiry(log, [&]() -> Result<std::unique_ptr<RowCursor>> {
    Selection selection = TRY(Select(log, query, false));
    auto entries = TRY(StoredEntries::Open(log, selection.commit, selection, query.scratch));
    return std::make_unique<StateCursor>(std::move(selection), std::move(entries));
  });
}

Result<std::unique_ptr<RowCursor>> ReadShardsChanges(CheckpointLog log, const StateQuery& query,
                                                     const std::string& first) {
  Selection selection = TRY(DespiteExpiry(log, [&] { return Select(log, query, true); }));
  const BatchId first_batch = TRY(FindBatch(log, first)).batch;
  if (first_batch > selection.commit.batch) {
    return Invalid("the changes would start at batch {} and end at {}. Give the earlier one first",
                   first_batch, selection.commit.batch);
  }
  // The batches between a pin and the retained ones are gone. Report such a gap before the first
  // row.
  if (first_batch < selection.commit.batch) TRY(FindBatch(log, fmt::to_string(first_batch.Next())));
  return std::make_unique<ChangeCursor>(std::move(log), std::move(selection), first_batch);
}

}  // namespace

Result<std::unique_ptr<RowCursor>> ReadState(Storage& storage, const StateQuery& query) {
  return ShardsCursor::Over(
      TRY(OpenShards(storage, query.checkpoint, query.shard, query.batch)),
      [query](const CheckpointLog& log) { return ReadShardsState(log, query); });
}

Result<std::unique_ptr<RowCursor>> ReadChanges(Storage& storage, const StateQuery& query,
                                               const std::string& first) {
  std::vector<CheckpointLog> logs = TRY(OpenShards(storage, query.checkpoint, query.shard, first));
  if (!query.shard) TRY(CheckNamesAllShards(logs[0], query.batch));
  return ShardsCursor::Over(std::move(logs), [query, first](CheckpointLog log) {
    return ReadShardsChanges(std::move(log), query, first);
  });
}

std::unique_ptr<RowCursor> Flatten(std::unique_ptr<RowCursor> state) {
  return std::make_unique<FlatCursor>(std::move(state));
}

}  // namespace tailrace
