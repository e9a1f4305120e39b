#include "common/base/metrics.h"

#include <functional>
#include <mutex>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "common/base/log.h"
#include "common/base/redaction.h"

namespace tailrace {
namespace {

constexpr std::string_view kMetricPrefix = "tailrace_";

template <class Builder>
auto& FamilyOf(Builder builder, const std::string& name, const std::string& help,
               prometheus::Registry& registry) {
  return builder.Name(std::string(kMetricPrefix) + name).Help(help).Register(registry);
}

}  // namespace

void Counter::Add(uint64_t amount) const {
  if (amount > 0) counter_->Increment(static_cast<double>(amount));
}

void Counter::AddTime(Micros length) const {
  if (length > 0) counter_->Increment(Seconds(length));
}

uint64_t Counter::Value() const { return static_cast<uint64_t>(counter_->Value()); }

void Gauge::Set(double value) const { gauge_->Set(value); }

void Histogram::Add(const Durations& durations) const {
  if (durations.count == 0) return;
  histogram_->ObserveMultiple({durations.counts.begin(), durations.counts.end()},
                              durations.seconds);
}

void Histogram::Add(Micros length, uint64_t times) const {
  Durations durations;
  durations.Add(length, times);
  Add(durations);
}

struct Metrics::Own {
  std::mutex mutex;
  std::map<const void*, std::function<void()>> removers;
};

Metrics::Metrics()
    : registry_(std::make_shared<prometheus::Registry>()), own_(std::make_shared<Own>()) {}

template <class Family, class... Args>
auto& Metrics::AddTo(Family& family, Labels labels, const Args&... args) {
  auto& series = family.Add(Complete(std::move(labels)), args...);
  const std::scoped_lock lock(own_->mutex);
  own_->removers.try_emplace(&series, [&family, &series] { family.Remove(&series); });
  return series;
}

void Metrics::RemoveOwn() {
  const std::scoped_lock lock(own_->mutex);
  for (const auto& entry : std::exchange(own_->removers, {})) entry.second();
}

Metrics Metrics::With(const std::string& label, const std::string& value) const {
  Metrics view = *this;
  view.own_labels_[label] = value;
  view.own_ = std::make_shared<Own>();
  return view;
}

Metrics::Labels Metrics::Complete(Labels labels) const {
  labels.insert(own_labels_.begin(), own_labels_.end());
  for (auto& [name, value] : labels) value = Redact(value);
  return labels;
}

Counter Metrics::GetCounter(const std::string& name, const std::string& help, Labels labels) {
  auto& family = FamilyOf(prometheus::BuildCounter(), name + "_total", help, *registry_);
  return Counter(AddTo(family, std::move(labels)));
}

Gauge Metrics::GetGauge(const std::string& name, const std::string& help, Labels labels) {
  auto& family = FamilyOf(prometheus::BuildGauge(), name, help, *registry_);
  return Gauge(AddTo(family, std::move(labels)));
}

Histogram Metrics::GetHistogram(const std::string& name, const std::string& help, Labels labels) {
  std::vector<double> bounds(Durations::kBounds.size());
  std::ranges::transform(Durations::kBounds, bounds.begin(), Seconds);
  auto& family = FamilyOf(prometheus::BuildHistogram(), name + "_seconds", help, *registry_);
  return Histogram(AddTo(family, std::move(labels), bounds));
}

void Metrics::RemoveGauge(const std::string& name, const std::string& help, Labels labels) {
  auto& family = FamilyOf(prometheus::BuildGauge(), name, help, *registry_);
  const prometheus::Gauge* series = &AddTo(family, std::move(labels));
  const std::scoped_lock lock(own_->mutex);
  own_->removers.extract(series).mapped()();
}

Metrics::Snapshot Metrics::TakeSnapshot() const {
  Snapshot snapshot;
  for (const prometheus::MetricFamily& family : registry_->Collect()) {
    std::vector<Series>& all = snapshot[family.name.substr(kMetricPrefix.size())];
    for (const prometheus::ClientMetric& metric : family.metric) {
      Series& series = all.emplace_back();
      for (const auto& label : metric.label) series.labels[label.name] = label.value;
      // Two of the three are 0. A histogram's value is the sum of what it has counted.
      series.value = metric.counter.value + metric.gauge.value + metric.histogram.sample_sum;
      for (const auto& bucket : metric.histogram.bucket)
        series.buckets.push_back(bucket.cumulative_count);
    }
  }
  return snapshot;
}

std::string Metrics::Render() const {
  return prometheus::TextSerializer().Serialize(registry_->Collect());
}

}  // namespace tailrace
