#include "engine/run/pipeline.h"

#include "engine/run/execution.h"
#include "engine/run/hang_watchdog.h"

namespace tailrace {

Status CheckNotRunning(const PipelineSpec& spec, Storage& storage) {
  return TRY(CheckpointLog::Open(storage, spec.checkpoint, spec.name, spec.shard)).CheckUnowned();
}

Status RunPipeline(const PipelineParts& parts, const RunOptions& options, RunControl& control,
                   CheckpointLog& log) {
  const HangWatchdog watchdog(parts, control);
  Status ran = Execution::Open(parts, options, control, log).and_then([](const auto& run) {
    return run ? run->RunToEnd() : Status();
  });
  // A restore that was called off has done nothing that counts.
  if (control.stop_requested &&
      (control.Phase() == RunPhase::kRestoring || control.Phase() == RunPhase::kLoading))
    return {};
  // A new owner's clean-up can make any step fail, and then being fenced is the real cause.
  if (!ran && log.OwnEpoch() != kNoEpoch) {
    if (Status owner = log.CheckOwner(); FailedWith(owner, ErrorKind::kFenced)) return owner;
  }
  return ran;
}

}  // namespace tailrace
