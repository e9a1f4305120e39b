#include <malloc.h>

#include "common/log.h"
#include "connectors/storage/local_storage.h"
#include "daemon/allocator.h"
#include "daemon/assembly.h"
#include "daemon/commands.h"
#include "daemon/http_server.h"
#include "daemon/stop_signals.h"

namespace tailrace {
namespace {

HttpServer::Reply Answer(std::string_view path, const Metrics& metrics, const RunControl& control) {
  if (path == "/metrics")
    return {200, metrics.Render(), "text/plain; version=0.0.4; charset=utf-8"};
  if (path == "/healthz") {
    const std::string complaints = control.Complaints();
    return complaints.empty() ? HttpServer::Reply{200, "ok\n"} : HttpServer::Reply{503, complaints};
  }
  if (path == "/readyz")
    return control.ready ? HttpServer::Reply{200, "ready\n"}
                         : HttpServer::Reply{503, "not ready\n"};
  return {path == "/" ? 200U : 404U, "Tailrace serves /metrics, /healthz and /readyz.\n"};
}

}  // namespace

Status RunCommand(const std::string& pipeline_file, const RunOptions& options) {
  // Left to itself, the allocator keeps each thread's largest freed buffers, beyond `memory`.
  mallopt(M_MMAP_THRESHOLD, 2 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 8 * kMiB);
  RunControl control;
  const StopSignals stop_signals([&control] {
    log::Info("stopping: committing and publishing the open batch");
    control.RequestStop();
  });
  const PipelineConfig config = TRY(LoadPipeline(pipeline_file));
  FitAllocatorTo(config.spec.memory_bytes);
  LocalStorage storage;
  Metrics metrics;
  const Assembly assembly = TRY(Assembly::For(config, storage, metrics));
  // Before the port is taken: to a second daemon, the checkpoint is the better explanation.
  if (!options.take_over) TRY(CheckNotRunning(config.spec, storage));

  std::unique_ptr<HttpServer> server;
  if (config.http) {
    server = TRY(HttpServer::Start(*config.http, options.take_over, [&](std::string_view path) {
      return Answer(path, metrics, control);
    }));
  }
  const WallClock clock;
  return RunPipeline({assembly.graph, assembly.sources, assembly.sinks, assembly.initial_states,
                      storage, metrics, clock, assembly.watched},
                     options, control);
}

}  // namespace tailrace
