"""How the cost of writing a table grows with the number of its columns."""

import json
import statistics
import sys
from pathlib import Path

from deltalake import DeltaTable

from tests.bench.tools import TAILRACE, run_process
from tests.bench.versus import report

ROWS, RUNS = 400, 3
NARROW, WIDE = 500, 5_000


def seconds_for(folder: Path, columns: int) -> float:
    folder.mkdir()
    rows = [{f"c{column}": row + column for column in range(columns)} for row in range(ROWS)]
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    source = {"file": {"path": "rows.jsonl"}, "schema": dict.fromkeys(rows[0], "int64")}
    table = {"path": "table", "format": "delta", "targets": ["iceberg", "hudi"]}
    pipeline = {
        "name": "bench",
        "checkpoint": "checkpoint",
        "state_dir": "state",
        "sources": {"rows": source},
        "sinks": {"out": {"input": "rows", "table": table}},
    }
    (folder / "pipeline.yaml").write_text(json.dumps(pipeline))
    seconds = run_process([TAILRACE, "run", folder / "pipeline.yaml", "--available-now"]).seconds
    if DeltaTable(folder / "table").to_pyarrow_table().sort_by("c0").to_pylist() != rows:
        sys.exit("the table is wrong")
    return seconds


def measure(work: Path) -> bool:
    narrow, wide = (
        statistics.median(seconds_for(work / f"{columns}-{run}", columns) for run in range(RUNS))
        for columns in (NARROW, WIDE)
    )
    lines = [[f"{NARROW:,}", f"{narrow:.2f}"], [f"{WIDE:,}", f"{wide:.2f}"]]
    growth = report.Target("Ten times the columns", wide / narrow, most=12)
    return report.publish("columns", [report.table(["Columns", "Seconds"], lines)], [growth])
