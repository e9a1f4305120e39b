#pragma once

#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "common/base/result.h"

namespace tailrace {

/// While it lives, SIGHUP has another process check the pipeline as it now is. If that fits, it
/// calls `request_stop`, after which the caller should go on to ReplaceProcess. If that takes
/// too long, it replaces the process itself, which is as safe as a kill.
///
/// Only a new process image is sure to load new handlers, since neither a library nor a Python
/// module can be unloaded.
class Reloader {
 public:
  Reloader(std::string pipeline_file, char** arguments, std::function<void()> request_stop);

 private:
  void Watch(const std::stop_token& done) const;
  /// Empty if another signal, or the end, came first.
  std::optional<Status> Check() const;
  void AwaitStop(const std::stop_token& done) const;

  std::string pipeline_file_;
  char** arguments_;
  std::function<void()> request_stop_;
  std::jthread watcher_;
};

/// Starts the program anew in this process, with the same arguments. It returns if it fails, or if
/// a signal has asked for a stop meanwhile.
Status ReplaceProcess(char** arguments);

}  // namespace tailrace
