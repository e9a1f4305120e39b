"""Judges each payment by what its card has spent within `span`, this payment included."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated

import tailrace

type Money = Annotated[Decimal, "decimal(18,2)"]


@dataclass
class Verdict:
    payment_id: str | None
    paid_at: datetime
    spent: Money
    limit: Money
    is_over: bool


class Velocity(tailrace.Handler):
    def __init__(self, setup: tailrace.Setup) -> None:
        self.span = setup.param("span", timedelta)
        self.default_limit = Decimal(setup.param("default_limit", str))
        self.limits = setup.input("limits")
        self.limit = setup.value("limit", Decimal)
        self.spent_at = setup.map("spent_at", datetime, Decimal)
        self.audit = setup.output(Verdict)
        self.alerts = setup.output(Verdict, "alerts")

    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        if row.input != self.limits:
            self.judge(row, ctx)
        elif row.is_tombstone:
            self.limit.clear()
        else:
            self.limit.set(row["limit"])

    def judge(self, payment: tailrace.Row, ctx: tailrace.Context) -> None:
        time = payment.event_time
        self.spent_at.set(time, self.spent_at.get(time, 0) + payment["amount"])
        recent = self.spent_at.items(after=time - self.span)
        spent = sum((amount for at, amount in recent if at <= time), Decimal())
        limit = self.limit.get(self.default_limit)
        verdict = Verdict(payment["payment_id"], time, spent, limit, is_over=spent > limit)
        self.audit.emit(verdict)
        if verdict.is_over:
            self.alerts.emit(verdict)
        ctx.set_timer(time + self.span)

    def on_timer(self, timer: tailrace.Timer, ctx: tailrace.Context) -> None:
        # No payment that can still come looks back this far.
        for at, _ in self.spent_at.items():
            if at + self.span > timer.time:
                ctx.set_timer(at + self.span)
                return
            self.spent_at.remove(at)
