#include "engine/flow/call_pool.h"

#include <deque>
#include <map>
#include <mutex>

#include <pthread.h>

#include "common/base/crash_report.h"
#include "engine/flow/abi_row.h"
#include "engine/flow/operator_metrics.h"
#include "engine/flow/retries.h"

namespace tailrace {
namespace {

void LeaveRunning(Thread thread) {
  // Never destroyed, since that would wait for calls that may never return.
  static auto* const kLeft = new std::vector<Thread>();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  kLeft->push_back(std::move(thread));
}

}  // namespace

class CallPool::Lanes {
 public:
  Lanes(const FlowContext& context, const OperatorNode& node)
      : spec_(*node.spec),
        timeout_(spec_.async.value_or(AsyncSpec()).timeout),
        inputs_(node.inputs),
        pipeline_(context.graph.spec->name),
        checkpoint_id_(context.checkpoint_id),
        context_(context),
        metrics_(context.metrics, node) {
    for (const auto& handler : node.async_handlers) lanes_.emplace_back(handler);
  }

  void Run(size_t index) {
    Lane& lane = lanes_[index];
    const std::shared_ptr<HandlerHost> handler = std::move(lane.handler);
    CallSetting setting{};
    HandlerCalls calls({spec_, inputs_, handler->Declared(), nullptr, setting.time,
                        setting.late_before, setting.info, nullptr});
    const CrashContext on_crash([this](const char* signal) {
      return fmt::format("operator {} crashed ({}): its handler '{}' was in OnRow. Fix the handler",
                         spec_.name, signal, spec_.handler);
    });
    while (const std::shared_ptr<AsyncCall> call = AwaitCall(lane)) {
      setting = *call->setting;
      setting.info.pipeline = BytesOf(pipeline_);
      setting.info.operator_name = BytesOf(spec_.name);
      setting.info.checkpoint_id = BytesOf(checkpoint_id_);
      const KeyedRow row(call->row.data());
      const TailraceRow argument = AbiRowOf(row);
      calls.Begin(row.key, argument);
      const bool has_succeeded = handler->OnRow(calls, argument);
      Return(lane, has_succeeded ? nullptr : &handler->Failure(), calls.Emitted());
    }
  }

  void Submit(std::shared_ptr<AsyncCall> call) {
    const std::scoped_lock lock(mutex_);
    ++waiting_;
    ready_.push_back(std::move(call));
    WakeOne();
  }

  size_t Waiting() const { return waiting_; }

  Status Tend() {
    const Micros now = SteadyNow();
    if (now < next_tending_) return {};
    const std::scoped_lock lock(mutex_);
    next_tending_ = now + (kTendInterval / 2);
    bool do_all_hang = true;
    for (Lane& lane : lanes_) {
      do_all_hang &= lane.started != kNever && now - lane.started - timeout_ > spec_.call_timeout;
      if (!lane.call || now - lane.started <= timeout_) continue;
      metrics_.timeouts.Add();
      Fail(std::move(lane.call),
           fmt::format("it took longer than `async.timeout` ({})", FormatDuration(timeout_)));
    }
    if (do_all_hang) {
      return Failed(
          "operator {}: all {} calls are past `async.timeout`, and have not returned for another "
          "{}. "
          "Give the handler's client a timeout too. The next run goes on from the last committed "
          "batch",
          spec_.name, lanes_.size(), FormatDuration(spec_.call_timeout));
    }
    while (!delayed_.empty() && delayed_.begin()->first <= now) {
      // Later rows wait for it, so it goes first.
      ready_.push_front(std::move(delayed_.extract(delayed_.begin()).mapped()));
      WakeOne();
    }
    if (delayed_.empty() || !context_.is_stopping ||
        grace_.AllowsWaitUntil(delayed_.rbegin()->first))
      return {};
    return StopGrace::RunOut(spec_, delayed_.rbegin()->second->failure.value_or(""));
  }

  /// Returns for each lane whether it is in a call. No lane touches the run after this.
  std::vector<bool> Close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    metrics_.in_flight.Set(0);
    std::vector<bool> is_busy;
    for (Lane& lane : lanes_) {
      is_busy.push_back(lane.started != kNever);
      lane.waker.Wake();
    }
    return is_busy;
  }

