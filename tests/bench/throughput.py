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
from itertools import starmap
from pathlib import Path

from tests.bench.tools import BUILD, TAILRACE, run_process
from tests.bench.versus.report import Target, publish, table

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


def write_rows(folder: Path, page: str) -> Totals:
    rng = random.Random(1)
    totals: Totals = {}
    folder.mkdir()
    for part in range(FILES):
        with (folder / f"part-{part}.jsonl").open("w") as out:
            for number in range(part, ROWS, FILES):
                user, amount = f"user-{rng.randrange(KEYS):06}", rng.randrange(1, 10_000)
                count, total = totals.get(user, (0, 0))
                totals[user] = (count + 1, total + amount)
                out.write(
                    f'{{"id":{number},"user":"{user}","amount":{amount},'
                    f'"time":{1_700_000_000_000 + number},"country":"DE","device":"android",'
                    f'"page":"{page}","ok":true}}\n'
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


def cells(name: str, runs: list[Run]) -> list[str]:
    rates = sorted(ROWS / run.seconds / 1e6 for run in runs)
    cpu = statistics.median(run.cpu_seconds for run in runs) / ROWS * 1e6
    rate = f"{statistics.median(rates):.2f} ({rates[0]:.2f} to {rates[-1]:.2f})"
    return [name, rate, f"{cpu:.2f}"]


def measure(scratch: Path) -> bool:
    plain, escaped = scratch / "plain", scratch / "escaped"
    expected = write_rows(plain, "/cart/checkout")
    write_rows(escaped, r"/cart\/checkout")
    os.sync()
    ways = {
        "Baseline": (measure_baseline, plain),
        "Tailrace": (measure_tailrace, plain),
        "Tailrace, with an escape in each row": (measure_tailrace, escaped),
    }
    runs: dict[str, list[Run]] = {name: [] for name in ways}
    for _ in range(REPEATS):
        for name, (run, rows) in ways.items():
            with tempfile.TemporaryDirectory(dir=scratch) as work:
                runs[name].append(run(Path(work), rows, expected))
    theirs, ours, slow = (statistics.median(r.seconds for r in runs[name]) for name in ways)
    heads = ["", "M rows/s", "CPU s a million"]
    targets = [
        Target("Tailrace over the baseline", theirs / ours, least=6),
        Target("The fast path over simdjson", slow / ours, least=1),
        Target("Fewest commits in a run", min(run.commits for run in runs["Tailrace"]), least=10),
    ]
    return publish("throughput", [table(heads, starmap(cells, runs.items()))], targets)
