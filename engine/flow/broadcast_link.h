#pragma once

#include <memory>

#include "common/base/hash.h"
#include "engine/handler/broadcast_maps.h"
#include "engine/handler/handler_setup.h"
#include "state/keyed_state.h"

namespace tailrace {

/// One worker's end of an operator's BroadcastFeed.
class BroadcastLink {
 public:
  /// The writer publishes what is stored.
  BroadcastLink(std::shared_ptr<BroadcastFeed> feed, const std::string& key,
                const Declarations& declared, const KeyedStateOptions& options, KeyedState& state)
      : feed_(std::move(feed)),
        worker_(options.worker),
        is_writer_(OwnerOf(GroupOf(Hash(key)), options.workers) == worker_),
        maps_(declared.variables.size()) {
    if (!is_writer_) return;
    std::vector<BroadcastChange> stored;
    state.Begin(key, Hash(key));
    for (size_t variable = 0; variable < declared.variables.size(); ++variable) {
      if (!declared.variables[variable].is_broadcast) continue;
      state.GetVariables().Scan(variable, {}, [&](std::string_view subkey, std::string_view value) {
        stored.emplace_back(variable, std::string(subkey), std::string(value));
        return true;
      });
    }
    state.Commit();
    feed_->Publish(stored);
  }

  const BroadcastMaps& Maps() const { return maps_; }

  /// Returns false while the writer is still in an earlier batch. Rows must then wait, or those
  /// after a `load_first` could miss what it has loaded.
  bool CatchUp() {
    const bool has_all = feed_->barriers_passed >= barriers_passed_;
    maps_.Apply(feed_->Take(worker_));
    return has_all;
  }

  void Publish(std::span<const BroadcastChange> changes) {
    feed_->Publish(changes);
    CatchUp();
  }

  /// Returns whether other workers may be waiting for this.
  bool PassBarrier() {
    ++barriers_passed_;
    if (is_writer_) feed_->barriers_passed = barriers_passed_;
    return is_writer_;
  }

 private:
  std::shared_ptr<BroadcastFeed> feed_;
  size_t worker_;
  bool is_writer_;
  BroadcastMaps maps_;
  uint64_t barriers_passed_ = 0;
};

}  // namespace tailrace
