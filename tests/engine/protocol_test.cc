// Drives the commit and publishing protocol through seeded orders of failures, lost replies,
// crashes, and owners that freeze between any two requests while others take over.

#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "common/log.h"
#include "connectors/file/file_sink.h"
#include "connectors/lake/sink/table_sink.h"
#include "connectors/lake/sync/table_sync.h"
#include "connectors/lake/table.h"
#include "connectors/lake/table_rows.h"
#include "engine/checkpoint/retention.h"
#include "engine/publish/plan_runner.h"
#include "engine/recovery.h"
#include "engine/staged_rows.h"
#include "engine/testing/memory_storage.h"
#include "support/must.h"

namespace tailrace::test {
namespace {

using Fault = MemoryStorage::Fault;
using lake::TableFormat;

constexpr std::array kFormats = {TableFormat::kDelta, TableFormat::kIceberg, TableFormat::kHudi};

struct World {
  MemoryStorage storage;
  std::mt19937 random;
  /// Without one, the sink is a folder of files.
  std::optional<TableFormat> table;
  Micros now = 0;

  bool OneIn(unsigned count) { return random() % count == 0; }
};

// A daemon whose source counts from 0 and whose sink gets each number.
class Owner {
 public:
  explicit Owner(World& world)
      : world_(world), log_(CheckpointLog::Open(world.storage, "/checkpoint", "p")) {
    if (world.table) {
      lake::TableOptions options{
          {"/out", *world.table}, {kFormats.begin(), kFormats.end()}, {{"other"}}};
      std::erase(options.targets, *world.table);
      options.care = {.retention = 0, .max_history = 3};
      followers_ = lake::MakeTableSyncs(
          world.storage, {{"/out", *world.table}, options.targets, "", options.care});
      sinks_.emplace_back(
          Must(lake::MakeTableSink(options, graph_.sinks[0].schema, world.storage)));
    } else {
      sinks_.emplace_back(MakeFileSink({"/out"},
                                       Encoder(RecordFormat::kCsv, graph_.sinks[0].schema),
                                       world.storage, "p", "out"));
    }
  }

  Status Start() {
    if (!log_) return std::unexpected(log_.error());
    head_ = TRY(log_->Acquire(true, ++world_.now));
    Recovery recovery = TRY(PlanRecovery(
        {graph_, {}, sinks_, {}, world_.storage, metrics_, WallClock()}, {}, *log_, head_));
    progress_ = {recovery.stored.progress};
    progress_.sources["numbers"].partitions.resize(1);
    Destination& destination = *std::get<std::unique_ptr<Destination>>(sinks_[0]);
    TRY(destination.Create());

    runner_ = std::make_unique<PlanRunner>(*log_, destination, "p", "out", kMiB);
    for (const Commit& commit : recovery.unpublished[0]) runner_->Queue().Enqueue(commit);
    return {};
  }

  // As in the daemon, a failed commit is the end, and all else is tried again.
  Status Live(unsigned steps) {
    TRY(Start());
    for (; steps > 0; --steps) {
      TRY(CommitOneRow());
      while (!world_.OneIn(4)) std::ignore = runner_->Step();
      if (world_.OneIn(3)) std::ignore = Sync();
      if (world_.OneIn(4)) std::ignore = DeleteExpired(*log_, head_, world_.now);
    }
    return {};
  }

  Status PublishAll() {
    while (runner_->HasUnfinishedWork() || runner_->Queue().GetBacklog().oldest_batch)
      TRY(runner_->Step());
    return Sync();
  }

  int64_t& NextNumber() { return progress_.sources["numbers"].partitions[0].offset; }

 private:
  Status Sync() {
    for (const auto& follower : followers_)
      TRY(follower->CatchUp([&] { return log_->CheckOwner(); }));
    return {};
  }

