"""From a row's intended send time to its result's arrival at a consumer, at a fixed rate."""

import subprocess
import time
from itertools import pairwise
from pathlib import Path

from hdrh.histogram import HdrHistogram

from tests.bench.versus.engines import Job
from tests.bench.versus.inputs import PROBE, Topics
from tests.bench.versus.running import Running, started

RATE = 10_000
INTERVAL_SECONDS = 5
WARM_UP_SECONDS = 25
WINDOWS = 3
WINDOW_SECONDS = 2 * INTERVAL_SECONDS
IDLE_SECONDS = 5
# What the probe prints for a row that was rightly not passed on.
DROPPED = -1


def new_histogram() -> HdrHistogram:
    """Of microseconds."""
    return HdrHistogram(1, 600_000_000, 3)


def job_on(topics: Topics) -> Job:
    ends = topics.create(), topics.create()
    return Job("totals", *ends, topics.brokers, INTERVAL_SECONDS * 1000, for_latency=True)


def pace(running: Running, job: Job, kind: str, warm_up: int, span: int) -> list[HdrHistogram]:
    """One histogram for each `span` seconds after the warm-up. The probe checks every result."""
    rows = RATE * (warm_up + WINDOWS * span)
    command = [str(PROBE), "pace", job.brokers, job.source, job.sink, str(RATE), str(rows), kind]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        running.fail(f"gave a wrong answer: {done.stderr}")
    windows = [new_histogram() for _ in range(WINDOWS)]
    for number, micros in enumerate(map(int, done.stdout.split()[RATE * warm_up :])):
        if micros != DROPPED:
            windows[number // (RATE * span)].record_value(micros)
    return windows


def measure(engine: str, topics: Topics, scratch: Path, warm_up: int) -> list[HdrHistogram]:
    job = job_on(topics)
    with started(engine, job, scratch) as running:
        return pace(running, job, "totals", warm_up, WINDOW_SECONDS)


def idle_shares(engine: str, topics: Topics, scratch: Path) -> list[float]:
    """Of one core, between two silent topics, with a commit due each second."""
    job = Job("timer", topics.create(), topics.create(), topics.brokers)
    with started(engine, job, scratch) as running:
        time.sleep(2)
        samples = [running.sample(0)]
        for _ in range(WINDOWS):
            time.sleep(IDLE_SECONDS)
            samples.append(running.sample(0))
        if running.has_ended():
            running.fail("ended")
    return [
        (end.cpu_seconds - start.cpu_seconds) / (end.seconds - start.seconds)
        for start, end in pairwise(samples)
    ]
