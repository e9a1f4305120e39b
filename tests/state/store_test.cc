#include "state/store.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <set>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <rocksdb/db.h>

#include "common/base/scratch_folder.h"
#include "common/base/units.h"
#include "connectors/storage/local_storage.h"
#include "engine/testing/memory_storage.h"
#include "state/snapshot.h"
#include "state/store_options.h"
#include "support/must.h"

namespace tailrace::test {
namespace {

constexpr StoredPrefix kPrefix{.space = 1, .group = 2, .key = "key"};

void PutOne(Store& store, std::string_view subkey) {
  ByteBuffer changes;
  AppendChange(ChangeKind::kPut, kPrefix, subkey, "value", changes);
  Must(store.Apply(std::array{changes.View()}, {}));
}

TEST_CASE("A store whose manifest has a record of another type is refused") {
  const ScratchFolder folder;
  PutOne(*Must(Store::Open(folder / "db", kMiB)), "");
  std::string name;
  std::ifstream(folder / "db/CURRENT") >> name;
  {
    std::fstream manifest(folder / ("db/" + name), std::ios::in | std::ios::out | std::ios::binary);
    std::array<char, 7> first_header{};
    REQUIRE(manifest.read(first_header.data(), first_header.size()));
    // The second record's type: one bit makes a whole record into one of a recycled log.
    manifest.seekp(LoadBytes<uint16_t>(&first_header[4]) + 6, std::ios::cur);
    REQUIRE(manifest.put(5));
  }
  const auto opened = Store::Open(folder / "db", kMiB);
  REQUIRE_FALSE(opened);
  CHECK(opened.error().message.contains("its manifest is damaged"));
}

TEST_CASE("A row that RocksDB takes for whole, but is not ours, is never read") {
  const ScratchFolder folder;
  PutOne(*Must(Store::Open(folder / "db", kMiB)), "");
  {
    std::unique_ptr<rocksdb::DB> db;
    REQUIRE(rocksdb::DB::Open(StoreOptionsFor(kMiB), folder / "db", &db).ok());
    ByteBuffer key;
    kPrefix.AppendTo(key);
    std::string stored;
    REQUIRE(db->Get({}, key.View(), &stored).ok());
    stored[0] = 'V';
    REQUIRE(db->Put({}, key.View(), stored).ok());
  }

  std::unique_ptr<Store> store = Must(Store::Open(folder / "db", kMiB));
  const int way = GENERATE(0, 1, 2);
  if (way == 0) {
    CHECK_FALSE(store->GetMany(std::array{kPrefix}, [](size_t, auto) { FAIL("it was read"); }));
  } else if (way == 1) {
    std::string value;
    CHECK(
        store->Get(kPrefix, {}, value).error().message.contains("a row's checksum does not match"));
  } else {
    const StoreCursor cursor = store->Seek(kPrefix, {});
    CHECK_FALSE(cursor.Valid());
    CHECK_FALSE(cursor.Outcome());
  }
  CHECK_FALSE(store->Apply({}, {}));
  store.reset();
  CHECK_FALSE(Store::Open(folder / "db", kMiB));
}

// Batches on both sides of the size at which they become files of their own. Keys start alike, and
// some differ only in trailing zeros.
TEST_CASE("Small and large batches leave the same entries as a map, in order, after reopening") {
  const ScratchFolder folder;
  // So little memory that filters change from whole to split on the way.
  const size_t memory_bytes = GENERATE(16 * kKiB, 64 * kMiB);
  std::unique_ptr<Store> store = Must(Store::Open(folder / "db", memory_bytes));
  std::mt19937 random(3);
  std::map<std::string, std::string> model;
  Stamp stamp;
  for (const size_t count : {20'000, 10, 30'000, 20'000, 300}) {
    stamp = {stamp.batch.Next(), std::to_string(count)};
    std::map<std::string, bool> changed;
    std::array<ByteBuffer, 2> runs;
    while (changed.size() < count) {
      const std::string subkey = std::string(random() % 3 * 35, 'p') +
                                 std::to_string(random() % 3000) + std::string(random() % 12, '\0');
      const bool is_put = random() % 4 > 0;
      if (!changed.emplace(subkey, is_put).second) continue;
      AppendChange(is_put ? ChangeKind::kPut : ChangeKind::kDelete, kPrefix, subkey,
                   is_put ? stamp.commit : "", runs.at(random() % 2));
      model[subkey] = stamp.commit;
      if (!is_put) model.erase(subkey);
    }
    Must(store->Apply(std::array{runs[0].View(), runs[1].View()}, stamp));
  }
  store.reset();
  store = Must(Store::Open(folder / "db", memory_bytes));
  CHECK(Must(store->ReadStamp()) == stamp);
  std::map<std::string, std::string> found;
  for (StoreCursor cursor = store->Seek(kPrefix, {}); cursor.Valid(); cursor.Next()) {
    found.emplace(cursor.Subkey(), cursor.Value());
  }
  CHECK((found == model));
  MemoryStorage storage;
  CHECK(UploadSnapshot(*store, Must(store->HoldFiles()), storage, "/base", "", {}));
}

TEST_CASE("A snapshot uploads only new files, and never one that the disk has changed") {
  const ScratchFolder folder;
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "db", kMiB));
  MemoryStorage storage;
  const auto upload = [&](const std::string& prefix, const SnapshotFiles& previous) {
    return UploadSnapshot(*store, Must(store->HoldFiles()), storage, "/base", prefix, previous);
  };
  const auto tables = [&](const std::string& prefix) {
    return std::ranges::count_if(storage.files, [&](const auto& file) {
      return file.first.starts_with("/base/" + prefix) && file.first.ends_with(".sst");
    });
  };
  PutOne(*store, "a");
  const SnapshotFiles first = Must(upload("first-", {}));
  PutOne(*store, "b");
  const SnapshotFiles second = Must(upload("second-", first));
  CHECK(second.size() == first.size() + 1);
  CHECK(tables("second-") == 1);

