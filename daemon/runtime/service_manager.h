#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "common/base/descriptor.h"
#include "common/base/periodic.h"
#include "daemon/runtime/shard_registry.h"

namespace tailrace {

/// Keeps systemd informed through `NOTIFY_SOCKET`, and does nothing without one. The watchdog is
/// fed only while no handler hangs and no commit is stuck.
class ServiceManager {
 public:
  /// `registry` must outlive it.
  explicit ServiceManager(const ShardRegistry& registry);

  /// Thread-safe.
  void OnPhase(RunPhase phase);
  /// The stop that follows is not the service's end. Thread-safe.
  void OnReload();

 private:
  void Poll();
  /// Returns whether the message was sent.
  bool Notify(const std::string& message) const;

  const ShardRegistry& registry_;
  std::string address_;
  Descriptor socket_;
  bool has_watchdog_ = false;
  std::atomic<bool> is_ready_unsent_ = false;
  std::atomic<bool> is_reloading_ = false;
  Micros commit_seen_ = kNever;
  int64_t restored_seen_ = 0;
  std::string status_;
  std::optional<Periodic> poller_;
};

/// Whether standard error goes to systemd's journal.
bool LogsToJournal();

}  // namespace tailrace
