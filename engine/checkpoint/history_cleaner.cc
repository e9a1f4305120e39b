#include "engine/checkpoint/history_cleaner.h"

#include "common/base/log.h"
#include "common/base/recent_problems.h"

namespace tailrace {
namespace {

constexpr Micros kTimeToFinishCleaning = 5 * kSecond;

}  // namespace

HistoryCleaner::HistoryCleaner(const CheckpointLog& log, const PipelineSpec& spec, Metrics& metrics)
    : log_(log),
      limits_(HistoryLimits::For(spec, log)),
      bytes_(metrics.GetGauge("checkpoint_history_bytes",
                              "What the retained batches added to the checkpoint.")),
      batches_(metrics.GetGauge("checkpoint_history_batches", "Batches in the checkpoint.")),
      start_(ReadHistoryStart(log).value_or(Commit())) {
  metrics.GetGauge("checkpoint_history_limit_bytes", "The limit on that history, or 0 for none.")
      .Set(limits_.bytes ? static_cast<double>(*limits_.bytes) : 0);
}

void HistoryCleaner::Start(const Commit& head) {
  if (in_flight_.IsPending() && !in_flight_.IsReady()) return;
  Collect();
  stop_at_ = kNever;
  in_flight_ = Future<Result<Commit>>([this, head] {
    return DeleteExpired(log_, head, limits_, stop_at_).and_then([this] {
      return ReadHistoryStart(log_);
    });
  });
}

void HistoryCleaner::Finish() {
  stop_at_ = SteadyNow() + kTimeToFinishCleaning;
  Collect();
}

void HistoryCleaner::Collect() {
  if (!in_flight_.IsPending()) return;
  Result<Commit> start = in_flight_.Get();
  if (start) {
    start_ = *std::move(start);
  } else if (start.error().kind != ErrorKind::kFenced) {
    log::WarnOfRetry("clean-up",
                     fmt::format("a clean-up of the checkpoint failed, and will be tried again: {}",
                                 start.error().message));
  }
}

void HistoryCleaner::Report(const Commit& head) {
  if (in_flight_.IsPending() && in_flight_.IsReady()) Collect();
  bytes_.Set(static_cast<double>(HistoryBytesBetween(start_, head)));
  batches_.Set(static_cast<double>(head.batch.Value() - start_.batch.Value() + 1));
}

}  // namespace tailrace
