#pragma once

// An operator's broadcast maps are ordinary state under one key, so one worker writes them, and
// they are checkpointed as any state is. Every worker reads a copy, which that writer's changes
// keep up to date.

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/row/short_bytes.h"

namespace tailrace {

struct BroadcastChange {
  size_t variable;
  /// Empty to clear the map.
  std::string subkey;
  /// Empty to remove the entry.
  std::optional<std::string> value;
};

/// Carries the changes to each worker. Thread-safe.
class BroadcastFeed {
 public:
  explicit BroadcastFeed(size_t workers) : inboxes_(workers) {}

  /// A worker takes all of these at once, so it never sees half of a call's changes.
  void Publish(std::span<const BroadcastChange> changes) {
    const std::scoped_lock lock(mutex_);
    for (auto& inbox : inboxes_) inbox.insert(inbox.end(), changes.begin(), changes.end());
  }
  std::vector<BroadcastChange> Take(size_t worker) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(inboxes_[worker], {});
  }

  /// How many barriers the writer has passed. It has published all changes from before them.
  std::atomic<uint64_t> barriers_passed = 0;

 private:
  std::mutex mutex_;
  std::vector<std::vector<BroadcastChange>> inboxes_;
};

/// One worker's copy.
class BroadcastMaps {
 public:
  using Entries = std::map<std::string, std::string, BytesLess>;

  explicit BroadcastMaps(size_t variables) : maps_(variables) {}

  const Entries& operator[](size_t variable) const { return maps_[variable]; }

  void Apply(std::vector<BroadcastChange> changes) {
    for (auto& [variable, subkey, value] : changes) {
      if (value) {
        maps_[variable].insert_or_assign(std::move(subkey), *std::move(value));
      } else if (subkey.empty()) {
        maps_[variable].clear();
      } else {
        maps_[variable].erase(subkey);
      }
    }
  }

 private:
  std::vector<Entries> maps_;
};

}  // namespace tailrace
