#pragma once

#include "daemon/status/http_server.h"
#include "daemon/status/monitor.h"
#include "engine/run_control.h"

namespace tailrace {

/// All that a running pipeline serves: the status page, the API, metrics and health checks.
class Routes {
 public:
  /// The arguments must outlive it.
  Routes(const PipelineConfig& config, Metrics& metrics, RunControl& control)
      : config_(config),
        metrics_(metrics),
        control_(control),
        monitor_(metrics, config.spec.memory_bytes) {}

  HttpReply Answer(const HttpRequest& request) const;

 private:
  HttpReply AnswerApi(std::string_view route, const HttpRequest& request) const;
  HttpReply History(const HttpRequest& request) const;
  HttpReply Batches() const;
  HttpReply LookUp(const HttpRequest& request) const;
  HttpReply CommitNow() const;

  const PipelineConfig& config_;
  const Metrics& metrics_;
  RunControl& control_;
  Monitor monitor_;
};

}  // namespace tailrace
