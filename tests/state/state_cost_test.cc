// Counts what state costs the changelog and the store.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <rocksdb/perf_context.h>

#include "common/base/hash.h"
#include "common/base/scratch_folder.h"
#include "common/base/units.h"
#include "state/changelog_replay.h"
#include "support/state_rig.h"

namespace tailrace::test {
namespace {

constexpr size_t kPlainValue = 0;
constexpr size_t kPlainMap = 2;
constexpr size_t kExpiringValue = 3;
constexpr size_t kExpiringList = 4;

struct Costs {
  size_t logged = 0;
  size_t stored = 0;

  bool operator==(const Costs&) const = default;
};

struct Counted {
  explicit Counted(size_t memory_bytes = 64 * kMiB)
      : state(*store, clock, {Layout(), 0, 1, memory_bytes}) {}

  void Call(const std::string& key, FunctionRef<void()> act) {
    state.Begin(key, Hash(key));
    act();
    state.Commit();
  }

  Costs EndBatch(bool writes_back) {
    const FrozenState frozen = state.Freeze(writes_back);
    Costs costs;
    if (!frozen.logged.Empty()) {
      ChangelogReader reader(changelogs.emplace_back(ChangelogOf(frozen)));
      while (Must(reader.Next()) != nullptr) ++costs.logged;
    }
    for (std::string_view rest = frozen.written_back.View(); !rest.empty(); TakeChange(rest))
      ++costs.stored;
    Must(store->Apply(std::array{frozen.written_back.View()}, {}));
    state.Release();
    return costs;
  }

  size_t FireUntil(Micros time) {
    size_t fired = 0;
    for (std::string key; timers.NextTime(TimerClock::kEvent) <= time;)
      fired += timers.TakeNext(TimerClock::kEvent, time, key) ? 1 : 0;
    return fired;
  }

