#pragma once

#include <chrono>

#include <tailrace/tailrace.h>

namespace tailrace::builtin {

/// The key of a stored row, which sorts a key's rows by time and then by arrival.
struct Arrival {
  Timestamp time;
  int64_t number = 0;

  /// It sorts before all rows of that time.
  static Arrival Before(Timestamp time) { return {time, INT64_MIN}; }

  bool operator==(const Arrival&) const = default;
};
TAILRACE_FIELDS(Arrival, time, number);

/// Numbers rows without any state. A key has one worker throughout a run, and a worker takes more
/// than a nanosecond for each row, so a later run starts above all numbers of an earlier one.
class ArrivalCounter {
 public:
  int64_t Next() { return ++last_; }
  Arrival At(Timestamp time) { return {time, Next()}; }

 private:
  int64_t last_ =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
};

/// Rows of a time can come until the watermark has passed it.
inline Timestamp JustAfter(Timestamp time) { return time + Duration(1); }

}  // namespace tailrace::builtin
