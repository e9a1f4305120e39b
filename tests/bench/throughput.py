"""Runs `totals` from files to discard beside a plain RocksDB loop, and checks both answers."""

import json
import os
import random
import re
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.bench.tools import BUILD, TAILRACE, judge, run_process

ROWS = 4_000_000
KEYS = 100_000
FILES = 4
REPEATS = 3

PIPELINE = """
name: bench
checkpoint: checkpoint
state_dir: state
batch_interval: 50ms
memory: 1GiB
sources:
  payments:
    file: {{path: "{rows}"}}
    schema: {{user: string, amount: int64}}
operators:
  totals:
    input: payments
    key: user
    handler: {{library: libexamples.so, name: totals}}
    params: {{column: amount}}
sinks:
  out: {{input: totals, {sink}: {{}}}}
"""

type Totals = dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    commits: int = 0


def write_rows(folder: Path, rows: int, keys: int) -> Totals:
    rng = random.Random(1)
    totals: Totals = {}
    folder.mkdir()
    for part in range(FILES):
        with (folder / f"part-{part}.jsonl").open("w") as out:
            for number in range(part, rows, FILES):
                user, amount = f"user-{rng.randrange(keys):06}", rng.randrange(1, 10_000)
                count, total = totals.get(user, (0, 0))
                totals[user] = (count + 1, total + amount)
                out.write(
                    f'{{"id":{number},"user":"{user}","amount":{amount},'
                    f'"time":{1_700_000_000_000 + number},"country":"DE","device":"android",'
                    f'"page":"/cart/checkout","ok":true}}\n'
                )
    return totals


def run_pipeline(work: Path, rows: Path, sink: str) -> tuple[Run, str]:
    pipeline = work / "pipeline.yaml"
    pipeline.write_text(PIPELINE.format(rows=rows, sink=sink))
    done = run_process([TAILRACE, "run", pipeline, "--available-now"])
    commits = re.findall(r"committed (\d+) batches", done.stderr)[0]
    return Run(done.seconds, done.cpu_seconds, int(commits)), done.stdout


def measure_tailrace(work: Path, rows: Path, expected: Totals) -> Run:
    """Times the whole process. Then reads the totals back from the checkpoint alone."""
    run, _ = run_pipeline(work, rows, "discard")
    shutil.rmtree(work / "state")
    probe = work / "probe.jsonl"
    probe.write_text("".join(f'{{"user":"{user}","amount":0}}\n' for user in expected))
    _, output = run_pipeline(work, probe, "console")
    found = {r["user"]: (r["count"] - 1, r["sum"]) for r in map(json.loads, output.splitlines())}
    if found != expected:
        sys.exit("Tailrace's totals are wrong")
    return run


def measure_baseline(work: Path, rows: Path, expected: Totals) -> Run:
    """Times only its loop, without start-up and the check."""
    done = run_process([BUILD / "bin/baseline_loop", work / "db", *sorted(rows.iterdir())])
    seconds, *answer = done.stdout.split()
    counts, sums = zip(*expected.values(), strict=True)
    if [int(number) for number in answer] != [len(expected), sum(counts), sum(sums)]:
        sys.exit("the baseline's totals are wrong")
    return Run(float(seconds), done.cpu_seconds)


def report(name: str, runs: list[Run], rows: int) -> float:
    rates = sorted(rows / run.seconds / 1e6 for run in runs)
    median = statistics.median(rates)
    cpu = statistics.median(run.cpu_seconds for run in runs) / rows * 1e6
    print(
        f"{name:<22} {median:5.2f} M rows/s ({rates[0]:.2f} to {rates[-1]:.2f}),"
        f" {cpu:.2f} CPU seconds a million rows"
    )
    return median


def measure(scratch: Path) -> bool:
    ours: list[Run] = []
    theirs: list[Run] = []
    rows = scratch / "rows"
    expected = write_rows(rows, ROWS, KEYS)
    os.sync()
    size = sum(file.stat().st_size for file in rows.iterdir()) / ROWS
    print(f"{ROWS:,} JSON rows of {size:.0f} bytes, {len(expected):,} keys", flush=True)
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory(dir=scratch) as work:
            theirs.append(measure_baseline(Path(work), rows, expected))
            ours.append(measure_tailrace(Path(work), rows, expected))

    baseline = report("RocksDB get and put", theirs, ROWS)
    ratio = report("Tailrace", ours, ROWS) / baseline
    commits = min(run.commits for run in ours)
    return all(
        [
            judge("Ratio of medians", ratio, least=6),
            judge("Fewest commits in a run", commits, least=10),
        ]
    )
