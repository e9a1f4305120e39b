"""A table after thousands of small commits, and the time that syncing one commit takes."""

import json
import re
import statistics
import sys
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
from confluent_kafka import Producer
from deltalake import DeltaTable
from deltalake.transaction import AddAction
from pyiceberg.catalog.sql import SqlCatalog

from examples.demo.readers import READERS
from tests.bench.tools import TAILRACE, daemon, free_port, kafka_topic, run_process
from tests.bench.versus import report
from tests.bench.versus.report import Target

COMMITS = 5000
WINDOW = 100
SYNC_ROUNDS = 40
METADATA = {"delta": "_delta_log", "iceberg": "metadata", "hudi": ".hoodie"}

SMALL_COMMITS = """
name: bench
checkpoint: checkpoint
state_dir: state
batch_interval: 20ms
retention: 10s
snapshot_interval: 10s
workers: 1
http: 127.0.0.1:{port}
sources:
  rows:
    kafka: {{brokers: "{brokers}", topic: rows, start: latest}}
    schema: {{id: int64, text: string}}
sinks:
  lake:
    input: rows
    table:
      path: table
      format: delta
      targets: [iceberg, hudi]
      commit_interval: 0s
      retention: {retention}
"""

ONE_COMMIT = """
name: bench
checkpoint: checkpoint
state_dir: state
sources:
  rows:
    file: {path: in}
    schema: {id: int64, text: string}
sinks:
  lake: {input: rows, table: {path: table, format: hudi, target_file_size: 1KiB}}
"""


@dataclass(frozen=True)
class Sample:
    commits: float
    busy_seconds: float
    metadata_bytes: dict[str, int]


def size_of(folder: Path) -> int:
    while True:
        try:
            return sum(file.stat().st_size for file in folder.iterdir())
        except FileNotFoundError:
            continue  # Clean-up is running.


def read_metrics(port: int) -> Callable[[str], float]:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        text = reply.read().decode()
    return lambda name: sum(map(float, re.findall(rf"^tailrace_{name}_total\S* (\S+)", text, re.M)))


