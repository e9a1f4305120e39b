// Watches devices on both clocks.
//
//   silent_after  On the wall clock: so long without a ping raises an alert.
//   trip_gap      In event time: a pause this long ends a trip.

#include <cstdint>

#include <tailrace/tailrace.h>

namespace {

using tailrace::Clock;
using tailrace::Timestamp;

struct Silence {
  Timestamp last_heard_at;
};
TAILRACE_FIELDS(Silence, last_heard_at);

struct Trip {
  Timestamp started_at;
  Timestamp ended_at;
  double from_km = 0;
  double to_km = 0;
  int64_t pings = 0;
};
TAILRACE_FIELDS(Trip, started_at, ended_at, from_km, to_km, pings);

class Devices : public tailrace::Handler {
 public:
  explicit Devices(tailrace::Setup& setup)
      : silent_after_(setup.Param<tailrace::Duration>("silent_after")),
        trip_gap_(setup.Param<tailrace::Duration>("trip_gap")),
        odometer_(setup.Column<double>("odometer_km")),
        heard_at_(setup.Value<Timestamp>("heard_at")),
        unsorted_(setup.Map<Timestamp, double>("unsorted")),
        trip_(setup.Value<Trip>("trip")),
        silent_(setup.Output<Silence>("silent")),
        trips_(setup.Output<Trip>("trips")) {
    setup.RequireClock(Clock::kEvent);
  }

  void OnRow(const tailrace::Row& row, tailrace::Context& ctx) override {
    heard_at_.Set(ctx.Now());
    ctx.SetTimer(ctx.Now() + silent_after_, Clock::kProcessing, "silence");
    // Pings come out of order. Each waits for the watermark, which brings them back in order.
    unsorted_.Set(row.EventTime(), row[odometer_].value_or(0));
    ctx.SetTimer(row.EventTime());
    ctx.SetTimer(row.EventTime() + trip_gap_);
  }

  void OnTimer(const tailrace::Timer& timer, tailrace::Context& ctx) override {
    if (timer.clock == Clock::kProcessing) {
      silent_.Emit({heard_at_.Get().value_or(timer.time)});
      heard_at_.Clear();
      return;
    }
    std::optional<Trip> trip = trip_.Get();
    if (trip && trip->ended_at + trip_gap_ <= timer.time) {
      trips_.Emit(*trip);
      trip.reset();
    }
    if (const std::optional<double> km = unsorted_.Get(timer.time)) {
      unsorted_.Remove(timer.time);
      const Trip before = trip.value_or(Trip{.started_at = timer.time, .from_km = *km});
      trip = {before.started_at, timer.time, before.from_km, *km, before.pings + 1};
    }
    if (!trip) return trip_.Clear();
    trip_.Set(*trip);
    // It is set already, unless `trip_gap` has changed.
    ctx.SetTimer(trip->ended_at + trip_gap_);
  }

 private:
  tailrace::Duration silent_after_;
  tailrace::Duration trip_gap_;
  tailrace::Column<double> odometer_;
  tailrace::ValueState<Timestamp> heard_at_;
  tailrace::MapState<Timestamp, double> unsorted_;
  tailrace::ValueState<Trip> trip_;
  tailrace::Output<Silence> silent_;
  tailrace::Output<Trip> trips_;
};

}  // namespace

TAILRACE_HANDLER("devices", Devices);
