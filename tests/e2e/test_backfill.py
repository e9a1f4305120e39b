"""A backfill in event time, whose batches are shorter than the time between its commits."""

import os
import signal

import duckdb
import pytest

from tests.support.harness import builtin

ROWS = 1_000_000
# A key has three rows within 10 s, and comes back after 200 s. Each file spans all of the time.
EVENTS = f"""select i, 'k' || (i // 3000 * 1000 + i % 1000) % 70000 as key, i // 1000 as time
             from range({ROWS}) as numbers(i)"""
ANSWERS = {
    "tumbling": (
        {"size": "10s"},
        "select key, time // 10 * 10, count(*) from events group by all",
    ),
    "sliding": (
        {"size": "4s", "slide": "2s"},
        """select key, (time // 2 - shift) * 2, count(*)
           from events, range(2) as _(shift) group by all""",
    ),
    "sessions": (
        {"gap": "5s"},
        "select key, min(time), count(*) from events group by key, i // 3000",
    ),
}


@pytest.fixture
def backfill(project):
    project.with_event_time(delay="1s")
    for part in range(2):
        file = project.folder / f"in/{part}.jsonl"
        share = f"select key, time from ({EVENTS}) where i % 2 = {part}"
        duckdb.sql(f"copy ({share}) to '{file}' (format json)")
        os.utime(file, (0, 0))
    return project


@pytest.mark.parametrize("kind", ANSWERS)
def test_each_window_comes_out_once_through_kills(backfill, kind):
    params, answer = ANSWERS[kind]
    window = builtin("window", time="event", aggregate=["count(*) AS n"], **params)
    backfill.through(window, file={"path": "out"})
    backfill.config["batch_interval"] = "200ms"
    for point in ("batch-committed:3", "changelog-written:1"):
        backfill.run("--drain", code=-signal.SIGKILL, TAILRACE_CRASH_AT=point)
    assert "(0 rejected, 0 late)" in backfill.run("--drain").log
    found = f"""select key, epoch(window_start::timestamp)::bigint, n
                from '{backfill.folder}/out/*.jsonl'"""
    differences = f"""with events as ({EVENTS}), found as ({found}), expected as ({answer})
                      (from found except all from expected)
                      union all (from expected except all from found) limit 5"""
    assert duckdb.sql(differences).fetchall() == []


# Short batches end by the clock, so the input must last many of them on any machine.
PAUSES = """
import time
from dataclasses import dataclass

import tailrace


@dataclass
class Nothing:
    n: int


class Pauses(tailrace.Handler):
    def __init__(self, setup):
        setup.output(Nothing)
        self.rows = 0

    def on_row(self, row, ctx):
        self.rows += 1
        if self.rows % 10_000 == 0:
            time.sleep(0.05)
"""


def test_what_ends_between_two_commits_is_not_logged(backfill):
    def logged_bytes(late):
        backfill.source["event_time"]["late"] = late
        backfill.config |= {"checkpoint": late, "batch_interval": "1h", "retention": "24h"}
        backfill.run("--drain")
        return sum(file.stat().st_size for file in (backfill.folder / late).glob("*/changelog/*"))

    backfill.through(builtin("dedupe", time="event", within="1s"), discard={})
    (backfill.folder / "pauses.py").write_text(PAUSES)
    handler = {"python": "pauses.py", "name": "Pauses"}
    backfill.config["operators"]["pauses"] = {"input": "rows", "handler": handler}
    backfill.config["sinks"]["nothing"] = {"input": "pauses", "discard": {}}
    # Under `late: batch`, each batch lasts until its commit.
    assert logged_bytes("partition") < logged_bytes("batch") / 2
