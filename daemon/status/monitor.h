#pragma once

#include <deque>
#include <mutex>

#include "common/base/periodic.h"
#include "daemon/status/dead_letter_shares.h"
#include "daemon/status/readings.h"

namespace tailrace {

/// Reads the metrics every second, for rates and for the last minutes' charts. Thread-safe.
class Monitor {
 public:
  struct Point {
    Micros time;
    double records_per_second;
    double rows_per_second;
    std::optional<double> lag_offsets;
    std::optional<double> lag_bytes;
    std::optional<double> latency_p50;
    std::optional<double> latency_p99;
  };

  /// It also keeps the metrics of the process itself.
  Monitor(Metrics& metrics, size_t memory_bytes);

  /// The last few seconds, up to now.
  Window Latest() const;
  DeadLetterShares DeadLetters() const;
  /// Oldest first.
  std::vector<Point> HistoryAfter(Micros time) const;

 private:
  void Read();

  Metrics& metrics_;
  Gauge resident_bytes_;
  Counter cpu_seconds_;
  Micros cpu_time_ = 0;
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const Reading>> readings_;
  std::deque<Point> history_;
  DeadLetterShares dead_letters_;
  std::optional<Periodic> reads_;
};

}  // namespace tailrace