  std::fstream(folder / "db/" + first.begin()->first, std::ios::in | std::ios::out) << "harm";
  CHECK(upload("third-", {}).error().message.contains(first.begin()->first));
  CHECK_FALSE(storage.files.contains("/base/third-" + first.begin()->first));
}

TEST_CASE("A snapshot shares files with its store only if that is never used again") {
  const ScratchFolder folder;
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "db", kMiB));
  PutOne(*store, "a");
  LocalStorage storage;
  HeldFiles held = Must(store->HoldFiles());
  held.is_last_use = GENERATE(false, true);
  const SnapshotFiles files = Must(UploadSnapshot(*store, held, storage, folder / "base", "", {}));
  size_t shared = 0;
  for (const auto& [name, file] : files) {
    if (std::filesystem::hard_link_count(folder / ("base/" + file.path)) == 1) continue;
    CHECK(name.ends_with(".sst"));
    ++shared;
  }
  CHECK(shared == (held.is_last_use ? 1U : 0U));
  std::filesystem::create_directory(folder / "restored");
  SharedWorkProgress bytes;
  Must(DownloadSnapshot(files, storage, folder / "base", folder / "restored", bytes));
  CHECK(Must(Store::Open(folder / "restored", kMiB))->Seek(kPrefix, {}).Valid());
}

TEST_CASE("A small store's manifest starts anew, and snapshots on either side of that restore") {
  const ScratchFolder folder;
  const std::unique_ptr<Store> store = Must(Store::Open(folder / "db", kMiB));
  std::set<std::string> manifests;
  for (int flush = 0; flush < 100; ++flush) {
    const std::string subkey = std::to_string(flush);
    PutOne(*store, subkey);
    MemoryStorage storage;
    const SnapshotFiles files =
        Must(UploadSnapshot(*store, Must(store->HoldFiles()), storage, "/base", "", {}));
    for (const auto& entry : files) {
      if (entry.first.starts_with("MANIFEST")) manifests.insert(entry.first);
    }
    std::filesystem::create_directory(folder / subkey);
    SharedWorkProgress bytes;
    Must(DownloadSnapshot(files, storage, "/base", folder / subkey, bytes));
    const std::unique_ptr<Store> restored = Must(Store::Open(folder / subkey, kMiB));
    int rows = 0;
    for (StoreCursor cursor = restored->Seek(kPrefix, {}); cursor.Valid(); cursor.Next()) ++rows;
    REQUIRE(rows == flush + 1);
  }
  CHECK(manifests.size() > 1);
}

}  // namespace
}  // namespace tailrace::test
