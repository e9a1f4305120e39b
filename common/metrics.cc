#include "common/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "common/log.h"

namespace tailrace {
namespace {

Metrics::Labels WithoutSecrets(Metrics::Labels labels) {
  for (auto& [name, value] : labels) value = log::WithoutSecrets(value);
  return labels;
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

Metrics::Metrics() : registry_(std::make_shared<prometheus::Registry>()) {}

Counter Metrics::GetCounter(const std::string& name, const std::string& help, Labels labels) {
  auto& family = prometheus::BuildCounter()
                     .Name("tailrace_" + name + "_total")
                     .Help(help)
                     .Register(*registry_);
  return Counter(family.Add(WithoutSecrets(std::move(labels))));
}

Gauge Metrics::GetGauge(const std::string& name, const std::string& help, Labels labels) {
  auto& family = prometheus::BuildGauge().Name("tailrace_" + name).Help(help).Register(*registry_);
  return Gauge(family.Add(WithoutSecrets(std::move(labels))));
}

std::string Metrics::Render() const {
  return prometheus::TextSerializer().Serialize(registry_->Collect());
}

}  // namespace tailrace