 private:
  struct Lane {
    std::shared_ptr<HandlerHost> handler;
    Waker waker;
    /// Null between attempts, and for one that was given up.
    std::shared_ptr<AsyncCall> call;
    /// kNever between attempts.
    Micros started = kNever;
  };

  // Null once the pool is closed.
  std::shared_ptr<AsyncCall> AwaitCall(Lane& lane) {
    std::unique_lock lock(mutex_);
    while (ready_.empty() && !is_closed_) {
      if (!std::ranges::contains(idle_, &lane)) idle_.push_back(&lane);
      lock.unlock();
      lane.waker.Wait(kNever);
      lock.lock();
    }
    if (is_closed_) return nullptr;
    std::erase(idle_, &lane);
    lane.call = std::move(ready_.front());
    ready_.pop_front();
    --waiting_;
    lane.started = SteadyNow();
    if (++lane.call->attempts > 1) metrics_.retries.Add();
    metrics_.in_flight.Set(static_cast<double>(++in_flight_));
    return lane.call;
  }

  void Return(Lane& lane, const std::string* failure, std::span<const EmittedRow> emitted) {
    const std::scoped_lock lock(mutex_);
    const Micros took = SteadyNow() - std::exchange(lane.started, kNever);
    std::shared_ptr<AsyncCall> call = std::move(lane.call);
    if (is_closed_) return;
    metrics_.in_flight.Set(static_cast<double>(--in_flight_));
    metrics_.duration.Add(took);
    if (!call) return;
    if (failure != nullptr) return Fail(std::move(call), *failure);
    call->failure.reset();
    for (const EmittedRow& row : emitted) {
      EmittedRow& kept = call->emitted.emplace_back(row.output, row.time, row.is_tombstone);
      kept.row = kept.buffer.Assign(row.row);
    }
    Finish(*call);
  }

  void Fail(std::shared_ptr<AsyncCall> call, std::string reason) {
    const std::string& failure = call->failure.emplace(std::move(reason));
    if (call->attempts >= spec_.retry.attempts) return Finish(*call);
    if (examples_.TryAcquire()) WarnOfRetry(spec_, call->attempts, failure);
    ++waiting_;
    const Micros due = SteadyNow() + spec_.retry.DelayAfter(call->attempts);
    delayed_.emplace(due, std::move(call));
  }

  void Finish(AsyncCall& call) const {
    call.is_done = true;
    context_.control.WakerOf(call.setting->info.worker).Wake();
  }

  // The one that was used last, whose connections are the likeliest to be open.
  void WakeOne() {
    if (idle_.empty()) return;
    idle_.back()->waker.Wake();
    idle_.pop_back();
  }

  const OperatorSpec spec_;
  const Micros timeout_;
  const OperatorInputs inputs_;
  const std::string pipeline_;
  const std::string checkpoint_id_;
  std::atomic<size_t> waiting_ = 0;
  std::atomic<Micros> next_tending_ = kNoTime;

  std::mutex mutex_;
  bool is_closed_ = false;
  /// These two are the run's.
  FlowContext context_;
  AsyncMetrics metrics_;
  std::deque<Lane> lanes_;
  std::vector<Lane*> idle_;
  size_t in_flight_ = 0;
  std::deque<std::shared_ptr<AsyncCall>> ready_;
  /// By the time of the next attempt.
  std::multimap<Micros, std::shared_ptr<AsyncCall>> delayed_;
  StopGrace grace_;
  ExampleRateLimiter examples_;
};

CallPool::CallPool(const FlowContext& context, const OperatorNode& node)
    : lanes_(std::make_shared<Lanes>(context, node)) {
  for (size_t lane = 0; lane < node.async_handlers.size(); ++lane) {
    threads_.emplace_back([lanes = lanes_, lane] {
      pthread_setname_np(pthread_self(), "async");
      lanes->Run(lane);
    });
  }
}

CallPool::~CallPool() {
  const std::vector<bool> is_busy = lanes_->Close();
  for (size_t lane = 0; lane < threads_.size(); ++lane) {
    if (is_busy[lane]) LeaveRunning(std::move(threads_[lane]));
  }
}

void CallPool::Submit(std::shared_ptr<AsyncCall> call) { lanes_->Submit(std::move(call)); }
size_t CallPool::Waiting() const { return lanes_->Waiting(); }
Status CallPool::Tend() { return lanes_->Tend(); }

}  // namespace tailrace
