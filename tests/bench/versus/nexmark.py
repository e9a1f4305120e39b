"""Runs each of Nexmark's queries on Tailrace and on Flink SQL, from the same files."""

import json
import math
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import yaml
from deltalake import DeltaTable

from examples.nexmark.generate import KINDS, Site, write_events
from tests.bench.tools import TAILRACE, Finished, run_process
from tests.bench.versus import report
from tests.bench.versus.engines import FLINK_HEAP, FLINK_ROCKSDB, OURS, Job, java_command
from tests.bench.versus.inputs import MILLION, PARTITIONS, read_through
from tests.bench.versus.narrowing import Narrowing
from tests.bench.versus.nexmark_queries import QUERIES
from tests.support.nexmark import ANSWERS, EXAMPLES, KEY_WIDTHS, database_of

EVENTS = 5 * MILLION
EVENTS_A_SECOND = 100_000
CHECKED_SHARE = 0.2
NEXT_TO_NO_EVENTS = 1000
# These read no bids, which leaves one event in twelve. So they get this many times the events.
WITHOUT_BIDS, MORE_EVENTS = (3, 8), 8
TO_FILES = 10
OUR_RUNS = 3
# Nexmark's set-up has 8 GiB for each slot. Flink's is divided between heap and RocksDB.
OUR_MEMORY_MIB, HEAP_MIB, ROCKSDB_MIB = 16384, 10240, 6144
CHECKPOINT_SECONDS = 30
BACK_ENDS = {"hashmap": "heap", "rocksdb": "RocksDB"}


class Answer(NamedTuple):
    rows: int
    total: float


@dataclass(frozen=True)
class Result:
    events: int
    seconds: list[float]
    flink_seconds: float
    back_end: str

    @property
    def ratio(self) -> float:
        return self.flink_seconds / statistics.median(self.seconds)


@cache
def events_in(scratch: Path, count: int, has_bids: bool) -> Path:
    folder = scratch / f"{'all' if has_bids else 'no-bids'}-{count}"
    kinds = {kind for kind in KINDS if has_bids or kind != "bid"}
    write_events(folder, Site(EVENTS_A_SECOND, disorder_ms=0).events(count, kinds), PARTITIONS)
    return folder


def run_ours(number: int, events: Path, work: Path, keeps_output: bool) -> Finished:
    pipeline: dict[str, Any] = yaml.safe_load((EXAMPLES / f"q{number}.yaml").read_text())
    pipeline |= {"state_dir": "state", "workers": 2, "memory": f"{OUR_MEMORY_MIB}MiB"}
    pipeline["batch_interval"] = f"{CHECKPOINT_SECONDS}s"
    sink = pipeline["sinks"]["out"]
    if not keeps_output and number != TO_FILES:
        pipeline["sinks"]["out"] = {"input": sink["input"], "discard": {}}
    (work / "events").symlink_to(events)
    (work / "last_ten.py").symlink_to(EXAMPLES / "last_ten.py")
    (work / "pipeline.yaml").write_text(json.dumps(pipeline))
    done = run_process([TAILRACE, "run", work / "pipeline.yaml", "--drain"])
    if "(0 rejected, 0 late)" not in done.stderr:
        sys.exit(f"q{number} left rows out:\n{done.stderr}")
    return done


def add_up(database: duckdb.DuckDBPyConnection, number: int, rows: str) -> Answer:
    column = QUERIES[number].checked_column + 1
    totals = f"select count(*), sum(#{column})::double from ({rows})"
    return Answer(*database.execute(totals).fetchall()[0])


def our_answer(number: int, events: Path, scratch: Path) -> Answer:
    with tempfile.TemporaryDirectory(dir=scratch) as work, duckdb.connect() as database:
        run_ours(number, events, Path(work), keeps_output=True)
        output = f"{work}/out/q{number}"
        if number == TO_FILES:
            database.register("output", DeltaTable(output).to_pyarrow_table())
        else:
            database.execute("set enable_progress_bar = false")
            database.execute(f"create table output as from '{output}/*.jsonl'")
        key = ", ".join(f"#{place + 1}" for place in range(KEY_WIDTHS.get(number, 0)))
        last_changes = f"where rowid in (select max(rowid) from output group by {key})"
        return add_up(database, number, f"from output {last_changes if key else ''}")


