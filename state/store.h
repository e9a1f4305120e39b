#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <boost/compat/function_ref.hpp>

#include "common/base/ids.h"
#include "common/base/result.h"
#include "state/changes.h"

namespace rocksdb {
class DB;
class SstFileWriter;
class Status;
}  // namespace rocksdb

namespace tailrace {

template <class Signature>
using FunctionRef = boost::compat::function_ref<Signature>;

/// Identifies the commit record whose state a store holds. It is written atomically with that
/// state.
struct Stamp {
  BatchId batch;
  std::string commit;

  bool operator==(const Stamp&) const = default;
};

class Store;

/// Walks stored entries in key order. It must not outlive its store.
class StoreCursor {
 public:
  StoreCursor(StoreCursor&& other) noexcept;
  ~StoreCursor();
  bool Valid() const;
  void Next();
  /// Starts again, as Store::Seek does. Only for a cursor that came from there.
  void Seek(const StoredPrefix& prefix, std::string_view from);
  /// How many deleted entries the last move had to pass.
  size_t TombstonesPassed() const;
  std::string_view StoredKey() const;
  std::string_view Subkey() const;
  std::string_view Value() const;
  /// Once Valid is false, tells the end of the entries from an error.
  Status Outcome() const;

 private:
  friend class Store;
  struct Parts;

  explicit StoreCursor(std::unique_ptr<Parts> parts);

  void Move(FunctionRef<void()> move);

  std::unique_ptr<Parts> parts_;
};

/// The key groups from `first` up to, but without, `end`.
struct GroupRange {
  uint8_t first = 0;
  uint8_t end = UINT8_MAX;
};

struct StoreFile {
  std::string name;
  /// Only this many bytes belong to the snapshot, since RocksDB may still be appending to the file.
  uint64_t size = 0;
  /// The checksum that was taken while the file was written. Empty for a file that may still
  /// change.
  std::string checksum;
  /// If not empty, the snapshot takes this instead of the file on disk.
  std::string content;
};

/// The files that make up a store at one moment. RocksDB deletes no file while this lives. It must
/// not outlive the store.
struct HeldFiles {
  std::vector<StoreFile> files;
  std::shared_ptr<void> hold;
  /// The store will never be opened again, so a snapshot may take its files instead of copies.
  bool is_last_use = false;
};

/// The local RocksDB copy of the state as of some committed batch. It has no write-ahead log, and
/// may lag, because the checkpoint's changelog makes a batch durable. Its stamp says from where to
/// replay.
///
/// Each entry has a checksum, which every read verifies. A store that was once found damaged takes
/// no more writes and never opens again.
///
/// Thread-safe, except that only one thread may call Apply at a time.
class Store {
 public:
  static Result<std::unique_ptr<Store>> Open(const std::string& folder, size_t memory_bytes);
  ~Store();

  /// Returns whether there is such an entry.
  Result<bool> Get(const StoredPrefix& prefix, std::string_view subkey, std::string& value) const;
  using ValueVisitor = FunctionRef<void(size_t index, std::optional<std::string_view> value)>;
  /// Like Get with the empty subkey, for many prefixes at once. After about 256 KiB of values it
  /// skips the remaining prefixes, and does not visit them.
  Status GetMany(std::span<const StoredPrefix> prefixes, ValueVisitor visit) const;
  /// The entries of a prefix, from the subkey `from` on.
  StoreCursor Seek(const StoredPrefix& prefix, std::string_view from) const;
  /// All entries of a space.
  StoreCursor SeekSpace(SpaceId space, GroupRange groups = {}) const;

  /// Applies the changes and the stamp in one atomic step. Each element of `changes` is a sequence
  /// of encoded changes. Their order does not matter: if a key occurs twice, a put wins.
  Status Apply(std::span<const std::string_view> changes, const Stamp& stamp);
  /// Turns compaction off while a changelog is replayed, so that no write stalls on it.
  Status SetReplaying(bool is_replaying);
  /// Empty for a store that no batch was applied to.
  Result<std::optional<Stamp>> ReadStamp() const;

  /// Pins the current files for a snapshot. A copy of them opens as a store that has every batch
  /// applied so far.
  Result<HeldFiles> HoldFiles() const;
  const std::string& Folder() const { return folder_; }
  size_t MemoryBytes() const;
  size_t DiskBytes() const;
  /// How many flushes and compactions have failed. After one, Apply may fail too.
  uint64_t BackgroundErrors() const;

  /// Records the damage on disk, so that the next run rebuilds the store. Returns the error to
  /// report.
  std::unexpected<Error> MarkDamaged(std::string_view how) const;

 private:
  friend class StoreCursor;
  friend class StoreLoader;

  Store(std::string folder, std::unique_ptr<rocksdb::DB> db);

  Status Check(const rocksdb::Status& status) const;
  Status ChooseFilters();
  bool IsLevel0Full() const;
  void AwaitCompaction() const;
  Status Ingest(std::span<const Change> sorted, const Stamp& stamp);
  Status FinishAndIngest(rocksdb::SstFileWriter& file);
  Status Write(std::span<const Change> sorted, const Stamp& stamp);

  std::string folder_;
  mutable std::atomic<bool> is_damaged_ = false;
  /// Loaders may choose at the same time.
  std::mutex filters_mutex_;
  bool partitions_filters_ = false;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace tailrace
