#pragma once

#include "connectors/storage/local_storage.h"
#include "connectors/storage/object_storage.h"

namespace tailrace {

/// The file system or an object store, as each path says.
class AnyStorage : public Storage {
 public:
  Status ReadChunks(const std::string& path, const ChunkVisitor& visit) override {
    return Of(path).ReadChunks(path, visit);
  }
  Result<std::unique_ptr<StoredFile>> Open(const std::string& path) override {
    return Of(path).Open(path);
  }
  Result<bool> Exists(const std::string& path) override { return Of(path).Exists(path); }
  Result<std::vector<std::string>> List(const std::string& folder) override {
    return Of(folder).List(folder);
  }
  Result<std::vector<std::string>> ListAfter(const std::string& folder,
                                             const std::string& name) override {
    return Of(folder).ListAfter(folder, name);
  }
  Result<std::unique_ptr<NewFile>> Begin(const std::string& path) override {
    return Of(path).Begin(path);
  }
  Status Replace(const std::string& path, std::string_view bytes) override {
    return Of(path).Replace(path, bytes);
  }
  Status LinkOrCopy(const std::string& from, const std::string& to) override {
    return &Of(from) == &Of(to) ? Of(to).LinkOrCopy(from, to) : Of(to).CopyFrom(Of(from), from, to);
  }
  Status Rename(const std::string& from, const std::string& to) override {
    return Of(to).Rename(from, to);
  }
  StorageTraits TraitsAt(std::string_view path) override { return Of(path).TraitsAt(path); }
  Status Delete(const std::string& path) override { return Of(path).Delete(path); }
  void EvictFromCache(const std::string& path) override { Of(path).EvictFromCache(path); }
  Status CheckWritable(const std::string& folder) override {
    return Of(folder).CheckWritable(folder);
  }
  Result<std::unique_ptr<StorageLock>> TryLock(const std::string& path) override {
    return Of(path).TryLock(path);
  }

 private:
  Storage& Of(std::string_view path) {
    return IsInObjectStore(path) ? static_cast<Storage&>(objects_) : local_;
  }

  LocalStorage local_;
  ObjectStorage objects_;
};

/// Normalises a location that another engine wrote: `file:/a` and `file:///a` become `/a`,
/// `s3a://` and `s3n://` become `s3://`, and Azure's become `abfss://` on the `dfs` host. Anything
/// else stays as it is.
std::string PlainLocation(std::string_view location);

/// Turns a user's location into an absolute path or an object store's, without a trailing slash. A
/// relative one starts at `base`. Errors: kInvalid.
Result<std::string> ResolveLocation(std::string_view text, const std::string& base);

}  // namespace tailrace
