"""The jobs of the ready handlers, each as Tailrace, Flink SQL and DuckDB state it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ReadyJob:
    builtin: str
    params: dict[str, Any]
    flink_query: str
    """Its first three columns are the count, the sum and the maximum."""
    right_output: str
    """DuckDB's query for those three columns, from `events(key, amount, time)`."""
    output_columns: str = '"count", "sum", "max"'
    """The same three, from Tailrace's output."""


AGGREGATES = ["count(*) AS count", "sum(amount) AS sum", "max(amount) AS max"]


def flink_windows(function: str) -> str:
    return f"""
        SELECT COUNT(*), SUM(amount), MAX(amount), `user`, window_start, window_end
        FROM TABLE({function}) GROUP BY `user`, window_start, window_end"""


READY_JOBS = {
    "tumbling": ReadyJob(
        "window",
        {"size": "1m", "aggregate": AGGREGATES},
        flink_windows("TUMBLE(TABLE events, DESCRIPTOR(rowtime), INTERVAL '1' MINUTE)"),
        "select count(*), sum(amount), max(amount) from events group by key, time // 60000",
    ),
    "sliding": ReadyJob(
        "window",
        {"size": "10m", "slide": "30s", "aggregate": AGGREGATES},
        flink_windows(
            "HOP(TABLE events, DESCRIPTOR(rowtime), INTERVAL '30' SECOND, INTERVAL '10' MINUTE)"
        ),
        # Each slice of 30 s is in 20 windows.
        """select sum(n), sum(total), max(most)
           from (select key, time // 30000 as slice, count(*) as n, sum(amount) as total,
                     max(amount) as most
                 from events group by all), range(20) as shifts(shift)
           group by key, slice - shift""",
    ),
    "session_windows": ReadyJob(
        "window",
        {"gap": "2m", "aggregate": AGGREGATES},
        # Flink joins rows that are exactly a gap apart, and Tailrace parts them.
        flink_windows(
            """SESSION(TABLE events PARTITION BY `user`, DESCRIPTOR(rowtime),
                       INTERVAL '1:59.999' MINUTE TO SECOND)"""
        ),
        """select count(*), sum(amount), max(amount)
           from (select *, count(*) filter (pause >= 120000)
                     over (partition by key order by time rows unbounded preceding) as number
                 from (select *, time - lag(time) over (partition by key order by time) as pause
                       from events))
           group by key, number""",
    ),
    # Flink SQL cannot forget a key by event time. So the rows must repeat a key soon or never.
    "event_dedupe": ReadyJob(
        "dedupe",
        {"within": "1m"},
        # Like `dedupe`, this passes the first row to arrive at once. Ordered by `rowtime`, Flink
        # would hold each row until the watermark has passed it.
        """SELECT CAST(1 AS BIGINT), amount, amount AS most, `user`, `time`
           FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY `user` ORDER BY arrival) AS place
                 FROM events)
           WHERE place = 1""",
        "select 1, arg_min(amount, time), arg_min(amount, time) from events group by key",
        output_columns="1, amount, amount",
    ),
}
