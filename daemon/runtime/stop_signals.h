#pragma once

#include <functional>
#include <thread>

namespace tailrace {

/// While it lives, the first SIGTERM or SIGINT calls `request_stop` on a thread of its own. A
/// second one, or a stop that takes too long, ends the process at once, which loses nothing
/// committed.
class StopSignals {
 public:
  explicit StopSignals(std::function<void()> request_stop);

  /// From here on, those signals end the process at once. Returns false if one has come before.
  static bool Uninstall();

 private:
  std::jthread watcher_;
};

}  // namespace tailrace
