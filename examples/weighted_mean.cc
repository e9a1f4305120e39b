// An aggregate for the ready handlers: `weighted_mean(value, weight)`. It shares its checkpoints
// with python/weighted_mean.py.

#include <tailrace/tailrace.h>

namespace {

struct Weighted {
  double value = 0;
  double weight = 0;
};
TAILRACE_FIELDS(Weighted, value, weight);

struct Sums {
  double products = 0;
  double weights = 0;
};
TAILRACE_FIELDS(Sums, products, weights);

class WeightedMean : public tailrace::Aggregate<Weighted, Sums, std::optional<double>> {
 public:
  Sums Start(const Weighted& row) override { return {row.value * row.weight, row.weight}; }

  Sums Merge(const Sums& earlier, const Sums& later) override {
    return {earlier.products + later.products, earlier.weights + later.weights};
  }

  std::optional<double> Finish(const Sums& sums) override {
    return sums.weights == 0 ? std::nullopt : std::optional(sums.products / sums.weights);
  }
};

TAILRACE_AGGREGATE("weighted_mean", WeightedMean);

}  // namespace
