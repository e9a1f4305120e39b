// Groups each key's rows into sessions, and emits one when the watermark has passed it.
// Rows may come out of order. Needs `time: event`.
//
//   gap  A pause this long or longer ends a session.

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include <tailrace/tailrace.h>

namespace {

struct Session {
  tailrace::Timestamp start;
  tailrace::Timestamp end;
  int64_t count = 0;
};
TAILRACE_FIELDS(Session, start, end, count);

class Sessions : public tailrace::Handler {
 public:
  explicit Sessions(tailrace::Setup& setup)
      : gap_(setup.Param<tailrace::Duration>("gap")),
        open_(setup.Map<tailrace::Timestamp, Session>("open")),
        out_(setup.Output<Session>()) {
    setup.RequireClock(tailrace::Clock::kEvent);
    if (gap_.count() == 0) throw std::invalid_argument("the param 'gap' must be longer than 0");
  }

  void OnRow(const tailrace::Row& row, tailrace::Context& ctx) override {
    const tailrace::Timestamp time = row.EventTime();
    Session merged{.start = time, .end = time, .count = 1};
    // Open sessions lie at least a gap apart, so a row can join two at most.
    for (const auto& [end, session] : open_.EntriesAfter(time - gap_, 2)) {
      if (session.start - time >= gap_) break;
      merged.start = std::min(merged.start, session.start);
      merged.end = std::max(merged.end, end);
      merged.count += session.count;
      open_.Remove(end);
      ctx.DeleteTimer(end + gap_);
    }
    open_.Set(merged.end, merged);
    ctx.SetTimer(merged.end + gap_);
  }

  void OnTimer(const tailrace::Timer& timer, tailrace::Context& ctx) override {
    // The sessions decide what has ended, not the timer, so `gap` may change between runs.
    for (auto oldest = open_.Entries(1); !oldest.empty(); oldest = open_.Entries(1)) {
      const Session& session = oldest[0].second;
      if (session.end + gap_ > timer.time) {
        ctx.SetTimer(session.end + gap_);
        return;
      }
      out_.Emit(session);
      open_.Remove(session.end);
    }
  }

 private:
  tailrace::Duration gap_;
  /// By their end.
  tailrace::MapState<tailrace::Timestamp, Session> open_;
  tailrace::Output<Session> out_;
};

}  // namespace

TAILRACE_HANDLER("sessions", Sessions);
