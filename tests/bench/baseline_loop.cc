// What `totals` is measured against: one thread that parses each row with simdjson and does a
// RocksDB get and put for it, with no write-ahead log, no checkpoint and no output.
//
// Usage: baseline_loop DB_FOLDER FILE...

#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <exception>
#include <iostream>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include <rocksdb/db.h>
#include <simdjson.h>

namespace {

using Total = std::array<int64_t, 2>;

void Check(const rocksdb::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

Total Decode(const rocksdb::Slice& stored) {
  Total total{};
  std::memcpy(total.data(), stored.data(), sizeof total);
  return total;
}

void AddFile(const char* path, rocksdb::DB& db) {
  rocksdb::WriteOptions no_log;
  no_log.disableWAL = true;
  simdjson::ondemand::parser parser;
  const simdjson::padded_string text = simdjson::padded_string::load(path);
  simdjson::ondemand::document_stream rows = parser.iterate_many(text);
  std::string stored;
  for (auto row : rows) {
    const std::string_view key = row["user"];
    const rocksdb::Status found = db.Get(rocksdb::ReadOptions(), key, &stored);
    if (!found.IsNotFound()) Check(found);
    Total total = found.ok() ? Decode(stored) : Total{};
    total[0] += 1;
    total[1] += static_cast<int64_t>(row["amount"]);
    Check(db.Put(no_log, key, {reinterpret_cast<const char*>(total.data()), sizeof total}));
  }
}

// Prints the seconds that the loop took; then, for the caller to check, the number of keys and the
// counts and sums added up.
void Run(std::span<char*> arguments) {
  if (arguments.size() < 2) throw std::runtime_error("usage: baseline_loop DB_FOLDER FILE...");
  rocksdb::Options options;
  options.create_if_missing = true;
  options.avoid_flush_during_shutdown = true;
  std::unique_ptr<rocksdb::DB> db;
  Check(rocksdb::DB::Open(options, arguments[0], &db));
  const auto started = std::chrono::steady_clock::now();
  for (const char* path : arguments.subspan(1)) AddFile(path, *db);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - started;

  int64_t keys = 0;
  Total all{};
  const std::unique_ptr<rocksdb::Iterator> entry(db->NewIterator(rocksdb::ReadOptions()));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next(), ++keys) {
    const Total total = Decode(entry->value());
    all = {all[0] + total[0], all[1] + total[1]};
  }
  std::cout << took.count() << ' ' << keys << ' ' << all[0] << ' ' << all[1] << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    Run(std::span(argv, argc).subspan(1));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
