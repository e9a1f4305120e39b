#pragma once

#include <mutex>
#include <set>

#include "common/ports/storage.h"
#include "connectors/storage/objects/object_client.h"

namespace tailrace {

/// For a path in an object store.
const ObjectClient& ClientFor(std::string_view path);

/// Any object store, as each path says. Before its first write to a bucket, it proves
/// that the store refuses a conditional write; if not, that write fails with kInvalid.
class ObjectStorage : public Storage {
 public:
  StorageTraits TraitsAt(std::string_view path) override;
  Status ReadChunks(const std::string& path, const ChunkVisitor& visit) override;
  Result<std::unique_ptr<StoredFile>> Open(const std::string& path) override;
  Result<bool> Exists(const std::string& path) override;
  Result<std::vector<std::string>> List(const std::string& folder) override;
  Result<std::vector<std::string>> ListAfter(const std::string& folder,
                                             const std::string& name) override;
  Result<std::unique_ptr<NewFile>> Begin(const std::string& path) override;
  Status Replace(const std::string& path, std::string_view bytes) override;
  Status LinkOrCopy(const std::string& from, const std::string& to) override;
  Status Delete(const std::string& path) override;
  /// Lists the folder, and tries the conditional writes on an object that it then deletes.
  Status CheckWritable(const std::string& folder) override;
  /// There are no locks, so this always succeeds.
  Result<std::unique_ptr<StorageLock>> TryLock(const std::string& path) override;

 private:
  Status ProveConditionalWrites(const std::string& beside);

  std::mutex mutex_;
  std::set<std::string> proven_buckets_;
};

}  // namespace tailrace
