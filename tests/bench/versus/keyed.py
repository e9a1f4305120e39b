"""A keyed table beside Flink's Iceberg upserts and Spark's Delta MERGE, and its cost to read."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable
from hudi import HudiTableBuilder
from pyiceberg.table import StaticTable

from tests.bench.tools import kafka_topic
from tests.bench.versus import freshness, report
from tests.bench.versus.engines import (
    FLINK_ICEBERG,
    FLINK_VECTORS,
    LARGEST_DELETING_AMOUNT,
    OURS,
    SPARK_MERGE,
    Job,
)
from tests.bench.versus.inputs import MILLION, Answer, Rows, Topics, add_up_output
from tests.bench.versus.rates import sample_at
from tests.bench.versus.report import Target
from tests.bench.versus.running import started_in

KEYS = 10 * MILLION
# With all keys, that index outgrows the heap, and it is slower still on RocksDB.
KEYS_WITH_VECTORS = KEYS // 10


def rows_over(keys: int) -> Rows:
    """Each key once, and then keys that are drawn evenly."""
    return Rows(f"changes-{keys}", f"if(i < {keys}, i, hash(i) % {keys})", in_event_time=True)


ROWS = rows_over(KEYS)
JOB = Job("upsert", sink="table", interval_ms=5000, memory_mib=8192)
CHANGES = {
    OURS: 2 * KEYS,
    FLINK_ICEBERG: 2 * KEYS,
    FLINK_VECTORS: 3 * KEYS_WITH_VECTORS,
    SPARK_MERGE: 4 * MILLION,
}
LONGEST_DELAYS = {"delta": 10, "iceberg": 10, "hudi": 70}

SCANS: dict[str, Callable[[Path], pa.Table]] = {
    "delta": lambda path: DeltaTable(path).to_pyarrow_table(engine="datafusion"),
    "iceberg": lambda path: StaticTable.from_metadata(str(path)).scan().to_arrow(),
    "hudi": lambda path: pa.Table.from_batches(
        HudiTableBuilder.from_base_uri(str(path)).build().read()
    ),
}


def right_answer(rows: Rows) -> Answer:
    last = f"select max(id) as id, arg_max(amount, id) as amount from ({rows.numbers}) group by key"
    return add_up_output(
        f"select id, amount, 0 from ({last}) where amount > {LARGEST_DELETING_AMOUNT}"
    )


def add_up(table: pa.Table) -> Answer:
    totals = duckdb.from_arrow(table).aggregate("count(*), sum(id), sum(amount)")
    return Answer(*totals.fetchall()[0])


def add_up_with_equality_deletes(path: Path) -> Answer:
    """PyIceberg cannot apply those. Each deletes its key from the files of earlier commits."""
    table = StaticTable.from_metadata(str(path))
    files: list[dict[str, int | None]] = [{}, {}, {}]
    for manifest in table.snapshots()[-1].manifests(table.io):
        for entry in manifest.fetch_manifest_entry(table.io):
            files[entry.data_file.content.value][entry.data_file.file_path] = entry.sequence_number
    data, positions, keys = (
        f"(select *, map {kind}[filename] as commit"
        f" from read_parquet({list(kind)}, filename = true, file_row_number = true))"
        for kind in files
    )
    return add_up_output(f"""
        select id, amount, 0 from {data} as data
        anti join {positions} as p on (p.file_path, p.pos) = (data.filename, data.file_row_number)
        left join (select user, max(commit) as deleted from {keys} group by user) using (user)
        where commit >= coalesce(deleted, 0)""")


def bytes_in(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def fill(engine: str, changes: int, topics: Topics, work: Path) -> list[float]:
    """Returns the changes a second, the processor seconds a million, and the peak MiB. They count
    from the first change after the keys, until the engine has committed the last one and ended."""
    keys = KEYS_WITH_VECTORS if engine == FLINK_VECTORS else KEYS
    rows = rows_over(keys).first(keys + changes)
    work.mkdir()
    right = right_answer(rows)
    job = replace(JOB, brokers=topics.brokers, source=topics.holding(rows), final_rows=right.rows)
    with started_in(engine, job, work) as running:
        running.watch(rows.count, 0)
        # Its index lags far behind its input, so only all of its rows together have a rate.
        first = 1 if engine == FLINK_VECTORS else KEYS
        start, end = sample_at(running.samples, first), running.wait()
    table = work / "table"
    if engine == FLINK_ICEBERG:
        found = add_up_with_equality_deletes(table)
    else:
        found = add_up(SCANS["iceberg" if engine == FLINK_VECTORS else "delta"](table))
    if found != right:
        sys.exit(f"{engine} has written {found}, and not {right}")
    timed = rows.count - first
    cpu_per_million = (end.cpu_seconds - start.cpu_seconds) / max(timed / MILLION, 1)
    figures = [timed / (end.seconds - start.seconds), cpu_per_million, running.peak_bytes / 2**20]
    print(f"{engine}, {changes:,} changes:", *(f"{figure:.1f}" for figure in figures), flush=True)
    return figures


def scan_seconds(name: str, table: Path, right: Answer) -> float:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        rows = SCANS[name](table)
        seconds.append(time.perf_counter() - start)
        if add_up(rows) != right:
            sys.exit(f"{table} is wrong in {name}")
        del rows
    return statistics.median(seconds)


def go_on_slowly(topics: Topics, work: Path) -> dict[str, list[float]]:
    rows = ROWS.first(KEYS + CHANGES[OURS])
    job = replace(JOB, brokers=topics.brokers, source=topics.holding(rows), for_latency=True)
    with started_in(OURS, job, work) as running:
        while not running.metric("checkpoint_timestamp_seconds")[0]:
            if running.has_ended():
                running.fail("ended")
            time.sleep(0.1)
        return freshness.delays(job, work / "table", KEYS, rows.count)


def measure(scratch: Path) -> bool:
    worn, fresh = scratch / OURS / "table", scratch / "fresh/table"
    with kafka_topic("ready") as (brokers, _):
        topics = Topics(brokers, scratch)
        rates = {
            engine: fill(engine, count, topics, scratch / engine.replace(" ", "").replace(",", ""))
            for engine, count in CHANGES.items()
        }
        fill(OURS, 0, topics, fresh.parent)
        answers = {
            fresh: right_answer(ROWS.first(KEYS)),
            worn: right_answer(ROWS.first(KEYS + CHANGES[OURS])),
        }
        scans = {name: [scan_seconds(name, *entry) for entry in answers.items()] for name in SCANS}
        row_bytes = (
            sum(Path(f).stat().st_size for f in DeltaTable(fresh).file_uris()) / answers[fresh].rows
        )
        before = bytes_in(worn)
        delays = {
            name: statistics.quantiles(all_of, n=100)
            for name, all_of in go_on_slowly(topics, worn.parent).items()
        }
    written = {
        "At full speed": (before - bytes_in(fresh)) / CHANGES[OURS],
        f"At {freshness.RATE:,} a second": (bytes_in(worn) - before) / freshness.CHANGES,
    }
    blocks = [
        report.table(
            ["Engine", "M changes", "M changes/s", "CPU s a million", "Peak MiB"],
            (
                [
                    engine,
                    f"{CHANGES[engine] // MILLION}",
                    f"{rate / MILLION:.3f}",
                    f"{cpu:.1f}",
                    f"{peak:.0f}",
                ]
                for engine, (rate, cpu, peak) in rates.items()
            ),
        ),
        report.table(
            [
                "Format",
                "Median delay, s",
                "p99, s",
                "Scan when fresh, s",
                "Scan after the changes, s",
            ],
            (
                [
                    name.title(),
                    *(
                        f"{seconds:.1f}"
                        for seconds in (delays[name][49], delays[name][98], *scans[name])
                    ),
                ]
                for name in SCANS
            ),
        ),
        report.table(
            ["Changes", "Bytes written to the table for each", "For each changed byte"],
            ([name, f"{size:.0f}", f"{size / row_bytes:.1f}"] for name, size in written.items()),
        ),
    ]
    targets = [
        *(
            Target(f"Changes a second, over {peer}", rates[OURS][0] / rates[peer][0], least=3)
            for peer in (FLINK_ICEBERG, FLINK_VECTORS, SPARK_MERGE)
        ),
        *(
            Target(f"{name.title()}, delay at p99 in s", delays[name][98], most=most)
            for name, most in LONGEST_DELAYS.items()
        ),
        *(
            Target(f"{name.title()}, scan over a fresh table's", after / first, most=2)
            for name, (first, after) in scans.items()
        ),
    ]
    return report.publish("keyed", blocks, targets)
