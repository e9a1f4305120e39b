#include "connectors/lake/delta/delta_retention.h"

#include <algorithm>
#include <sstream>

#include "common/row/text_values.h"

namespace tailrace::lake {
namespace {

constexpr Micros kDefaultFileRetention = 7 * kDay;

constexpr auto kIntervalUnits =
    std::to_array<std::pair<std::string_view, Micros>>({{"microsecond", 1},
                                                        {"millisecond", kMillisecond},
                                                        {"second", kSecond},
                                                        {"minute", kMinute},
                                                        {"hour", kHour},
                                                        {"day", kDay},
                                                        {"week", 7 * kDay}});

}  // namespace

Micros KeptSince(const TableState& table, const char* property) {
  if (!table.properties.contains(property)) return kNever;
  std::istringstream words(FoldCase(table.Property(property)));
  Micros since = SystemNow();
  for (std::string number; words >> number;) {
    if (number == "interval") continue;
    std::string unit;
    words >> unit;
    const auto* const known = std::ranges::find_if(
        kIntervalUnits, [&](const auto& entry) { return unit.starts_with(entry.first); });
    const int64_t count = ParseInteger(number).value_or(-1);
    if (known == kIntervalUnits.end() || count < 0 || count > since / known->second) return kNoTime;
    since -= count * known->second;
  }
  return since;
}

TombstoneRetention::TombstoneRetention(const TableState& table, const TableSettings& settings)
    : own_since_(
          std::min(KeptSince(table, kFileRetentionProperty), SystemNow() - settings.retention)),
      others_since_(table.properties.contains(kFileRetentionProperty)
                        ? own_since_
                        : std::min(own_since_, SystemNow() - kDefaultFileRetention)) {}

}  // namespace tailrace::lake
