"""Whether one key with much state costs more than the same rows over many keys."""

import json
import re
import statistics
import sys
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from tests.bench.tools import TAILRACE, run_process
from tests.bench.versus.report import Target, publish, table

ROWS, KEYS, RUNS = 400_000, 1000, 3
QUEUE = 50_000
MINUTE_MS = 60_000


def ready(name: str, **params: str) -> dict[str, Any]:
    return {"handler": {"builtin": name}, "time": "event", "params": params}


# Each with the rows that it emits for one key.
WORKLOADS: dict[str, tuple[dict[str, Any], int]] = {
    "tumbling": (ready("window", size="1m"), ROWS),
    "sessions": (ready("window", gap="30s"), ROWS),
    "dedupe": (ready("dedupe", within="30s"), ROWS),
    "queues": (
        {
            "handler": {"library": "libbench_handlers.so", "name": "queues"},
            "params": {"length": QUEUE},
        },
        ROWS - QUEUE,
    ),
}


def write_rows(file: Path, keys: int) -> Path:
    """A row a minute."""
    rows = ({"id": i, "key": i % keys, "time": i * MINUTE_MS} for i in range(ROWS))
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def cpu_seconds(work: Path, rows: Path, workload: str) -> float:
    operator, right = WORKLOADS[workload]
    source = {
        "file": {"path": str(rows)},
        "schema": {"id": "int64", "key": "int64", "time": "timestamp"},
        "event_time": {"column": "time", "delay": "0s"},
    }
    pipeline = {
        "name": "bench",
        "checkpoint": "checkpoint",
        "state_dir": "state",
        "workers": 2,
        "sources": {"in": source},
        "operators": {"op": {"input": "in", "key": "key"} | operator},
        "sinks": {"out": {"input": "op", "discard": {}}},
    }
    file = Path(mkdtemp(dir=work)) / "pipeline.yaml"
    file.write_text(json.dumps(pipeline))
    done = run_process([TAILRACE, "run", file, "--drain"])
    if (emitted := int(re.findall(r"emitted (\d+)", done.stderr)[0])) != right:
        sys.exit(f"{workload} emitted {emitted} rows, and not {right}")
    return done.cpu_seconds


def measure(work: Path) -> bool:
    inputs = [write_rows(work / f"{keys}.jsonl", keys) for keys in (1, KEYS)]
    lines, targets = [], []
    for workload in WORKLOADS:
        runs = [[cpu_seconds(work, rows, workload) for rows in inputs] for _ in range(RUNS)]
        one, many = (statistics.median(times) for times in zip(*runs, strict=True))
        lines.append([workload, f"{one:.2f}", f"{many:.2f}"])
        targets.append(Target(f"{workload}, one key over many", one / many, most=4))
    return publish("hot-key", [table(["Workload", "One key", f"{KEYS:,} keys"], lines)], targets)