  ScratchFolder folder;
  std::unique_ptr<Store> store = Must(Store::Open(folder / "db", 16 * kMiB));
  ManualClock clock;
  KeyedState state;
  Variables& variables = state.GetVariables();
  Timers& timers = state.GetTimers();
  std::vector<Changelog> changelogs;
};

TEST_CASE("What is set and deleted within a batch costs nothing") {
  Counted run;
  run.Call("key", [&] {
    run.timers.Set(TimerClock::kEvent, 5, "tag");
    run.variables.Append(kExpiringList, "expiring");
  });
  run.Call("key", [&] {
    run.timers.DeleteTagged("tag");
    run.variables.Clear(kExpiringList);
  });
  CHECK(run.EndBatch(true) == Costs{0, 0});
}

TEST_CASE("Keys with large maps do not fill a batch with a few changes") {
  constexpr size_t kKeys = 50;
  constexpr size_t kItems = 400;
  // Their items just fill a batch, or fill it twice over.
  Counted run(GENERATE(8700 * kKiB, 4 * kMiB));
  size_t batches = 0;
  for (size_t row = 0; row < 4 * kKeys * kItems; ++row) {
    run.Call(std::to_string(row % kKeys), [&] {
      const std::string item = std::to_string(row / kKeys % kItems);
      REQUIRE(run.variables.Get(kPlainMap, item).has_value() == (row >= kKeys * kItems));
      if (row < kKeys * kItems) run.variables.Put(kPlainMap, item, "seen");
      run.variables.Put(kPlainValue, "", item);
    });
    if (!run.state.IsFull()) continue;
    run.EndBatch(run.state.WantsWriteBack());
    ++batches;
  }
  CHECK(batches > 0);
  CHECK(batches < 60);
}

TEST_CASE("A key that its timer empties frees its memory at once, unless a delete must be logged") {
  Counted run;
  const auto fill = [&](const std::string& key, Micros time) {
    run.Call(key, [&] {
      run.timers.Set(TimerClock::kEvent, time, "");
      run.variables.Put(kPlainValue, "", "value");
    });
  };
  const auto fire = [&](Micros time) {
    std::string key;
    REQUIRE(run.timers.TakeNext(TimerClock::kEvent, time, key));
    run.Call(key, [&] { run.variables.Clear(kPlainValue); });
    run.state.DiscardIfEmptied();
  };
  fill("logged", 2);
  const size_t one_key = run.state.CachedBytes();
  CHECK(run.EndBatch(false) == Costs{2, 0});
  fill("brief", 1);
  fill("stays!", 3);
  fire(1);
  CHECK(run.state.CachedBytes() == 2 * one_key);
  fire(2);
  CHECK(run.EndBatch(false) == Costs{4, 0});
  CHECK(run.state.CachedBytes() == one_key);
}

TEST_CASE("What is set and deleted between two write-backs reaches no store, even in a replay") {
  constexpr size_t kKeys = 10'000;
  Counted run;
  for (size_t i = 0; i < kKeys; ++i) {
    run.Call(KeyNumbered(i), [&] {
      run.variables.Put(kPlainValue, {}, "value");
      run.timers.Set(TimerClock::kEvent, static_cast<Micros>(i % 7), "");
    });
  }
  CHECK(run.EndBatch(false) == Costs{2 * kKeys, 0});
  CHECK(run.FireUntil(7) == kKeys);
  for (size_t i = 0; i < kKeys; ++i)
    run.Call(KeyNumbered(i), [&] { run.variables.Clear(kPlainValue); });
  CHECK(run.EndBatch(true) == Costs{2 * kKeys, 0});
  CHECK(run.state.CachedBytes() == 0);

  ChangelogReplay replay(*run.store, 64 * kMiB);
  for (const Changelog& changelog : run.changelogs) Must(replay.Add(changelog, {}));
  Must(replay.Finish({}));
  for (const SpaceId space : {Layout().TimerSpace(), Layout().variables[kPlainValue].space}) {
    const StoreCursor cursor = run.store->SeekSpace(space);
    CHECK_FALSE(cursor.Valid());
    CHECK(cursor.TombstonesPassed() == 0);
  }
}

TEST_CASE("Moving a tagged timer later is one change") {
  Counted run;
  for (const auto& step : {std::pair<Micros, Costs>{5, {2, 4}}, {9, {1, 1}}, {7, {1, 1}}}) {
    run.Call("key", [&] { run.timers.Set(TimerClock::kEvent, step.first, "tag"); });
    CHECK(run.EndBatch(true) == step.second);
  }
  CHECK(Must(Timers::SummarizeStored(*run.store, Layout(), TimerClock::kEvent)).latest == 7);
}

TEST_CASE("Timers that are deleted long before their time call for no write-back") {
  Counted run(kMiB);
  for (size_t i = 0; i < 100'000; ++i) {
    run.Call(KeyNumbered(i), [&] { run.timers.Set(TimerClock::kEvent, kDay, "tag"); });
    run.Call(KeyNumbered(i), [&] { run.timers.DeleteTagged("tag"); });
    if (i % 100 == 0) run.EndBatch(false);
  }
  CHECK_FALSE(run.state.WantsWriteBack());
}

TEST_CASE("Timers fire in the order of their times and keys, wherever they wait") {
  constexpr size_t kKeys = 12'000;
  Counted run(GENERATE(100 * kKiB, 64 * kMiB));
  std::vector<std::pair<Micros, std::string>> expected;
  for (size_t i = 0; i < kKeys; ++i) {
    const auto time = static_cast<Micros>(i * 7919 % 50);
    const std::string key = KeyNumbered(i);
    expected.emplace_back(time, key);
    run.Call(key, [&] { run.timers.Set(TimerClock::kEvent, time, ""); });
    if (i == kKeys / 4 || i == kKeys / 2) run.EndBatch(true);
  }
  std::vector<std::pair<Micros, std::string>> fired;
  for (std::string key; run.timers.NextTime(TimerClock::kEvent) != kNever;) {
    if (const auto timer = run.timers.TakeNext(TimerClock::kEvent, kDay, key))
      fired.emplace_back(timer->time, key);
    if (fired.size() == kKeys / 3) run.EndBatch(true);
  }
  std::ranges::sort(expected);
  CHECK((fired == expected));
  run.EndBatch(true);
  CHECK_FALSE(run.store->SeekSpace(Layout().TimerIndexSpace(TimerClock::kEvent)).Valid());
  CHECK_FALSE(run.store->SeekSpace(Layout().TimerSpace()).Valid());
}

TEST_CASE("Many values share entries of the expiry index, and leave nothing once they expire") {
  constexpr size_t kKeys = 20'000;
  Counted run(GENERATE(100 * kKiB, 64 * kMiB));
  for (size_t i = 0; i < kKeys; ++i) {
    run.clock.now = static_cast<Micros>(i / 100);
    run.Call(KeyNumbered(i), [&] { run.variables.Put(kExpiringValue, {}, "value"); });
  }
  CHECK(run.EndBatch(true).stored < kKeys + (kKeys / 20));
  CHECK(run.state.Sweep(kTtl + 49, SIZE_MAX) == 5000);
  run.EndBatch(true);
  CHECK(run.state.Sweep(kTtl + 199, SIZE_MAX) == kKeys - 5000);
  run.EndBatch(true);
  CHECK(run.state.NextExpiry() == kNever);
  CHECK(run.state.CachedBytes() == 0);
  CHECK_FALSE(run.store->SeekSpace(Layout().ExpiryIndexSpace()).Valid());
  CHECK_FALSE(run.store->SeekSpace(Layout().variables[kExpiringValue].space).Valid());
}

TEST_CASE("A map that is used as a queue passes each of the store's entries only a few times") {
  constexpr size_t kLength = 3000;
  // With the pinned item, the tombstones are in the middle.
  const bool has_pinned_item = GENERATE(false, true);
  const size_t rows_in_batch = kLength / GENERATE(1, 3);
  Counted run(100 * kKiB);
  const auto subkey = [](size_t i) { return fmt::format("{:06}", i); };
  run.Call("key", [&] {
    if (has_pinned_item) run.variables.Put(kPlainMap, "0", "pinned");
    for (size_t i = 0; i < kLength; ++i) run.variables.Put(kPlainMap, subkey(i), "value");
  });
  run.EndBatch(true);

  const rocksdb::PerfContext& work = *rocksdb::get_perf_context();
  const uint64_t before = work.iter_next_count + work.internal_delete_skipped_count;
  for (size_t i = 0; i < 2 * kLength; ++i) {
    run.Call("key", [&] {
      run.variables.Put(kPlainMap, subkey(i + kLength), "value");
      std::string oldest;
      run.variables.Scan(kPlainMap, {}, [&](std::string_view found, std::string_view) {
        oldest = found;
        return found == "0";
      });
      REQUIRE(oldest == subkey(i));
      run.variables.Remove(kPlainMap, oldest);
    });
    if ((i + 1) % rows_in_batch == 0) run.EndBatch(true);
  }
  const uint64_t steps = work.iter_next_count + work.internal_delete_skipped_count - before;
  CHECK(steps > kLength);
  CHECK(steps < 40 * kLength);
}

TEST_CASE("A scan removes the expired items that it had to pass") {
  Counted run;
  run.Call("key", [&] {
    for (int i = 0; i < 100; ++i) run.variables.Append(kExpiringList, "old");
  });
  run.clock.now = kTtl;
  run.Call("key", [&] {
    run.variables.Scan(kExpiringList, {}, [](std::string_view, std::string_view) { return false; });
  });
  CHECK(run.variables.TakeActivity().expired == 100);
  CHECK(run.state.NextExpiry() == kNever);
  CHECK(run.EndBatch(true) == Costs{0, 0});
}

TEST_CASE("Scans of very many expired items stay within the cache's memory") {
  constexpr size_t kMemory = 4 * kMiB;
  Counted run(kMemory);
  run.Call("key", [&] {
    for (int i = 0; i < 50'000; ++i) run.variables.Append(kExpiringList, "old");
  });
  run.EndBatch(true);
  run.clock.now = kTtl;
  for (int scan = 0; scan < 8; ++scan) {
    run.Call("key",
             [&] { run.variables.Scan(kExpiringList, {}, [](auto, auto) { return false; }); });
  }
  CHECK(run.variables.TakeActivity().expired > 0);
  CHECK(run.state.CachedBytes() < kMemory / 3 * 2);
}

}  // namespace
}  // namespace tailrace::test
