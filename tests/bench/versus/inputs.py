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
from tests.bench.versus.ready_jobs import READY_JOBS

PROBE = BUILD / "bin/kafka_probe"
PARTITIONS = 2
MILLION = 1_000_000
SESSION_GAP_MS = 2400


class Answer(NamedTuple):
    """Of all output: its rows, and the totals of its columns. No order of rows changes it."""

    rows: int
    counts: int
    sums: int
    maxima: int = 0


@dataclass(frozen=True)
class Rows:
    name: str
    key: str
    """SQL for the number of the key of row `i`."""
    count: int = 0
    period: int | None = None
    """After so many rows they repeat, which saves disk."""
    start: int = 0
    in_event_time: bool = False
    """Whether rows are 1 ms apart, and each has an amount of its own."""

    def first(self, count: int) -> "Rows":
        """Whole periods, or a part of the first one."""
        if self.period and count >= self.period:
            return replace(self, count=count - count % self.period)
        return replace(self, count=count, period=None)

    @property
    def copies(self) -> int:
        return self.count // (self.period or self.count)

    @property
    def numbers(self) -> str:
        """Running sums would depend on the order of rows, unless a key has only one amount."""
        seed, millis = ("i", "i") if self.in_event_time else ("key", "i // 100")
        return f"""
            select i as id, key, (1 + hash({seed}, 1) % 9999)::bigint as amount,
                1700000000000 + {millis} as time
            from (select i, ({self.key})::ubigint as key
                  from range({self.start}, {self.period or self.count}) as numbers(i))"""

    @property
    def query(self) -> str:
        return f"""
            select id, printf('user-%08x', key * 2654435761 % 4294967296) as user, amount, time,
                'DE' as country, 'android' as device, '/cart/checkout' as page, true as ok
            from ({self.numbers})"""


def add_up_output(query: str) -> Answer:
    """Of a query whose columns are a count, a sum and a maximum."""
    totals = f"select count(*), sum(a), sum(b), sum(c) from ({query}) as output(a, b, c)"
    with duckdb.connect() as database:
        database.sql("set enable_progress_bar = false")
        return Answer(*(int(total or 0) for total in database.sql(totals).fetchall()[0]))


@cache
def answer(rows: Rows, handler: str) -> Answer:
    if handler in READY_JOBS:
        return add_up_output(f"with events as ({rows.numbers}) {READY_JOBS[handler].right_output}")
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


def as_files(rows: Rows, scratch: Path, files: int = PARTITIONS) -> Path:
    """Rows go to the files in turn, so each file spans all of the event time."""
    folder = scratch / f"{rows.name}-{rows.start}-{rows.count}-{files}"
    if folder.exists():
        return folder
    folder.mkdir()
    with duckdb.connect() as database:
        database.sql("set enable_progress_bar = false")
        for part in range(files):
            original = folder / f"000-{part}.jsonl"
            share = f"from ({rows.query}) where id % {files} = {part}"
            database.sql(f"copy ({share}) to '{original}' (format json)")
            for copy in range(1, rows.copies):
                (folder / f"{copy:03}-{part}.jsonl").hardlink_to(original)
    os.sync()
    return folder


def read_through(folder: Path) -> None:
    """Brings its files into the page cache."""
    buffer = bytearray(1 << 20)
    for original in {file.stat().st_ino: file for file in folder.iterdir()}.values():
        with original.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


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
        # Files are sent one after the other, so a second file's rows would be late.
        folder = as_files(rows, self._scratch, 1 if rows.in_event_time else PARTITIONS)
        return [PROBE, "load", self.brokers, name, *sorted(folder.iterdir())]

    def holding(self, rows: Rows) -> str:
        if rows not in self._loaded:
            self._loaded[rows] = self.create()
            run_process(self.loader(self._loaded[rows], rows))
        return self._loaded[rows]

    def add_up(self, name: str) -> Answer:
        return Answer(*map(int, run_process([PROBE, "add", self.brokers, name]).stdout.split()))
