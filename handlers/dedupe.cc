// The handler `dedupe`: passes a key's first row or its newest, and drops the others.

#include <algorithm>

#include "handlers/params.h"
#include "handlers/passed_times.h"

namespace tailrace::builtin {
namespace {

class Dedupe : public Handler {
 public:
  explicit Dedupe(Setup& setup)
      : within_(LengthParam(setup, "within")),
        is_by_event_time_(within_.count() > 0 && setup.HasClock(Clock::kEvent)),
        passes_tombstones_(setup.Param("pass_tombstones", false)),
        passed_(setup.Value<std::vector<Timestamp>>("passed",
                                                    is_by_event_time_ ? Duration() : within_)),
        more_passed_(setup.Map<Timestamp, bool>("more_passed")),
        out_(setup.OutputLike(setup.Input())),
        duplicates_(setup.OutputLike(setup.Input(), "duplicates")),
        keeps_last_(ChoiceParam(setup, "keep", {"first", "last"}) == 1) {
    if (keeps_last_) setup.RequireClock(Clock::kEvent);
    if (const std::optional<Input> initial = setup.InitialState();
        initial && (is_by_event_time_ || keeps_last_))
      initial_time_ = FindInitialTime(setup, *initial);
  }

  void OnInitialState(const Row& row, Context& ctx) override {
    if (row.IsTombstone()) return Forget();
    Note(initial_time_ ? row[*initial_time_].value_or(Timestamp()) : Timestamp(), ctx);
  }

  void OnRow(const Row& row, Context& ctx) override {
    if (row.IsTombstone()) {
      if (passes_tombstones_) out_.Emit(row);
      return Forget();
    }
    Note(is_by_event_time_ || keeps_last_ ? RequireEventTime(row) : Timestamp(), ctx).Emit(row);
  }

  void OnTimer(const Timer& timer, Context& ctx) override {
    if (!is_by_event_time_) return;
    std::vector<Timestamp>& times = passed_.Get();
    const auto has_ended = [&](Timestamp time) { return time + within_ <= timer.time; };
    bool has_more = times.size() >= kTimesInValue;
    std::erase_if(times, has_ended);
    while (has_more) {
      const auto first = more_passed_.Entries(1);
      has_more = !first.empty() && (has_ended(first[0].first) || times.size() < kTimesInValue);
      if (!has_more) break;
      more_passed_.Remove(first[0].first);
      if (!has_ended(first[0].first)) times.push_back(first[0].first);
    }
    if (times.empty()) return passed_.Clear();
    passed_.Set(times);
    // `within` may have grown since the timers were set.
    ctx.SetTimer(std::ranges::min(times) + within_);
  }

 private:
  // A key mostly has one time. In a backfill it may have very many, and each change of a value
  // costs its whole size.
  static constexpr size_t kTimesInValue = 16;

  static Column<Timestamp> FindInitialTime(const Setup& setup, Input initial) {
    std::vector<AnyColumn> times = setup.Columns(initial);
    std::erase_if(times, [](const AnyColumn& column) {
      return column.IsInKey() || column.Type().GetKind() != sql::Kind::kTimestamp;
    });
    if (times.size() == 1) return setup.Column<Timestamp>(initial, times[0].Name());
    throw HandlerError(
        "its initial state needs the rows' times. Give that schema one timestamp beside the key");
  }

  void Forget() {
    if (passed_.Get().size() >= kTimesInValue) more_passed_.Clear();
    passed_.Clear();
  }

  // These return where the row goes.
  const RowOutput& Note(Timestamp time, Context& ctx) {
    if (keeps_last_) return NoteNewest(time, ctx);
    return is_by_event_time_ ? NoteTime(time, ctx) : NoteKey();
  }

  const RowOutput& NoteNewest(Timestamp time, Context& ctx) {
    std::vector<Timestamp>& times = passed_.Get();
    if (!times.empty() && time < std::ranges::max(times)) return duplicates_;
    // The timer of an earlier time sets the next one.
    if (times.empty() && is_by_event_time_) ctx.SetTimer(time + within_);
    times.assign(1, time);
    passed_.Set(times);
    return out_;
  }

  const RowOutput& NoteKey() {
    if (passed_.Exists()) return duplicates_;
    passed_.Set({});
    return out_;
  }

  // Compares the rows' event times, so that the result does not depend on when the timers fire.
  const RowOutput& NoteTime(Timestamp time, Context& ctx) {
    std::vector<Timestamp>& times = passed_.Get();
    const auto is_near = [&](Timestamp at) { return abs(at - time) < within_; };
    if (std::ranges::any_of(times, is_near)) return duplicates_;
    if (times.size() < kTimesInValue) {
      times.push_back(time);
      passed_.Set(times);
    } else {
      const auto next = more_passed_.EntriesAfter(time - within_, 1);
      if (!next.empty() && is_near(next[0].first)) return duplicates_;
      more_passed_.Set(time, true);
    }
    ctx.SetTimer(time + within_);
    return out_;
  }

  Duration within_;
  bool is_by_event_time_;
  bool passes_tombstones_;
  /// The event times of the rows that were passed, if those count.
  PassedTimes passed_;
  /// The others, while `passed_` is full.
  MapState<Timestamp, bool> more_passed_;
  RowOutput out_;
  RowOutput duplicates_;
  bool keeps_last_;
  std::optional<Column<Timestamp>> initial_time_;
};

TAILRACE_HANDLER("dedupe", Dedupe);

}  // namespace
}  // namespace tailrace::builtin
