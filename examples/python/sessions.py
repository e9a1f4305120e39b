"""Groups each key's rows into sessions, and emits one when the watermark has passed it.

Rows may come out of order. Needs `time: event`. It shares its checkpoints with sessions.cc.

gap  A pause this long or longer ends a session.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import tailrace


@dataclass(slots=True)
class Session:
    start: datetime
    end: datetime
    count: int


class Sessions(tailrace.Handler):
    def __init__(self, setup: tailrace.Setup) -> None:
        self.gap = setup.param("gap", timedelta)
        self.open_by_end = setup.map("open", datetime, Session)
        self.out = setup.output(Session)
        setup.require_clock(tailrace.Clock.EVENT)
        if not self.gap:
            raise ValueError("the param 'gap' must be longer than 0")

    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        time = row.event_time
        merged = Session(start=time, end=time, count=1)
        # Open sessions lie at least a gap apart, so a row can join two at most.
        for end, session in self.open_by_end.items(after=time - self.gap, limit=2):
            if session.start - time >= self.gap:
                break
            merged.start = min(merged.start, session.start)
            merged.end = max(merged.end, end)
            merged.count += session.count
            self.open_by_end.remove(end)
            ctx.delete_timer(end + self.gap)
        self.open_by_end.set(merged.end, merged)
        ctx.set_timer(merged.end + self.gap)

    def on_timer(self, timer: tailrace.Timer, ctx: tailrace.Context) -> None:
        # The sessions decide what has ended, not the timer, so `gap` may change between runs.
        while oldest := self.open_by_end.items(limit=1):
            end, session = oldest[0]
            if end + self.gap > timer.time:
                ctx.set_timer(end + self.gap)
                return
            self.out.emit(session)
            self.open_by_end.remove(end)
