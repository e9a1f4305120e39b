#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "link.h"
#include "row.h"
#include "state.h"

namespace tailrace {

enum class Clock : uint8_t {
  kProcessing = TAILRACE_PROCESSING_CLOCK,
  kEvent = TAILRACE_EVENT_CLOCK
};

struct Timer {
  Timestamp time;
  Clock clock = Clock::kProcessing;
  /// Empty for a timer without one.
  std::string tag;
};

/// Where a callback runs.
struct RunInfo {
  std::string pipeline;
  std::string operator_name;
  std::string checkpoint_id;
  /// Rises with each start on the checkpoint.
  int64_t run = 0;
  /// Counts the batches of this run, empty ones too.
  int64_t batch = 0;
  /// Counted from 0.
  int worker = 0;
  int workers = 1;
  /// `run`, `batch` and `worker` count within it.
  int shard = 0;
  int shards = 1;
};

namespace detail {

inline Timer FromAbi(const TailraceTimer& timer) {
  return {ToTimestamp(timer.time), static_cast<Clock>(timer.clock),
          std::string(FromAbi(timer.tag))};
}

}  // namespace detail

/// The current key, its timers, and the time. Use it only during the callback that got it.
class Context {
 public:
  explicit Context(detail::Link& link) : link_(link) {}

  template <class T>
  std::optional<T> Key(const KeyColumn<T>& column) const {
    TailraceBytes key{};
    link_.Call(&TailraceHost::current_key, &key);
    return column.Read(TupleView(detail::FromAbi(key)));
  }

  RunInfo Info() const {
    const TailraceInfo* info = nullptr;
    link_.Call(&TailraceHost::read_info, &info);
    return {std::string(detail::FromAbi(info->pipeline)),
            std::string(detail::FromAbi(info->operator_name)),
            std::string(detail::FromAbi(info->checkpoint_id)),
            info->run,
            info->batch,
            info->worker,
            info->workers,
            info->shard,
            info->shards};
  }

  /// In OnBlock: what is emitted from now on comes from the row at this index.
  void ForRow(size_t index) const {
    link_.Call(&TailraceHost::for_row, static_cast<int64_t>(index));
  }

  /// The wall clock. It stands still during a callback, a micro-batch and the initial state.
  Timestamp Now() const { return Read(TAILRACE_NOW); }
  /// Event-time timers up to here fire. Fixed within a batch; Timestamp::min() before the first.
  Timestamp Watermark() const { return Read(TAILRACE_WATERMARK); }
  /// No row before this time can still come.
  Timestamp LateBefore() const { return Read(TAILRACE_LATE_BEFORE); }
  /// The same for one input, which may be ahead of the others.
  Timestamp LateBefore(Input input) const {
    return Read(TAILRACE_INPUT_LATE_BEFORE + input.index_);
  }

  /// On the clock that the operator's `time` names. Setting the same timer again changes nothing.
  void SetTimer(Timestamp time) const {
    Send(&TailraceHost::set_timer, time, TAILRACE_OWN_CLOCK, {});
  }
  /// A timer with a tag replaces the key's last one with that tag.
  void SetTimer(Timestamp time, Clock clock, std::string_view tag = {}) const {
    Send(&TailraceHost::set_timer, time, static_cast<int32_t>(clock), tag);
  }

  /// These delete a timer that has no tag. A missing timer is no error.
  void DeleteTimer(Timestamp time) const {
    Send(&TailraceHost::delete_timer, time, TAILRACE_OWN_CLOCK, {});
  }
  void DeleteTimer(Timestamp time, Clock clock) const {
    Send(&TailraceHost::delete_timer, time, static_cast<int32_t>(clock), {});
  }
  void DeleteTimer(std::string_view tag) const {
    if (!tag.empty()) Send(&TailraceHost::delete_timer, {}, TAILRACE_OWN_CLOCK, tag);
  }

  /// The key's timers, by clock and then by time. One that is firing is among them.
  std::vector<Timer> Timers() const {
    std::vector<Timer> timers;
    const auto collect = [&](const TailraceTimer* timer) {
      timers.push_back(detail::FromAbi(*timer));
      return true;
    };
    detail::GuardedVisitor<decltype(collect)> guarded{collect, nullptr};
    const TailraceTimerVisitor call = &decltype(guarded)::Call;
    link_.Call(&TailraceHost::list_timers, call, &guarded);
    guarded.Rethrow();
    return timers;
  }

 private:
  Timestamp Read(int32_t which) const {
    int64_t time = 0;
    link_.Call(&TailraceHost::read_time, which, &time);
    return detail::ToTimestamp(time);
  }

  template <class Function>
  void Send(Function TailraceHost::* function, Timestamp time, int32_t clock,
            std::string_view tag) const {
    const TailraceTimer timer{time.time_since_epoch().count(), clock, detail::ToAbi(tag)};
    link_.Call(function, &timer);
  }

  detail::Link& link_;
};

}  // namespace tailrace
