"""The mean of a seller's last ten winning bids."""

from dataclasses import dataclass

import tailrace


@dataclass
class Mean:
    mean_price: float


@dataclass(order=True)
class Sale:
    closed: float
    auction: int
    price: int


class LastTen(tailrace.Handler):
    def __init__(self, setup: tailrace.Setup) -> None:
        self.sales = setup.list("sales", Sale)
        self.out = setup.output(Mean)

    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        sale = Sale(row["expires"].timestamp(), row["id"], row["price"])
        sales = sorted([*self.sales.get(), sale])[-10:]
        self.sales.set(sales)
        self.out.emit(Mean(sum(one.price for one in sales) / len(sales)))
