#pragma once

#include <deque>
#include <memory>

#include "engine/flow/call_pool.h"

namespace tailrace {

/// One worker's calls of an async operator, in the order of their rows. Only that worker calls it.
class CallWindow {
 public:
  CallWindow(const FlowContext& context, const OperatorNode& node, std::shared_ptr<CallPool> pool)
      : context_(context),
        sources_(context.graph.streams[node.failed].fed_by),
        pool_(std::move(pool)),
        concurrency_(node.spec->Concurrency()),
        share_((concurrency_ / context.graph.spec->workers) + 1),
        may_run_ahead_(node.timed_by.empty()) {}

  bool IsEmpty() const { return calls_.empty(); }
  /// Enough rows wait to keep the pool busy, and no more, since a barrier waits for them all.
  bool HasRoom() const {
    // Beyond this, one slow call holds the others up.
    constexpr size_t kRowsPerCallAtATime = 16;
    return calls_.size() < share_ ||
           (calls_.size() < kRowsPerCallAtATime * concurrency_ && pool_->Waiting() < concurrency_);
  }

  void Add(std::string_view row, Micros read_at, std::shared_ptr<const CallSetting> setting) {
    calls_.push_back(std::make_shared<AsyncCall>(std::string(row), read_at, std::move(setting)));
    pool_->Submit(calls_.back());
  }

  /// All rows of the batch have been added. Returns whether all of their calls have been taken.
  bool ReachBarrier() {
    if (!before_barrier_) before_barrier_ = calls_.size();
    return *before_barrier_ == 0;
  }
  void PassBarrier() { before_barrier_.reset(); }
  /// Whether the next batch's calls may begin now, so that the pool does not run dry at each
  /// barrier. They may not if they need that batch's watermark.
  bool RunsAhead() const { return may_run_ahead_ && before_barrier_.has_value(); }

  /// Null unless the oldest call is done, and is of this batch.
  std::shared_ptr<AsyncCall> TakeDone() {
    if (calls_.empty() || !calls_.front()->is_done || before_barrier_ == 0) return nullptr;
    if (before_barrier_) --*before_barrier_;
    std::shared_ptr<AsyncCall> done = std::move(calls_.front());
    calls_.pop_front();
    return done;
  }

  /// Call it at the end of each step. While rows wait or there is no room, it holds the operator's
  /// sources back, so that no queue fills with rows that would take minutes.
  Status Tend(bool do_rows_wait) {
    if (is_holding_ != (do_rows_wait || !HasRoom())) {
      is_holding_ = !is_holding_;
      for (const size_t source : sources_) context_.source_holds[source] += is_holding_ ? 1 : -1;
      if (!is_holding_) context_.control.WakeWorkers();
    }
    return calls_.empty() ? Status() : pool_->Tend();
  }

 private:
  FlowContext context_;
  const std::set<size_t>& sources_;
  std::shared_ptr<CallPool> pool_;
  size_t concurrency_;
  size_t share_;
  bool may_run_ahead_;
  std::deque<std::shared_ptr<AsyncCall>> calls_;
  std::optional<size_t> before_barrier_;
  bool is_holding_ = false;
};

}  // namespace tailrace
