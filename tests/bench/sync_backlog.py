"""How the time to sync a backlog of commits grows with the backlog and the table."""

import json
import os
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyiceberg.table import StaticTable

from tests.bench.tools import TAILRACE, run_process
from tests.bench.versus import report

# Commits, and the files that the table has before them.
SMALL, LARGE = (200, 5_000), (2_000, 50_000)
TARGETS = ("iceberg", "hudi")
# Files are links to a few originals, since a file system allows only so many links to each.
LINKS_TO_ORIGINAL = 10_000


def add_file(table: Path, number: int) -> dict[str, object]:
    file = table / f"{number}.parquet"
    if number % LINKS_TO_ORIGINAL == 0:
        pq.write_table(pa.table({"id": [number]}), file, store_schema=False)
    else:
        os.link(table / f"{number - number % LINKS_TO_ORIGINAL}.parquet", file)
    unpartitioned = {"partitionValues": {}, "modificationTime": 0, "dataChange": True}
    return {"add": {"path": file.name, "size": file.stat().st_size, **unpartitioned}}


def commit(table: Path, version: int, actions: list[dict[str, object]]) -> None:
    (table / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def sync(table: Path, target: str) -> tuple[float, int]:
    """Seconds and commits."""
    datasets = table.with_suffix(".yaml")
    datasets.write_text(
        f"sourceFormat: DELTA\ntargetFormats: [{target}]\ndatasets: [tableBasePath: {table}]"
    )
    report = json.loads(run_process([TAILRACE, "sync", datasets]).stdout)
    return report["seconds"], report["commits"]


def seconds_for(table: Path, commits: int, files: int) -> dict[str, float]:
    """Each commit adds a file, and every tenth also removes the file that came before."""
    DeltaTable.create(table, pa.schema({"id": pa.int64()}))
    commit(table, 1, [add_file(table, number) for number in range(files)])
    for target in TARGETS:
        sync(table, target)
    for i in range(commits):
        actions = [add_file(table, files + i)]
        if i % 10 == 9:
            actions.append({"remove": {"path": f"{files + i - 1}.parquet", "dataChange": True}})
        commit(table, 2 + i, actions)
    synced = {target: sync(table, target) for target in TARGETS}
    summary = StaticTable.from_metadata(str(table)).snapshots()[-1].summary
    live = files + commits - commits // 10
    if {made for _, made in synced.values()} != {commits} or (
        summary is None or summary["total-data-files"] != str(live)
    ):
        sys.exit("the synced table is wrong")
    return {target: seconds for target, (seconds, _) in synced.items()}


def measure(work: Path) -> bool:
    small, large = seconds_for(work / "small", *SMALL), seconds_for(work / "large", *LARGE)
    heads = [f"{commits:,} commits on {files:,} files, s" for commits, files in (SMALL, LARGE)]
    lines = ([name.capitalize(), f"{small[name]:.2f}", f"{large[name]:.2f}"] for name in TARGETS)
    ratios = [
        report.Target(f"Ten times both, to {name.capitalize()}", large[name] / small[name], most=15)
        for name in TARGETS
    ]
    return report.publish("backlog", [report.table(["To", *heads], lines)], ratios)
