"""Memory with state of eight times `memory`, and recovery after a kill."""

import json
import os
import random
import re
import shutil
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.bench.tools import TAILRACE, daemon, run_process
from tests.bench.versus.report import Target, publish, table

MIB = 1 << 20
MEMORY = 256 * MIB
VALUE_BYTES = 1024
KEYS = 2048 * MIB // VALUE_BYTES
REPEATS = 3

PIPELINE = f"""
name: bench
checkpoint: checkpoint
state_dir: state
memory: {MEMORY}B
retention: 0s
sources:
  rows:
    file: {{path: rows.jsonl}}
    schema: {{key: int64}}
operators:
  hoard:
    input: rows
    key: key
    handler: {{library: libbench_handlers.so, name: hoard}}
    params: {{size: {VALUE_BYTES}}}
sinks:
  out: {{input: hoard, console: {{}}}}
"""


@dataclass(frozen=True)
class Measured:
    keys: int
    peak_bytes: int
    checkpoint_bytes: int
    recovery_seconds: float
    copy_seconds: float

    def cells(self) -> list[str]:
        sizes = (f"{size / MIB:,.0f}" for size in (self.peak_bytes, self.checkpoint_bytes))
        times = (f"{seconds:.2f}" for seconds in (self.recovery_seconds, self.copy_seconds))
        return [f"{self.keys:,}", *sizes, *times]


def write_keys(work: Path, keys: list[int]) -> None:
    with (work / "rows.jsonl").open("a") as file:
        file.writelines(f'{{"key":{key}}}\n' for key in keys)


def process_and_kill(work: Path, keys: list[int], counts: Counter[int]) -> int:
    """Kills the daemon as soon as the rows are committed, and returns its peak resident bytes."""
    write_keys(work, keys)
    size = (work / "rows.jsonl").stat().st_size
    with daemon(work / "pipeline.yaml", work / "out.jsonl") as process:
        while True:
            report = json.loads(run_process([TAILRACE, "checkpoint", work / "checkpoint"]).stdout)
            if report["sources"].get("rows", {}).get("offsets") == {"rows.jsonl": size}:
                break
            if process.poll() is not None:
                sys.exit("the daemon ended")
            time.sleep(0.25)
        status = Path(f"/proc/{process.pid}/status").read_text()

    counts.update(keys)
    with (work / "out.jsonl").open() as file:
        found = {row["key"]: row["value"] for row in map(json.loads, file)}
    if found != {key: counts[key] for key in keys}:
        sys.exit("the state is wrong")
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024


def forget_cached(folder: Path) -> None:
    """Else a small checkpoint is read from memory, and a large one from disk."""
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_recovery(work: Path) -> float:
    shutil.rmtree(work / "state")
    forget_cached(work / "checkpoint")
    started = time.perf_counter()
    with daemon(work / "pipeline.yaml", work / "out.jsonl"):
        return time.perf_counter() - started


def time_copy(work: Path) -> float:
    forget_cached(work / "checkpoint")
    seconds = run_process(
        ["cp", "-r", "--reflink=never", work / "checkpoint", work / "copy"]
    ).seconds
    shutil.rmtree(work / "copy")
    return seconds


def measure_one(work: Path, key_count: int) -> Measured:
    work.mkdir()
    (work / "pipeline.yaml").write_text(PIPELINE)
    rng = random.Random(1)
    counts: Counter[int] = Counter()
    keys = rng.sample(range(key_count), key_count) + rng.choices(range(key_count), k=key_count // 4)
    peak = process_and_kill(work, keys, counts)

    pairs = [(time_recovery(work), time_copy(work)) for _ in range(REPEATS)]
    recovery, copy = (statistics.median(times) for times in zip(*pairs, strict=True))
    stored = sum(file.stat().st_size for file in (work / "checkpoint").rglob("*") if file.is_file())
    process_and_kill(work, rng.choices(range(key_count), k=20_000), counts)
    shutil.rmtree(work)
    return Measured(key_count, peak, stored, recovery, copy)


def measure(work: Path) -> bool:
    small, large = measure_one(work / "small", KEYS // 10), measure_one(work / "large", KEYS)
    growth = large.recovery_seconds / small.recovery_seconds
    targets = [
        Target("Peak over `memory`", large.peak_bytes / MEMORY, most=1.5),
        Target("Recovery of ten times the keys", growth, most=12),
        *(
            Target(f"Recovery over copy, {name}", run.recovery_seconds / run.copy_seconds, most=3)
            for name, run in (("smaller", small), ("larger", large))
        ),
    ]
    heads = ["Keys", "Peak MiB", "Checkpoint, MiB", "Recovery, s", "Copy, s"]
    return publish("state", [table(heads, [small.cells(), large.cells()])], targets)
