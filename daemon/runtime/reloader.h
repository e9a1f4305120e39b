#pragma once

#include <functional>
#include <string>
#include <thread>

#include "common/base/result.h"

namespace tailrace {

/// While it lives, SIGHUP has another process check the pipeline as it now is. If that fits, it
/// calls `request_stop`, after which the caller should go on to ReplaceProcess.
///
/// Only a new process image is sure to load new handlers, since neither a library nor a Python
/// module can be unloaded.
class Reloader {
 public:
  Reloader(std::string pipeline_file, std::function<void()> request_stop);

 private:
  void Watch(const std::stop_token& done) const;
  Status Check(const std::stop_token& done) const;

  std::string pipeline_file_;
  std::function<void()> request_stop_;
  std::jthread watcher_;
};

/// Starts the program anew in this process, with the same arguments. It returns if it fails, or if
/// a signal has asked for a stop meanwhile.
Status ReplaceProcess(char** arguments);

}  // namespace tailrace
