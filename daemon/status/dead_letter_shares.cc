#include "daemon/status/dead_letter_shares.h"

#include <set>

namespace tailrace {
namespace {

struct DeadLetterCounter {
  DeadLetterKind kind;
  const char* name;
  const char* label;
};

constexpr auto kDeadLetterCounters = std::to_array<DeadLetterCounter>({
    {DeadLetterKind::kRejectedRecords, "source_rejected_records_total", "source"},
    {DeadLetterKind::kFailedCalls, "operator_failed_calls_total", "operator"},
    {DeadLetterKind::kLateRows, "operator_late_rows_total", "operator"},
    {DeadLetterKind::kRejectedRows, "sink_rejected_rows_total", "sink"},
});

// Rows are counted when a step ends, which a slow handler puts off. Calls are counted meanwhile.
double HandledBy(const Window& window, const Reading::Filter& op) {
  return std::max(
      window.Growth("operator_rows_total", op) + window.Growth("operator_timers_fired_total", op),
      window.Growth("operator_calls_total", op) - window.Growth("operator_retries_total", op));
}

DeadLetterShare ShareIn(const Window& window, const DeadLetterCounter& counter,
                        const std::string& name) {
  const Reading::Filter part = {{counter.label, name}};
  const double set_aside = window.Growth(counter.name, part);
  switch (counter.kind) {
    case DeadLetterKind::kRejectedRecords:
      return {set_aside, std::max(set_aside, window.Growth("source_records_total", part))};
    case DeadLetterKind::kFailedCalls:
      return {set_aside, std::max(set_aside, HandledBy(window, part))};
    case DeadLetterKind::kLateRows:
      return {set_aside, set_aside + window.Growth("operator_rows_total", part)};
    case DeadLetterKind::kRejectedRows:
      return {set_aside, set_aside + window.Growth("sink_rows_total", part)};
  }
  std::unreachable();
}

}  // namespace

void UpdateDeadLetterShares(const Window& last_second, const Window& window,
                            DeadLetterShares& shares) {
  DeadLetterShares renewed;
  for (const DeadLetterCounter& counter : kDeadLetterCounters) {
    std::set<std::string> names;
    for (const Metrics::Series* series : window.now->Find(counter.name, {})) {
      if (series->value > 0) names.insert(series->labels.at(counter.label));
    }
    for (const std::string& name : names) {
      const std::pair key(counter.kind, name);
      if (ShareIn(last_second, counter, name).total > 0) {
        renewed[key] = ShareIn(window, counter, name);
      } else if (shares.contains(key)) {
        renewed[key] = shares.at(key);
      }
    }
  }
  shares = std::move(renewed);
}

}  // namespace tailrace
