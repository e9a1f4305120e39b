#include "engine/flow/worker.h"

#include <algorithm>

namespace tailrace {

Result<bool> Worker::Step() {
  const bool is_at_barrier = control_.Requested() > passed_;
  const bool progress = TRY(is_at_barrier ? PassBarrier() : StepSources());
  return TRY(StepOperators(progress && !is_at_barrier)) || progress;
}

Result<bool> Worker::StepOperators(bool after_input) {
  bool progress = false;
  Micros now = SteadyNow();
  for (size_t op = 0; op < operators_.size(); ++op) {
    activities_[op]->BeginStep(now);
    const Result<bool> stepped = operators_[op]->Step(after_input);
    now = SteadyNow();
    activities_[op]->EndStep(now);
    progress |= TRY(stepped);
  }
  return progress;
}

Status Worker::Run() {
  while (!control_.IsStopped()) {
    if (TRY(Step())) continue;
    Micros timeout = kNever;
    for (const auto& stage : operators_) timeout = std::min(timeout, stage->TimeToNextTask());
    control_.Idle(index_, timeout);
  }
  // Freeing a large cache takes several times as long on another thread than the one that filled
  // it.
  for (const auto& stage : operators_) stage->Close();
  return {};
}

Result<bool> Worker::StepSources() {
  if (sources_done_ || control_.IsPaused()) return false;
  bool progress = false;
  ++first_source_;
  for (size_t i = 0; i < sources_.size(); ++i) {
    progress |= TRY(sources_[(first_source_ + i) % sources_.size()]->Step());
  }
  if (!is_exhausted_ && std::ranges::all_of(sources_, &SourceStage::IsExhausted)) {
    is_exhausted_ = true;
    control_.NoteExhausted();
  }
  return progress;
}

// This worker's sources stay stopped until every worker has arrived. They cannot resume sooner,
// because the new watermark depends on all partitions and decides which of the next rows are late.
Result<bool> Worker::PassBarrier() {
  if (arrived_at_ == passed_) {
    ++arrived_at_;
    control_.Arrive();
  }
  if (control_.Resolved() < arrived_at_) return false;
  sources_done_ |= control_.CurrentBoundary().order.last;
  for (const auto& stage : sources_) TRY(stage->PassBarrier());
  if (sources_.empty()) control_.Report({});
  ++passed_;
  return true;
}

}  // namespace tailrace