  Status CommitOneRow() {
    TupleWriter row;
    row.Reset(2);
    row.SetInt(0, NextNumber()++);
    ByteBuffer rows;
    AppendStagedRow(row.View(), rows);
    CommitRecord record = log_->Successor(head_, ++world_.now);
    record.output["out"] = TRY(CreateSealed(world_.storage, log_->Root(),
                                            log_->AttemptPath("output/out", record.batch),
                                            kOutputFormat, rows.View()));
    record.offsets = TRY(CreateRecord(world_.storage, log_->Root(),
                                      log_->AttemptPath("offsets", record.batch), progress_));
    record.unpublished_from["out"] =
        runner_->Queue().GetBacklog().oldest_batch.value_or(record.batch);
    // There is no state, so every batch is as good as a snapshot, and clean-up runs close behind.
    record.snapshot = SnapshotRef{head_.batch};
    head_ = TRY(log_->Append(record));
    runner_->Queue().Enqueue(head_);
    return {};
  }

  World& world_;
  PipelineSpec spec_{.name = "p", .sinks = {{.name = "out"}}};
  Graph graph_{.spec = &spec_,
               .sinks = {{spec_.sinks.data(), {{"n", {TypeKind::kInt64}}, {"other"}}}}};
  Metrics metrics_;
  std::vector<Sink> sinks_;
  Result<CheckpointLog> log_;
  Commit head_;
  OffsetsEntry progress_;
  std::vector<std::unique_ptr<Follower>> followers_;
  std::unique_ptr<PlanRunner> runner_;
};

std::multiset<int64_t> NumbersInFolder(const MemoryStorage& storage) {
  std::multiset<int64_t> numbers;
  for (const auto& [path, text] : storage.files) {
    if (!path.starts_with("/out/")) continue;
    for (size_t line = text.find('\n') + 1; line < text.size(); line = text.find('\n', line) + 1) {
      numbers.insert(std::stoll(text.substr(line)));
    }
  }
  return numbers;
}

std::multiset<int64_t> NumbersInTable(MemoryStorage& storage, TableFormat format) {
  const std::unique_ptr<RowCursor> rows =
      Must(lake::OpenTableRows(storage, {"/out", format}, {"n"}));
  std::multiset<int64_t> numbers;
  while (const std::optional<TupleView> row = Must(rows->Next())) numbers.insert(row->Int(0));
  return numbers;
}

TEST_CASE("Whatever befalls its owners, a destination gets each committed row once") {
  const auto table = GENERATE(
      values<std::optional<TableFormat>>({std::nullopt, kFormats[0], kFormats[1], kFormats[2]}));
  log::SetLevel(log::Level::kError);
  int64_t all_rows = 0;
  int woken_owners = 0;
  int compacted_tables = 0;
  for (unsigned seed = 0; seed < (table ? 60U : 600U); ++seed) {
    CAPTURE(seed, table.has_value(), table.value_or(kFormats[0]));
    World world{.random = std::mt19937(seed), .table = table};
    int frozen = 0;
    world.storage.intercept = [&] {
      if (frozen < 2 && world.OneIn(table ? 150 : 60)) {
        ++frozen;
        std::ignore = Owner(world).Live(world.random() % 6);
        --frozen;
        ++woken_owners;
      }
      if (!world.OneIn(80)) return Fault::kNone;
      return world.OneIn(2) ? Fault::kRefuse : Fault::kLoseReply;
    };
    for (int life = 0; life < 6; ++life)
      std::ignore = Owner(world).Live(world.random() % (table ? 16 : 8));

    world.storage.intercept = [] { return Fault::kNone; };
    Owner last(world);
    Must(last.Start());
    Must(last.PublishAll());
    std::multiset<int64_t> expected;
    for (int64_t number = 0; number < last.NextNumber(); ++number) expected.insert(number);
    all_rows += last.NextNumber();
    compacted_tables += std::ranges::any_of(
        world.storage.files, [](const auto& file) { return file.first.contains("_1-0-0_"); });
    for (const TableFormat format : kFormats) {
      REQUIRE((table ? NumbersInTable(world.storage, format) : NumbersInFolder(world.storage)) ==
              expected);
    }
  }
  CHECK(all_rows > 500);
  CHECK(woken_owners > 100);
  CHECK(compacted_tables >= (table ? 10 : 0));
}

}  // namespace
}  // namespace tailrace::test
