"""A running count and sum for each key. It shares its checkpoints with totals.cc.

column  The integer column to add up.
ttl     Optional. A key's total expires this long after its last row.
idle    Optional. The same by a timer, which each row moves. Needs `time: processing`.

An initial state has the columns `count` and `sum`, which are added to the key's.
"""

from dataclasses import dataclass
from datetime import timedelta

import tailrace


@dataclass(slots=True)
class Total:
    count: int = 0
    sum: int = 0


class Totals(tailrace.Handler):
    def __init__(self, setup: tailrace.Setup) -> None:
        self.column = setup.column(setup.param("column", str), int)
        self.idle = setup.param("idle", timedelta, None)
        self.total = setup.value("total", Total, ttl=setup.param("ttl", timedelta, None))
        self.out = setup.output(Total)
        if self.idle is not None:
            setup.require_clock(tailrace.Clock.PROCESSING)
        if initial := setup.initial_state():
            setup.column("count", int, initial)
            setup.column("sum", int, initial)

    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        self.out.emit(self.add(1, row[self.column] or 0, ctx))

    def on_initial_state(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        self.add(row["count"] or 0, row["sum"] or 0, ctx)

    def on_timer(self, timer: tailrace.Timer, ctx: tailrace.Context) -> None:
        self.total.clear()

    def add(self, count: int, amount: int, ctx: tailrace.Context) -> Total:
        total = self.total.get() or Total()
        total.count += count
        total.sum += amount
        self.total.set(total)
        if self.idle is not None:
            ctx.set_timer(ctx.now() + self.idle, tailrace.Clock.PROCESSING, tag="idle")
        return total
