#include "daemon/status/readings.h"

#include <ranges>

namespace tailrace {
namespace {

template <class Combine>
std::optional<double> Fold(const std::vector<const Metrics::Series*>& all, Combine combine) {
  return std::ranges::fold_left_first(all | std::views::transform(&Metrics::Series::value),
                                      combine);
}

}  // namespace

std::vector<const Metrics::Series*> Reading::Find(const std::string& name,
                                                  const Filter& filter) const {
  const auto family = snapshot_.find(name);
  if (family == snapshot_.end()) return {};
  std::vector<const Metrics::Series*> found;
  for (const Metrics::Series& series : family->second) {
    if (std::ranges::includes(series.labels, filter)) found.push_back(&series);
  }
  return found;
}

double Reading::Sum(const std::string& name, const Filter& filter) const {
  return Total(name, filter).value_or(0);
}

std::optional<double> Reading::Total(const std::string& name, const Filter& filter) const {
  return Fold(Find(name, filter), std::plus());
}

std::optional<double> Reading::Min(const std::string& name, const Filter& filter) const {
  return Fold(Find(name, filter), [](double a, double b) { return std::min(a, b); });
}

std::optional<double> Reading::Max(const std::string& name, const Filter& filter) const {
  return Fold(Find(name, filter), [](double a, double b) { return std::max(a, b); });
}

double Window::Growth(const std::string& counter, const Reading::Filter& filter) const {
  return std::max(now->Sum(counter, filter) - before->Sum(counter, filter), 0.0);
}

double Window::Rate(const std::string& name, const Reading::Filter& filter) const {
  const double seconds = Seconds(now->taken_at_ - before->taken_at_);
  return seconds > 0 ? Growth(name, filter) / seconds : 0;
}

std::map<Metrics::Labels, double> Window::Rates(const std::string& name) const {
  std::map<Metrics::Labels, double> rates;
  for (const Metrics::Series* series : now->Find(name, {})) rates[series->labels] = series->value;
  for (const Metrics::Series* series : before->Find(name, {})) {
    if (rates.contains(series->labels)) rates[series->labels] -= series->value;
  }
  const double seconds = Seconds(now->taken_at_ - before->taken_at_);
  for (auto& [labels, rate] : rates) rate = seconds > 0 && rate > 0 ? rate / seconds : 0;
  return rates;
}

double Window::Count(const std::string& histogram, const Reading::Filter& filter) const {
  double count = 0;
  for (const Metrics::Series* series : now->Find(histogram, filter))
    count += static_cast<double>(series->buckets.back());
  for (const Metrics::Series* series : before->Find(histogram, filter))
    count -= static_cast<double>(series->buckets.back());
  return std::max(count, 0.0);
}

std::optional<double> Window::Quantile(double quantile, const std::string& histogram,
                                       const Reading::Filter& filter) const {
  constexpr const auto& kBounds = Durations::kBounds;
  std::array<double, kBounds.size() + 1> within{};
  for (const auto& [reading, sign] : {std::pair(now.get(), 1.0), std::pair(before.get(), -1.0)}) {
    for (const Metrics::Series* series : reading->Find(histogram, filter)) {
      for (size_t i = 0; i < within.size(); ++i)
        within[i] += sign * static_cast<double>(series->buckets[i]);
    }
  }
  if (within.back() <= 0) return std::nullopt;
  const double rank = quantile * within.back();
  double low = 0;
  double below = 0;
  for (size_t i = 0; i < kBounds.size(); ++i) {
    const double high = Seconds(kBounds[i]);
    if (within[i] >= rank) return low + ((high - low) * (rank - below) / (within[i] - below));
    low = high;
    below = within[i];
  }
  return low;
}

}  // namespace tailrace