def commit_often(work: Path, brokers: str, producer: Producer, retention: str) -> dict[int, Sample]:
    """Samples by the commit that they were taken at. Checks the rows."""
    work.mkdir()
    port = free_port()
    (work / "pipeline.yaml").write_text(
        SMALL_COMMITS.format(port=port, brokers=brokers, retention=retention)
    )
    table, samples, sent = work / "table", {}, 0
    with daemon(work / "pipeline.yaml", work / "out") as process:
        time.sleep(1)
        for mark in (100 - WINDOW // 2, 100 + WINDOW // 2, 1000, COMMITS - WINDOW, COMMITS):
            while (metric := read_metrics(port))("sink_commits") < mark:
                for _ in range(10):
                    producer.produce("rows", json.dumps({"id": sent, "text": f"row {sent}"}))
                    producer.flush()
                    sent += 1
                    time.sleep(0.01)
            sizes = {name: size_of(table / folder) for name, folder in METADATA.items()}
            samples[mark] = Sample(
                metric("sink_commits"), metric("(?:sink|sync)_busy_seconds"), sizes
            )
        process.terminate()
        process.wait()
    run_process([TAILRACE, "run", work / "pipeline.yaml", "--available-now"])
    for name, read in READERS.items():
        if sorted(row["id"] for row in read(table)) != list(range(sent)):
            sys.exit(f"the rows in {name} are wrong")
    return samples


def cost_between(before: Sample, after: Sample) -> float:
    return (after.busy_seconds - before.busy_seconds) / (after.commits - before.commits)


def judge_upkeep(
    table: Path, samples: dict[int, Sample], retention: str
) -> tuple[list[str], list[Target]]:
    early = cost_between(samples[100 - WINDOW // 2], samples[100 + WINDOW // 2])
    late = cost_between(samples[COMMITS - WINDOW], samples[COMMITS])
    sizes = {
        name: (samples[1000].metadata_bytes[name], size)
        for name, size in samples[COMMITS].metadata_bytes.items()
    }
    cells = [retention, f"{early * 1e3:.1f} to {late * 1e3:.1f}"]
    cells += [f"{then >> 10:,} to {now >> 10:,}" for then, now in sizes.values()]
    files = DeltaTable(table).file_uris()
    # A file's name tells how often its rows have been rewritten.
    rewrites = max(int(file.split("_")[-2][0]) for file in files)
    if retention == "7d":
        del sizes["hudi"], sizes["delta"]  # Both keep each commit for the retention.
    growth = max(now / then for then, now in sizes.values())
    formats = ", ".join(map(str.capitalize, sizes))
    return cells, [
        Target(f"{retention}: live files", len(files), most=50),
        Target(f"{retention}: most rewrites of a row", rewrites, most=5),
        Target(f"{retention}: late cost over early", late / early, most=2),
        Target(f"{retention}: growth of metadata ({formats})", growth, most=1.5),
    ]


def commit_with_libraries(work: Path, catalog: SqlCatalog, file: Path) -> float:
    started = time.perf_counter()
    footer = pq.read_metadata(file)
    columns = [footer.row_group(0).column(i) for i in range(footer.num_columns)]
    stats = {
        "numRecords": footer.num_rows,
        "minValues": {column.path_in_schema: column.statistics.min for column in columns},
        "maxValues": {column.path_in_schema: column.statistics.max for column in columns},
    }
    delta = DeltaTable(work / "delta")
    action = AddAction(file.name, file.stat().st_size, {}, 0, True, json.dumps(stats))
    delta.create_write_transaction([action], "append", delta.schema())
    catalog.load_table("db.t").add_files([str(file)], check_duplicate_files=False)
    return time.perf_counter() - started


def measure_sync(work: Path) -> bool:
    (work / "in").mkdir(parents=True)
    (work / "pipeline.yaml").write_text(ONE_COMMIT)
    datasets = work / "datasets.yaml"
    datasets.write_text(
        f"sourceFormat: HUDI\ntargetFormats: [DELTA, ICEBERG]\n"
        f"datasets: [tableBasePath: {work}/table]"
    )
    catalog = SqlCatalog("bench", uri=f"sqlite:///{work}/catalog.db", warehouse=str(work))
    catalog.create_namespace("db")
    known: set[Path] = set()
    times = []
    for commit in range(SYNC_ROUNDS):
        # Long enough for its file to pass half the target size, so that no merge adds another.
        row = {"id": commit, "text": "row " * 15}
        (work / f"in/{commit}.jsonl").write_text(json.dumps(row) + "\n")
        run_process([TAILRACE, "run", work / "pipeline.yaml", "--available-now"])
        (file,) = set(work.glob("table/*.parquet")) - known
        if not known:
            schema = pq.read_schema(file)
            DeltaTable.create(work / "delta", schema)
            catalog.create_table("db.t", schema)
        known.add(file)
        synced = run_process([TAILRACE, "sync", datasets])
        inside = sum(json.loads(line)["seconds"] for line in synced.stdout.splitlines())
        times.append((inside, synced.seconds, commit_with_libraries(work, catalog, file)))
    if any(len(read(work / "table")) != SYNC_ROUNDS for read in READERS.values()):
        sys.exit("the synced rows are wrong")
    ours, process, theirs = (statistics.median(column) for column in zip(*times, strict=True))
    ways = {
        "Tailrace, the two targets' times added up": ours,
        "The whole `tailrace sync` process, with its start": process,
        "deltalake and PyIceberg": theirs,
    }
    lines = ([name, f"{seconds * 1e3:.1f}"] for name, seconds in ways.items())
    ratio = Target("Tailrace over the two libraries", ours / theirs, most=0.5)
    return report.publish("sync", [report.table(["Median", "ms"], lines)], [ratio])


def measure(work: Path) -> bool:
    is_sync_met = measure_sync(work / "sync")
    lines, targets = [], []
    with kafka_topic("rows") as (brokers, producer):
        for retention in ("7d", "5s"):
            samples = commit_often(work / retention, brokers, producer, retention)
            cells, more = judge_upkeep(work / retention / "table", samples, retention)
            lines.append(cells)
            targets += more
    sizes = [f"{name.capitalize()}'s metadata, KiB" for name in METADATA]
    figures = report.table(["`retention`", "Cost of a commit, ms", *sizes], lines)
    return report.publish("tables", [figures], targets) and is_sync_met
