from dataclasses import dataclass
from datetime import timedelta

import tailrace


@dataclass
class Total:
    count: int = 0
    sum: int = 0


class Totals(tailrace.Handler):
    """Adds up each key's amounts, and forgets a key that has fallen silent."""

    def __init__(self, setup: tailrace.Setup) -> None:
        self.forget_after = setup.param("forget_after", timedelta)
        self.total = setup.value("total", Total)
        self.out = setup.output(Total)

    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        total = self.total.get() or Total()
        total.count += 1
        total.sum += row["amount"] or 0
        self.total.set(total)
        self.out.emit(total)  # The key's columns come first.
        ctx.set_timer(ctx.now() + self.forget_after, tag="forget")  # It replaces the last one.

    def on_timer(self, timer: tailrace.Timer, ctx: tailrace.Context) -> None:
        self.total.clear()
