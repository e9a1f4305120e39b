"""The workloads on which Tailrace runs beside its peers, and their targets."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.bench.tools import kafka_topic
from tests.bench.versus import latency, rates, report
from tests.bench.versus.engines import (
    FLINK_HEAP,
    FLINK_ROCKSDB,
    IN_PYTHON,
    ONE_WORKER,
    OURS,
    PARSE_FLOOR,
    PEERS,
    PEERS_ON_DISK,
    QUIX,
    RELAY,
    SPARK,
    STREAMS,
    Job,
)
from tests.bench.versus.inputs import MILLION, Rows, Topics
from tests.bench.versus.rates import STEADY, Line, Measured, Workload
from tests.bench.versus.report import Target

# Spark's Real-Time Mode takes no shorter one.
KAFKA_INTERVAL_MS = 5000

VISITS = Rows("visits", "hash(i) % 100000")
PAYMENTS = Rows("payments", VISITS.key, period=2 * MILLION)
# One row in five repeats the key of a row shortly before it in the same file.
ORDERS = Rows(
    "orders", "if(hash(i) % 5 = 0, greatest(i - 2 - 2 * (hash(i, 2) % 500)::int, i % 2), i)"
)
# Each of ten million keys once; then keys drawn evenly; then by Zipf's law.
CROWD = Rows(
    "crowd",
    """case when i < 10e6 then i when i < 13e6 then hash(i) % 10000000
            else floor(pow(10e6, hash(i) / pow(2, 64))) - 1 end""",
)

FROM_FILES = [
    Workload(
        Job("totals"),
        PAYMENTS,
        {OURS: 80, ONE_WORKER: 40, FLINK_ROCKSDB: 6, FLINK_HEAP: 30},
        {"totals": STEADY},
    ),
    Workload(
        Job("timer"),
        PAYMENTS,
        {OURS: 40, FLINK_ROCKSDB: 2, FLINK_HEAP: 16},
        {"totals with a timer": STEADY},
    ),
    Workload(
        Job("sessions"), VISITS, {OURS: 8, FLINK_ROCKSDB: 1, FLINK_HEAP: 8}, {"sessions": STEADY}
    ),
    Workload(
        # The faster an engine, the more keys are alive at once, and Flink's heap cannot spill them.
        Job("dedupe", memory_mib=4096),
        ORDERS,
        {OURS: 12, FLINK_ROCKSDB: 3, FLINK_HEAP: 12},
        {"deduplication": STEADY},
    ),
]
TO_KAFKA = Workload(
    Job("totals", sink="topic", interval_ms=KAFKA_INTERVAL_MS),
    PAYMENTS,
    {OURS: 24, FLINK_ROCKSDB: 4, FLINK_HEAP: 8, STREAMS: 8, SPARK: 4},
    {"Kafka to Kafka": STEADY},
    runs=3,
)
WITH_PYTHON = Workload(
    TO_KAFKA.job,
    PAYMENTS,
    {IN_PYTHON: 8, OURS: 8, FLINK_ROCKSDB: 4, QUIX: 2},
    {"Kafka to Kafka": STEADY},
    runs=3,
)
TO_DISCARD = Workload(
    Job("totals", interval_ms=KAFKA_INTERVAL_MS),
    PAYMENTS,
    {OURS: 24, PARSE_FLOOR: 24},
    {"Kafka to discard": STEADY},
    runs=3,
)
TO_TABLE = [
    Workload(
        Job("totals", sink="table", interval_ms=KAFKA_INTERVAL_MS),
        PAYMENTS,
        {engine: millions},
        {"Kafka to table": STEADY},
        runs,
    )
    for engine, millions, runs in [(OURS, 8, 3), (SPARK, 8, 1)]
]
LARGE_STATE = Workload(
    Job("heavy", interval_ms=KAFKA_INTERVAL_MS, memory_mib=128),
    CROWD,
    dict.fromkeys((OURS, *PEERS_ON_DISK), 18),
    {
        "new keys": (4 / 18, 9.7 / 18),
        "uniform keys": (10.5 / 18, 12.9 / 18),
        "skewed keys": (14 / 18, 17.9 / 18),
    },
    stages=(10, 13),
)


@contextmanager
def broker(scratch: Path) -> Iterator[Topics]:
    with kafka_topic("ready") as (address, _):
        yield Topics(address, scratch)


def measure_all(
    workloads: Iterable[Workload], scratch: Path, topics: Topics | None = None
) -> dict[str, Line]:
    lines: dict[str, Line] = {}
    for workload in workloads:
        for name, line in rates.measure(workload, scratch, topics).items():
            lines.setdefault(name, {}).update(line)
    return lines


def lead(lines: dict[str, Line], name: str, others: Iterable[str], least: float) -> Target:
    line = lines[name]
    best = max((engine for engine in others if engine in line), key=lambda e: line[e].rate)
    return Target(f"{name}, over {best}", line[OURS].rate / line[best].rate, least)


def share(line: Line, name: str, figure: Callable[[Measured], float], most: float) -> Target:
    best = min(PEERS, key=lambda engine: figure(line[engine]))
    return Target(f"{name}, over {best}", figure(line[OURS]) / figure(line[best]), most=most)


def publish_rates(part: str, lines: dict[str, Line], targets: list[Target]) -> bool:
    blocks = [report.rates_chart(part, lines), report.rates_table(lines)]
    return report.publish(part, blocks, targets)


def files(scratch: Path) -> bool:
    lines = measure_all(FROM_FILES, scratch)
    targets = [
        lead(lines, name, [peer], least if name.startswith("totals") else 1)
        for name in lines
        for peer, least in [(FLINK_ROCKSDB, 10), (FLINK_HEAP, 6 if name == "totals" else 5)]
    ]
    return publish_rates("files", lines, [*targets, lead(lines, "totals", [ONE_WORKER], 1.6)])


def kafka(scratch: Path) -> bool:
    with broker(scratch) as topics:
        lines = measure_all([TO_KAFKA, TO_DISCARD, *TO_TABLE], scratch, topics)
    both = lines["Kafka to Kafka"]
    targets = [
        lead(lines, "Kafka to Kafka", PEERS_ON_DISK, 5),
        lead(lines, "Kafka to Kafka", [FLINK_HEAP], 2),
        lead(lines, "Kafka to discard", [PARSE_FLOOR], 0.7),
        lead(lines, "Kafka to table", PEERS, 7),
        share(both, "Peak memory", lambda found: median(found.peak_bytes), 0.2),
        share(both, "Time to the first row", lambda found: median(found.first_row_seconds), 0.1),
    ]
    return publish_rates("kafka", lines, targets)


def python(scratch: Path) -> bool:
    with broker(scratch) as topics:
        lines = measure_all([WITH_PYTHON], scratch, topics)
    (line,) = lines.values()
    targets = [
        Target(f"Python, over {peer}", line[IN_PYTHON].rate / line[peer].rate, least)
        for peer, least in [(QUIX, 3), (FLINK_ROCKSDB, 1)]
    ]
    return publish_rates("python", lines, targets)


def large(scratch: Path) -> bool:
    with broker(scratch) as topics:
        lines = measure_all([LARGE_STATE], scratch, topics)
    return publish_rates("large", lines, [lead(lines, name, PEERS, 3) for name in lines])


def latencies(scratch: Path) -> bool:
    percentiles = (50, 99, 99.9, 100)
    millis: dict[str, dict[float, float]] = {}
    whole = {}
    with broker(scratch) as topics:
        # The first warm-up is the broker's too. Native code needs none of its own.
        for engine in (RELAY, OURS, *PEERS):
            warm_up = latency.INTERVAL_SECONDS if engine == OURS else latency.WARM_UP_SECONDS
            windows = latency.measure(engine, topics, scratch, warm_up)
            millis[engine] = {
                percentile: median(w.get_value_at_percentile(percentile) for w in windows) / 1000
                for percentile in percentiles
            }
            print(f"{engine}: {millis[engine]} ms", flush=True)
            whole[engine] = latency.new_histogram()
            for window in windows:
                whole[engine].add(window)
        idle = median(latency.idle_shares(OURS, topics, scratch))

    ours, best = millis[OURS], min(PEERS, key=lambda engine: millis[engine][99])
    targets = [
        Target(f"p99, over {best}", ours[99] / millis[best][99], most=1),
        Target("p99, over the relay", ours[99] / millis[RELAY][99], most=1.5),
        Target("p99.9, over the relay", ours[99.9] / millis[RELAY][99.9], most=3),
        Target("Idle, in percent of a core", 100 * idle, most=1),
    ]
    rows = ([engine, *(f"{ms:.2f}" for ms in found.values())] for engine, found in millis.items())
    table = report.table(["ms", "Median", "p99", "p99.9", "Most"], rows)
    return report.publish("latency", [report.latency_chart(whole), table], targets)
