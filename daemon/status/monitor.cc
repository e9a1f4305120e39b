#include "daemon/status/monitor.h"

#include <ctime>

#include "daemon/runtime/resident_memory.h"
#include "daemon/runtime/version.h"

namespace tailrace {
namespace {

constexpr size_t kSecondsInWindow = 5;
constexpr size_t kSecondsOfHistory = 900;

}  // namespace

Monitor::Monitor(Metrics& metrics, size_t memory_bytes)
    : metrics_(metrics),
      resident_bytes_(metrics.GetGauge("resident_memory_bytes", "Memory that the process holds.")),
      cpu_seconds_(metrics.GetCounter("cpu_seconds", "Processor time of all threads.")) {
  metrics.GetGauge("build_info", "1, for the release that runs.", {{"version", kVersion}}).Set(1);
  metrics.GetGauge("start_timestamp_seconds", "When the process started.")
      .Set(Seconds(SystemNow()));
  metrics.GetGauge("memory_limit_bytes", "The setting `memory`.")
      .Set(static_cast<double>(memory_bytes));
  Read();
  reads_.emplace(kSecond, [this] { Read(); });
}

Window Monitor::Latest() const {
  auto now = std::make_shared<const Reading>(metrics_);
  const std::scoped_lock lock(mutex_);
  return {readings_.front(), std::move(now)};
}

DeadLetterShares Monitor::DeadLetters() const {
  const std::scoped_lock lock(mutex_);
  return dead_letters_;
}

std::vector<Monitor::Point> Monitor::HistoryAfter(Micros time) const {
  const std::scoped_lock lock(mutex_);
  std::vector<Point> points;
  std::ranges::copy_if(history_, std::back_inserter(points),
                       [&](const Point& point) { return point.time > time; });
  return points;
}

void Monitor::Read() {
  resident_bytes_.Set(static_cast<double>(ResidentBytes()));
  const Micros before = std::exchange(cpu_time_, std::clock() * (kSecond / CLOCKS_PER_SEC));
  cpu_seconds_.AddTime(cpu_time_ - before);

  const auto now = std::make_shared<const Reading>(metrics_);
  const std::scoped_lock lock(mutex_);
  if (!readings_.empty()) {
    const Window second{readings_.back(), now};
    UpdateDeadLetterShares(second, {readings_.front(), now}, dead_letters_);
    // While Kafka does not answer, the gauges keep a lag that may no longer be true.
    const std::optional<double> lag_offsets =
        now->Min("source_reachable") == 0 ? std::nullopt : now->Total("source_lag_offsets");
    history_.push_back({SystemNow() / kMillisecond * kMillisecond,
                        second.Rate("source_records_total"), second.Rate("sink_rows_total"),
                        lag_offsets, now->Total("source_lag_bytes"),
                        second.Quantile(0.5, "sink_latency_seconds"),
                        second.Quantile(0.99, "sink_latency_seconds")});
  }
  readings_.push_back(now);
  if (readings_.size() > kSecondsInWindow) readings_.pop_front();
  if (history_.size() > kSecondsOfHistory) history_.pop_front();
}

}  // namespace tailrace
