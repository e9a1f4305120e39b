#include "engine/flow/batch_control.h"

#include <algorithm>
#include <utility>

#include "common/base/invariant.h"

namespace tailrace {

std::vector<std::string_view> FrozenBatch::WrittenBack() const {
  std::vector<std::string_view> changes;
  for (const StageReport& stage : stages) {
    if (stage.op) changes.push_back(stage.op->state.written_back.View());
  }
  return changes;
}

BatchControl::BatchControl(size_t workers, size_t stages_per_worker, Waker& commit_thread,
                           ResolveBoundary resolve)
    : stage_count_(workers * std::max<size_t>(stages_per_worker, 1)),
      commit_thread_(commit_thread),
      resolve_(std::move(resolve)),
      wakers_(workers) {}

void BatchControl::Fail(Error error) {
  {
    const std::scoped_lock lock(mutex_);
    if (outcome_) outcome_ = std::unexpected(std::move(error));
  }
  Stop();
}

void BatchControl::Stop() {
  stopped_ = true;
  WakeWorkers();
  commit_thread_.Wake();
}

Status BatchControl::Outcome() {
  const std::scoped_lock lock(mutex_);
  return outcome_;
}

void BatchControl::WakeWorkers() {
  for (Waker& waker : wakers_) waker.Wake();
}

void BatchControl::RequestCut(BarrierOrder order) {
  const std::scoped_lock lock(mutex_);
  Invariant(released_ == requested_ || stopped_, "one frozen batch at most waits for its commit");
  batch_ = {.boundary = {.order = std::move(order)}};
  arrived_ = 0;
  ++requested_;
  WakeWorkers();
}

Result<FrozenBatch> BatchControl::AwaitCut() {
  std::unique_lock lock(mutex_);
  while (outcome_ && batch_.stages.size() < stage_count_) {
    lock.unlock();
    commit_thread_.Wait(kNever);
    lock.lock();
  }
  TRY(outcome_);
  return std::move(batch_);
}

void BatchControl::Release() {
  Invariant(released_ + 1 == requested_, "each release follows one cut");
  ++released_;
  WakeWorkers();
}

void BatchControl::PauseInput(bool paused) {
  if (input_paused_.exchange(paused) && !paused) WakeWorkers();
}

void BatchControl::Arrive() {
  const std::scoped_lock lock(mutex_);
  if (++arrived_ < wakers_.size()) return;
  resolve_(batch_.boundary);
  has_waiting_input_ = batch_.boundary.has_waiting_input;
  ++resolved_;
  WakeWorkers();
}

void BatchControl::Report(StageReport report) {
  const std::scoped_lock lock(mutex_);
  Invariant(batch_.stages.size() < stage_count_, "each stage reports once at a barrier");
  batch_.stages.push_back(std::move(report));
  if (batch_.stages.size() == stage_count_) commit_thread_.Wake();
}

void BatchControl::NoteWaitingInput() {
  if (!has_waiting_input_.exchange(true)) commit_thread_.Wake();
}

void BatchControl::NoteExhausted() {
  if (++exhausted_workers_ == wakers_.size()) commit_thread_.Wake();
}

void BatchControl::Idle(size_t worker, Micros timeout) {
  if (++idle_workers_ == wakers_.size() && (IsInputExhausted() || HasWaitingInput())) {
    commit_thread_.Wake();
  }
  wakers_[worker].Wait(timeout);
  --idle_workers_;
}

void MemoryPressure::Change(bool full) {
  full_ = full;
  if (full) {
    ++control_.full_buffers_;
    control_.commit_thread_.Wake();
  } else if (--control_.full_buffers_ == 0) {
    control_.WakeWorkers();
  }
}

}  // namespace tailrace
