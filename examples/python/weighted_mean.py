"""An aggregate for the ready handlers: `weighted_mean(value, weight)`."""

from dataclasses import dataclass

import tailrace


@dataclass
class Weighted:
    value: float
    weight: float


@dataclass
class Sums:
    products: float
    weights: float


class WeightedMean(tailrace.Aggregate[Weighted, Sums, float | None]):
    def start(self, value: Weighted) -> Sums:
        return Sums(value.value * value.weight, value.weight)

    def merge(self, earlier: Sums, later: Sums) -> Sums:
        return Sums(earlier.products + later.products, earlier.weights + later.weights)

    def finish(self, partial: Sums) -> float | None:
        return partial.products / partial.weights if partial.weights else None