def check(number: int, engine: str, found: Answer, events: Path) -> None:
    """Windows of the wall clock have no right answer."""
    if number not in ANSWERS:
        return
    with database_of(events) as database:
        right = add_up(database, number, ANSWERS[number])
    if found.rows != right.rows or not math.isclose(found.total, right.total, rel_tol=1e-11):
        sys.exit(f"{engine} computed {found} for q{number}, and the right answer is {right}")


def time_ours(number: int, checked: Path, timed: Path, scratch: Path) -> list[float]:
    if number in ANSWERS:
        check(number, OURS, our_answer(number, checked, scratch), checked)

    def seconds_for(events: Path) -> float:
        with tempfile.TemporaryDirectory(dir=scratch) as work:
            return run_ours(number, events, Path(work), keeps_output=False).seconds

    idle = min(seconds_for(events_in(scratch, NEXT_TO_NO_EVENTS, True)) for _ in range(OUR_RUNS))
    return [seconds_for(timed) - idle for _ in range(OUR_RUNS)]


def time_flink(number: int, checked: Path, timed: Path, scratch: Path) -> tuple[float, str]:
    """Returns the faster back end with its time."""
    query = QUERIES[number]
    sink = "folder" if number == TO_FILES else "discard"
    job = Job("nexmark", sink=sink, interval_ms=CHECKPOINT_SECONDS * 1000, memory_mib=ROCKSDB_MIB)
    folders = [checked, events_in(scratch, NEXT_TO_NO_EVENTS, True), timed]
    with tempfile.TemporaryDirectory(dir=scratch) as work:
        java = java_command("flink", job, Path(work), HEAP_MIB)
        main = ["NexmarkJob", query.flink_sql, str(query.checked_column)]
        printed = run_process([java[0], f"-Xms{HEAP_MIB}m", *java[1:], *main, *folders]).stdout
    rows, total = re.findall(r"^answer (\S+) (\S+)", printed, re.M)[0]
    check(number, "Flink", Answer(int(rows), float(total)), checked)
    runs = re.findall(r"^seconds (\w+) (\S+)", printed, re.M)
    return min((float(seconds), BACK_ENDS[name]) for name, seconds in runs)


def measure_query(number: int, narrowing: Narrowing, scratch: Path) -> Result:
    has_bids = number not in WITHOUT_BIDS
    count = round(EVENTS * narrowing.scale * (1 if has_bids else MORE_EVENTS))
    checked = events_in(scratch, round(count * CHECKED_SHARE), has_bids)
    timed = events_in(scratch, count, has_bids)
    for kind in timed.iterdir():
        read_through(kind)
    seconds, flink = [math.nan], (math.nan, "")
    if narrowing.has_engine(OURS):
        seconds = time_ours(number, checked, timed, scratch)
    if narrowing.has_engine(FLINK_HEAP) or narrowing.has_engine(FLINK_ROCKSDB):
        flink = time_flink(number, checked, timed, scratch)
    result = Result(count, seconds, *flink)
    print(" | ".join(cells(number, result)), flush=True)
    return result


def cells(number: int, result: Result) -> list[str]:
    seconds = result.seconds
    return [
        f"q{number}: {QUERIES[number].title}",
        f"{result.events / MILLION:g}",
        f"{statistics.median(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f})",
        f"{result.flink_seconds:.1f}",
        result.back_end,
        f"{result.ratio:.1f}",
    ]


def measure(narrowing: Narrowing, scratch: Path) -> bool:
    chosen = [number for number in QUERIES if narrowing.has_workload(f"q{number}")]
    results = {number: measure_query(number, narrowing, scratch) for number in chosen}
    if not narrowing.is_whole:
        return True
    ratios = {f"q{number}": result.ratio for number, result in results.items()}
    worst, *_, best = sorted(ratios, key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    heads = ["Query", "M events", "Tailrace, s", "Flink, s", "Flink's back end", "Ratio"]
    blocks = [
        report.ratios_chart("nexmark", ratios, mean),
        report.table(heads, (cells(*result) for result in results.items())),
    ]
    targets = [
        report.Target("Geometric mean", mean, least=5),
        report.Target(f"Worst query, {worst}", ratios[worst], least=1),
        report.Target(f"Best query, {best}", ratios[best], least=1),
    ]
    return report.publish("nexmark", blocks, targets)
