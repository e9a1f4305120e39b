"""Measures one workload's steady rate on several engines."""

import bisect
import statistics
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from tests.bench.tools import run_process
from tests.bench.versus.checks import check
from tests.bench.versus.engines import PARSE_FLOOR, Job
from tests.bench.versus.inputs import MILLION, Rows, Topics, answer, as_files, read_through
from tests.bench.versus.running import Running, Sample, started

WINDOWS = 3
# Before it an engine warms up. After it, one partition has ended.
STEADY = (0.4, 0.97)


@dataclass(frozen=True)
class Workload:
    job: Job
    rows: Rows
    millions: Mapping[str, float]
    """By engine, how many of the rows it reads: enough to warm up and pass some checkpoints."""
    spans: dict[str, tuple[float, float]]
    """By the name of each line of results, the part of the rows that it measures."""
    runs: int = 1
    stages: tuple[int, ...] = ()
    """Rows from each of these millions on are sent only once the engine has taken those before.
    Else a partition that runs ahead would mix the spans."""


@dataclass
class Measured:
    """Of one engine on one line of results."""

    rows: int
    rates: list[float] = field(default_factory=list)
    cpu_per_million: list[float] = field(default_factory=list)
    first_row_seconds: list[float] = field(default_factory=list)
    warm_up_seconds: list[float] = field(default_factory=list)
    peak_bytes: list[int] = field(default_factory=list)
    checkpoint_bytes: list[int] = field(default_factory=list)
    """Only of Tailrace's runs that end by themselves."""

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)

    def add_window(self, start: Sample, end: Sample) -> None:
        rows = end.rows - start.rows
        self.rates.append(rows / (end.seconds - start.seconds))
        self.cpu_per_million.append((end.cpu_seconds - start.cpu_seconds) / rows * MILLION)


type Line = dict[str, Measured]


def sample_at(samples: list[Sample], rows: float) -> Sample:
    after = min(bisect.bisect(samples, rows, key=lambda sample: sample.rows), len(samples) - 1)
    low, high = samples[after - 1], samples[after]
    share = (rows - low.rows) / (high.rows - low.rows)
    return Sample(*(a + share * (b - a) for a, b in zip(low, high, strict=True)))


def run_once(
    engine: str, workload: Workload, scratch: Path, topics: Topics | None, lines: dict[str, Line]
) -> None:
    rows = workload.rows.first(round(workload.millions[engine] * MILLION))
    right = answer(rows, "parse" if engine == PARSE_FLOOR else workload.job.handler)
    job, made_topic, later_stages = workload.job, None, []
    if topics is None:
        job = replace(job, source=str(as_files(rows, scratch)))
        # Some machines drop pages from the cache once they have lain unused for a while.
        read_through(Path(job.source))
    elif workload.stages:
        made_topic = topics.create()
        job = replace(job, brokers=topics.brokers, source=made_topic)
        cuts = [0, *(millions * MILLION for millions in workload.stages), rows.count]
        first_stage, *later_stages = [
            (start, topics.loader(made_topic, replace(rows, start=start, count=end)))
            for start, end in pairwise(cuts)
        ]
        run_process(first_stage[1])
    else:
        made_topic = topics.create() if job.sink == "topic" else None
        source, sink = topics.holding(rows), made_topic or job.sink
        job = replace(job, brokers=topics.brokers, source=source, sink=sink)

    with started(engine, job, scratch) as running, ExitStack() as loaders:
        for start, loader in later_stages:
            running.watch(start, start)
            loaders.enter_context(subprocess.Popen(loader))
        running.watch(rows.count, right.rows)
        end = running.wait() if running.is_ours and job.runs_to_its_end else None
        if len(running.samples) <= WINDOWS:
            running.fail("ended too early")
        check(running, job, topics, right)
        checkpoint_bytes = [running.checkpoint_bytes()] if end else []
    if topics and made_topic:
        topics.delete(made_topic)
    record(running, workload, rows, end if job.sink == "table" else None, lines)
    for name in workload.spans:
        lines[name][engine].checkpoint_bytes += checkpoint_bytes


def record(
    running: Running, workload: Workload, rows: Rows, end: Sample | None, lines: dict[str, Line]
) -> None:
    """With `end`, the one window is the whole run: Tailrace publishes behind its handler."""
    engine, samples = running.engine, running.samples
    for name, (first, last) in workload.spans.items():
        measured = lines.setdefault(name, {}).setdefault(engine, Measured(rows.count))
        shares = (first + (last - first) * edge / WINDOWS for edge in range(WINDOWS + 1))
        edges = [sample_at(samples, share * rows.count) for share in shares]
        if end:
            edges = [samples[0], end._replace(rows=rows.count)]
        for window in pairwise(edges):
            measured.add_window(*window)
        measured.first_row_seconds.append(samples[0].seconds)
        measured.warm_up_seconds.append(edges[0].seconds - samples[0].seconds)
        measured.peak_bytes.append(running.peak_bytes)
        print(
            f"{name}, {engine}: {' '.join(f'{rate / MILLION:.2f}' for rate in measured.rates)}"
            f" M rows/s, {statistics.median(measured.cpu_per_million):.2f} CPU s a million,"
            f" first row at {samples[0].seconds:.2f} s, last at {samples[-1].seconds:.1f} s,"
            f" {running.peak_bytes >> 20} MiB",
            flush=True,
        )


def measure(workload: Workload, scratch: Path, topics: Topics | None = None) -> dict[str, Line]:
    """Engines take turns, so that a slow minute of the machine does not fall on one alone."""
    lines: dict[str, Line] = {}
    for _ in range(workload.runs):
        for engine in workload.millions:
            run_once(engine, workload, scratch, topics, lines)
    return lines
