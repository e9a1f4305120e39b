"""The ready handlers `window` and `dedupe` beside Flink SQL, and their targets."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from tests.bench.versus import rates
from tests.bench.versus.checks import check
from tests.bench.versus.engines import FLINK_HEAP, FLINK_PLAIN_SQL, FLINK_ROCKSDB, OURS, Job
from tests.bench.versus.inputs import MILLION, Rows, Topics, answer, as_files
from tests.bench.versus.narrowing import Narrowing
from tests.bench.versus.parts import PAYMENTS, broker, lead, publish_rates
from tests.bench.versus.rates import STEADY, Line, Workload
from tests.bench.versus.report import Target, judge_all
from tests.bench.versus.running import started

FLINKS = (FLINK_ROCKSDB, FLINK_HEAP, FLINK_PLAIN_SQL)
# The heap is Flink's faster back end, and so sets the ratios. Tailrace's runs last only a few
# batches, so it has the most.
PEER_TURNS = (FLINK_HEAP, FLINK_ROCKSDB, FLINK_HEAP, FLINK_PLAIN_SQL, FLINK_HEAP)
TURNS = [engine for peer in PEER_TURNS for engine in (OURS, peer)]
CHECKED_MILLIONS = 2
# Short, so that state and timers cross many batches even in a small run.
CHECKED_INTERVAL_MS = 100

READINGS = Rows("readings", "hash(i) % 1000", in_event_time=True)
CLICKS = Rows("clicks", "hash(i) % 100000", in_event_time=True)
# Every fifth row of a file repeats a key that was new in that file within the last second.
DELIVERIES = Rows(
    "deliveries",
    "if(i // 2 % 5 = 4, greatest(i - 2 - 10 * (hash(i) % 100)::int, i % 2), i)",
    in_event_time=True,
)


def workload(name: str, handler: str, rows: Rows, *millions: int) -> Workload:
    """The millions are for Tailrace, and then for each of FLINKS."""
    by_engine = dict(zip((OURS, *FLINKS), millions, strict=False))
    return Workload(Job(handler), rows, by_engine, {name: STEADY})


# Each other count of the same rows is another input, which takes disk and time to make.
FROM_FILES = [
    workload("tumbling", "tumbling", READINGS, 20, 20, 20, 20),
    workload("sliding", "sliding", READINGS, 20, 8, 8, 8),
    workload("sessions", "session_windows", CLICKS, 14, 2, 4, 4),
    workload("dedupe", "event_dedupe", DELIVERIES, 14, 4, 8, 8),
    workload("totals", "totals", PAYMENTS, 40),
]
FROM_KAFKA = [
    workload("tumbling", "tumbling", READINGS, 10, 10, 10),
    workload("sliding", "sliding", READINGS, 10, 6, 6),
    workload("sessions", "session_windows", CLICKS, 8, 2, 4),
    workload("dedupe", "event_dedupe", DELIVERIES, 8, 4, 4),
    workload("totals", "totals", PAYMENTS, 12),
]


def narrowed(workloads: list[Workload], narrowing: Narrowing) -> Iterator[Workload]:
    for whole in workloads:
        millions = {
            engine: count * narrowing.scale
            for engine, count in whole.millions.items()
            if narrowing.has_engine(engine)
        }
        if any(map(narrowing.has_workload, whole.spans)):
            yield replace(whole, millions=millions)


def check_output(job: Job, rows: Rows, scratch: Path, topics: Topics | None) -> None:
    """Runs Tailrace into a folder, since the rows that a timed run discards are only counted."""
    job = replace(job, sink="folder", interval_ms=CHECKED_INTERVAL_MS)
    if topics:
        job = replace(job, brokers=topics.brokers, source=topics.holding(rows))
    else:
        job = replace(job, source=str(as_files(rows, scratch)))
    with started(OURS, job, scratch) as running:
        running.wait()
        check(running, job, topics, answer(rows, job.handler))


def measure(
    workloads: list[Workload], narrowing: Narrowing, scratch: Path, topics: Topics | None = None
) -> dict[str, Line]:
    lines: dict[str, Line] = {}
    for each in narrowed(workloads, narrowing):
        if each.job.is_ready_made and OURS in each.millions:
            count = round(min(CHECKED_MILLIONS, each.millions[OURS]) * MILLION)
            check_output(each.job, each.rows.first(count), scratch, topics)
        for engine in TURNS:
            if engine in each.millions:
                rates.run_once(engine, each, scratch, topics, lines)
    return lines


def leads(lines: dict[str, Line], least: float) -> list[Target]:
    return [
        lead(lines, name, peers, least)
        for peers in ([FLINK_PLAIN_SQL], [FLINK_ROCKSDB, FLINK_HEAP])
        for name, line in lines.items()
        if OURS in line and line.keys() & peers
    ]


def cpu_costs(lines: dict[str, Line]) -> list[Target]:
    cpu = {name: median(line[OURS].cpu_per_million) for name, line in lines.items() if OURS in line}
    totals = cpu.pop("totals", None)
    if totals is None:
        return []
    return [Target(f"{name}, CPU a row over totals", cpu[name] / totals, most=3) for name in cpu]


def dedupe_sizes(line: Line) -> Iterator[Target]:
    if OURS not in line:
        return
    ours = line[OURS]
    # Each distinct key is passed on once.
    keys = answer(DELIVERIES.first(ours.rows), "event_dedupe").rows
    yield Target("dedupe, checkpoint bytes a key", median(ours.checkpoint_bytes) / keys, most=100)
    if flinks := [engine for engine in FLINKS if engine in line]:
        faster = max(flinks, key=lambda engine: line[engine].rate)
        share = median(ours.peak_bytes) / median(line[faster].peak_bytes)
        yield Target(f"dedupe, peak memory over {faster}", share, most=0.5)


def conclude(
    part: str, narrowing: Narrowing, lines: dict[str, Line], targets: list[Target]
) -> bool:
    return publish_rates(part, lines, targets) if narrowing.is_whole else judge_all(targets)


def from_files(narrowing: Narrowing, scratch: Path) -> bool:
    lines = measure(FROM_FILES, narrowing, scratch)
    targets = [*leads(lines, 5), *cpu_costs(lines), *dedupe_sizes(lines.get("dedupe", {}))]
    return conclude("windows", narrowing, lines, targets)


def from_kafka(narrowing: Narrowing, scratch: Path) -> bool:
    with broker(scratch) as topics:
        lines = measure(FROM_KAFKA, narrowing, scratch, topics)
    return conclude("windows-kafka", narrowing, lines, leads(lines, 1))
