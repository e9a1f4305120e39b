"""How long a start takes after a kill under full load, beside the last release."""

import json
import os
import shutil
import statistics
import time
from pathlib import Path

from tests.bench.tools import TAILRACE, daemon
from tests.bench.versus.engines import Job, operator_of, source_of
from tests.bench.versus.inputs import MILLION, Rows, as_files
from tests.bench.versus.parts import PAYMENTS
from tests.bench.versus.report import Target, publish, table
from tests.bench.versus.windows import DELIVERIES
from tests.compatibility.release import RELEASES
from tests.upgrade.release_build import build_release

# So that the kills fall at different distances from a snapshot.
RUN_SECONDS = (1.0, 1.6, 2.2, 2.8, 3.4)
WORKLOADS: dict[str, tuple[str, Rows]] = {
    "totals": ("totals", PAYMENTS.first(40 * MILLION)),
    "dedupe": ("event_dedupe", DELIVERIES.first(6 * MILLION)),
}


def seconds_to_start(pipeline: Path, program: Path, then_run: float = 0) -> float:
    started = time.perf_counter()
    with daemon(pipeline, Path(os.devnull), program):
        seconds = time.perf_counter() - started
        time.sleep(then_run)
    return seconds


def recover(folder: Path, job: Job, program: Path, run_seconds: float) -> tuple[float, float]:
    """With the local state, and without."""
    pipeline = {
        "name": "bench",
        "checkpoint": "checkpoint",
        "state_dir": "state",
        "batch_interval": "100ms",
        "workers": 2,
        "sources": {"in": source_of(job)},
        "operators": {"op": operator_of(job)},
        "sinks": {"out": {"input": "op", "discard": {}}},
    }
    killed, bare = folder / "killed", folder / "bare"
    killed.mkdir(parents=True)
    (killed / "pipeline.yaml").write_text(json.dumps(pipeline))
    seconds_to_start(killed / "pipeline.yaml", program, then_run=run_seconds)
    shutil.copytree(killed, bare, ignore=shutil.ignore_patterns("state"))
    os.sync()
    with_local = seconds_to_start(killed / "pipeline.yaml", program)
    without = seconds_to_start(bare / "pipeline.yaml", program)
    shutil.rmtree(folder)
    return with_local, without


def measure(work: Path) -> bool:
    home = Path(os.environ["TAILRACE_DEV_HOME"])
    build = build_release(RELEASES[-1], home)
    programs = (TAILRACE, build / "bin/tailrace")
    lines, targets = [], []
    for name, (handler, rows) in WORKLOADS.items():
        job = Job(handler, source=str(as_files(rows, work)))
        runs = [
            [recover(work / "run", job, p, seconds) for p in programs] for seconds in RUN_SECONDS
        ]
        for way, how in enumerate(("kept", "deleted")):
            ours, theirs = ([run[program][way] for run in runs] for program in (0, 1))
            times = (f"{statistics.median(t):.2f} ({max(t):.2f})" for t in (ours, theirs))
            lines.append([name, how.capitalize(), *times])
            ratio = statistics.median(ours) / statistics.median(theirs)
            targets.append(Target(f"{name}, local state {how}, over the release", ratio, most=1))
    heads = ["Workload", "Local state", "Tailrace, s", "The release, s"]
    return publish("recovery", [table(heads, lines)], targets)
