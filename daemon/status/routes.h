#pragma once

#include "daemon/status/http_server.h"
#include "daemon/status/monitor.h"
#include "daemon/status/shard_poller.h"

namespace tailrace {

/// All that a running pipeline serves: the status page, the API, metrics and health checks.
class Routes {
 public:
  explicit Routes(const DaemonParts& daemon)
      : config_(daemon.config),
        metrics_(daemon.metrics),
        registry_(daemon.registry),
        monitor_(daemon.metrics, daemon.config.spec.memory_bytes),
        survey_(daemon) {}

  HttpReply Answer(const HttpRequest& request) const;

 private:
  HttpReply AnswerApi(std::string_view route, const HttpRequest& request) const;
  HttpReply History(const HttpRequest& request) const;
  HttpReply Batches() const;
  HttpReply LookUp(const HttpRequest& request) const;
  HttpReply CommitNow() const;
  std::optional<HttpReply> CommitReply(const std::map<int, uint64_t>& requests) const;

  const PipelineConfig& config_;
  const Metrics& metrics_;
  const ShardRegistry& registry_;
  Monitor monitor_;
  ShardPoller survey_;
};

}  // namespace tailrace
