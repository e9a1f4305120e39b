// A shard's folder `erasures/`, through which `tailrace erase` and the shard's owner talk:
//
//   ID          the request, which the owner deletes when it is done
//   ID.begun    the history may be half rewritten, so the erasure must be finished
//   ID.outcome  what came of it, which the command deletes
//   heartbeat   it changes for as long as an owner is at work on a request
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "common/base/periodic.h"
#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

enum class ErasureOutcome : uint8_t {
  kNotFound,
  kErased,
  kHasRow,  ///< Nothing was changed, since the key of an index has a row in its table.
};

class ErasureRequests {
 public:
  explicit ErasureRequests(const CheckpointLog& log)
      : storage_(log.GetStorage()), folder_(log.Root() + "/erasures") {}

  // For the command.
  Status Add(const std::string& id, const ErasureRequest& request) const;
  Result<bool> IsPending(const std::string& id) const { return storage_.Exists(PathOf(id)); }
  Result<ErasureOutcome> TakeOutcome(const std::string& id) const;
  /// Empty if there has been none.
  Result<std::string> ReadHeartbeat() const;

  // For the owner.
  Result<std::vector<std::string>> PendingIds() const;
  Result<ErasureRequest> Read(const std::string& id) const;
  Result<bool> HasBegun(const std::string& id) const {
    return storage_.Exists(PathOf(id) + ".begun");
  }
  Status MarkBegun(const std::string& id) const;
  Status Finish(const std::string& id, ErasureOutcome outcome) const;
  Status WriteHeartbeat() const;

 private:
  std::string PathOf(const std::string& name) const { return folder_ + "/" + name; }

  Storage& storage_;
  std::string folder_;
};

/// While it lives, it looks for requests on a thread of its own, and keeps the heartbeat going for
/// them.
class ErasureWatch {
 public:
  /// `on_request` is called for each request until it returns true.
  ErasureWatch(const CheckpointLog& log, std::function<bool()> on_request);

 private:
  void Look();

  ErasureRequests requests_;
  std::function<bool()> on_request_;
  std::set<std::string> answered_;
  Periodic timer_;
};

}  // namespace tailrace
