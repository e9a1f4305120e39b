#include <malloc.h>
#include <unistd.h>

#include "common/log.h"
#include "connectors/storage/local_storage.h"
#include "daemon/allocator.h"
#include "daemon/assembly.h"
#include "daemon/commands.h"
#include "daemon/run_progress.h"
#include "daemon/service_manager.h"
#include "daemon/status/routes.h"
#include "daemon/stop_signals.h"

namespace tailrace {
namespace {

bool PrintsRowsOnTerminal(const PipelineConfig& config) {
  return isatty(STDOUT_FILENO) == 1 && std::ranges::any_of(config.sinks, [](const auto& sink) {
           return std::holds_alternative<ConsoleSinkOptions>(sink.connector);
         });
}

}  // namespace

Status RunCommand(const std::string& pipeline_file, const RunOptions& options,
                  const std::string& http) {
  // Left to itself, the allocator keeps each thread's largest freed buffers, beyond `memory`.
  mallopt(M_MMAP_THRESHOLD, 2 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 8 * kMiB);
  RunControl control;
  const StopSignals stop_signals([&control] {
    log::Info("stopping: committing and publishing the open batch");
    control.RequestStop();
  });
  const ServiceManager service_manager(control);
  control.on_phase = [&](RunPhase phase) { service_manager.OnPhase(phase); };
  PipelineConfig config = TRY(LoadPipeline(pipeline_file));
  if (!http.empty()) config.http = TRY(At("--http", HttpAddress::Parse(http)));
  FitAllocatorTo(config.spec.memory_bytes);
  LocalStorage storage;
  Metrics metrics = Metrics().With("pipeline", config.spec.name);
  const Assembly assembly = TRY(Assembly::For(config, storage, metrics));
  // Before the port is taken: to a second daemon, the checkpoint is the better explanation.
  if (!options.take_over) TRY(CheckNotRunning(config.spec, storage));

  std::optional<Routes> routes;
  std::unique_ptr<HttpServer> server;
  if (config.http) {
    const Routes& served = routes.emplace(config, metrics, control);
    server = TRY(HttpServer::Start(*config.http, options.take_over,
                                   std::bind_front(&Routes::Answer, &served)));
  }
  const WallClock clock;
  const PipelineParts parts = assembly.Parts(storage, metrics, clock);
  std::optional<RunProgress> progress;
  if (ProgressLine::IsWanted() && !PrintsRowsOnTerminal(config))
    progress.emplace(parts, options.mode, control);
  TRY(RunPipeline(parts, options, control));
  if (progress) progress->PrintSummary();
  return {};
}

}  // namespace tailrace
