"""The mean of a seller's last ten winning bids."""

from dataclasses import dataclass, field
from typing import Any

import tailrace


@dataclass
class Mean:
    mean_price: float


@dataclass
class Sales:
    """Oldest first. Lists of numbers are quicker to store than a list of objects."""

    closed: list[float] = field(default_factory=list)
    auctions: list[int] = field(default_factory=list)
    prices: list[int] = field(default_factory=list)


class LastTen(tailrace.Handler):
    def __init__(self, setup: tailrace.Setup) -> None:
        self.sales = setup.value("sales", Sales)
        self.out = setup.output(Mean)

    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        sales = self.sales.get() or Sales()
        sale = (row["expires"].timestamp(), row["id"], row["price"])
        place = len(sales.closed)
        while place and (sales.closed[place - 1], sales.auctions[place - 1]) > sale[:2]:
            place -= 1
        lists: list[list[Any]] = [sales.closed, sales.auctions, sales.prices]
        for values, value in zip(lists, sale, strict=True):
            values.insert(place, value)
            del values[:-10]
        self.sales.set(sales)
        self.out.emit(Mean(sum(sales.prices) / len(sales.prices)))
