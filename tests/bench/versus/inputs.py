"""The rows that every engine reads, and the right answers. DuckDB makes both."""

import os
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import duckdb
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from tests.bench.tools import BUILD, Command, client_settings, run_process

PROBE = BUILD / "bin/kafka_probe"
PARTITIONS = 2
MILLION = 1_000_000
SESSION_GAP_MS = 2400


class Answer(NamedTuple):
    """Of all output: its rows, and the totals of its two columns. No order of rows changes it."""

    rows: int
    counts: int
    sums: int


@dataclass(frozen=True)
class Rows:
    name: str
    key: str
    """SQL for the number of the key of row `i`."""
    count: int = 0
    period: int | None = None
    """After so many rows they repeat, which saves disk."""
    start: int = 0

    def first(self, count: int) -> "Rows":
        return replace(self, count=count)

    @property
    def copies(self) -> int:
        return self.count // (self.period or self.count)

    @property
    def query(self) -> str:
        """A key always has the same amount, so that sums do not depend on the order of rows."""
        return f"""
            select i as id, printf('user-%08x', key * 2654435761 % 4294967296) as user,
                (1 + hash(key, 1) % 9999)::bigint as amount, 1700000000000 + i // 100 as time,
                'DE' as country, 'android' as device, '/cart/checkout' as page, true as ok
            from (select i, ({self.key})::ubigint as key
                  from range({self.start}, {self.period or self.count}) as numbers(i))"""


@cache
def answer(rows: Rows, handler: str) -> Answer:
    by_key = f"""select count(*) * {rows.copies} as n, min(amount) as amount
                 from ({rows.query}) group by user"""
    queries = {
        "parse": f"select sum(n), sum(n), sum(n * amount) from ({by_key})",
        "dedupe": f"select count(*), count(*), sum(amount) from ({by_key})",
        "sessions": f"""
            select count(*) - count(*) filter (pause < {SESSION_GAP_MS}), count(*),
                sum(pause) filter (pause < {SESSION_GAP_MS})
            from (select time - lag(time) over (partition by user order by time) as pause
                  from ({rows.query}))""",
    }
    totals = f"""select sum(n), sum(n * (n + 1) // 2), sum(n * (n + 1) // 2 * amount)
                 from ({by_key})"""
    with duckdb.connect() as database:
        return Answer(*map(int, database.sql(queries.get(handler, totals)).fetchall()[0]))


def as_files(rows: Rows, scratch: Path) -> Path:
    """Rows go to the files in turn, so each file spans all of the event time."""
    folder = scratch / f"{rows.name}-{rows.start}-{rows.count}"
    if folder.exists():
        return folder
    folder.mkdir()
    with duckdb.connect() as database:
        database.sql("set enable_progress_bar = false")
        for part in range(PARTITIONS):
            original = folder / f"000-{part}.jsonl"
            share = f"from ({rows.query}) where id % {PARTITIONS} = {part}"
            database.sql(f"copy ({share}) to '{original}' (format json)")
            for copy in range(1, rows.copies):
                (folder / f"{copy:03}-{part}.jsonl").hardlink_to(original)
    os.sync()
    return folder


class Topics:
    def __init__(self, brokers: str, scratch: Path) -> None:
        self.brokers = brokers
        self._scratch = scratch
        self._admin = AdminClient(client_settings(brokers))
        self._created = 0
        self._loaded: dict[Rows, str] = {}

    def create(self, partitions: int = PARTITIONS) -> str:
        self._created += 1
        name = f"topic-{self._created}"
        # A deleted topic frees its disk at once.
        topic = NewTopic(name, partitions, config={"file.delete.delay.ms": "0"})
        self._admin.create_topics([topic])[name].result()
        while self._admin.list_topics(name).topics[name].error:
            time.sleep(0.05)
        return name

    def delete(self, name: str) -> None:
        self._admin.delete_topics([name])[name].result()

    def loader(self, name: str, rows: Rows) -> Command:
        return [PROBE, "load", self.brokers, name, *sorted(as_files(rows, self._scratch).iterdir())]

    def holding(self, rows: Rows) -> str:
        if rows not in self._loaded:
            self._loaded[rows] = self.create()
            run_process(self.loader(self._loaded[rows], rows))
        return self._loaded[rows]

    def add_up(self, name: str) -> Answer:
        return Answer(*map(int, run_process([PROBE, "add", self.brokers, name]).stdout.split()))
