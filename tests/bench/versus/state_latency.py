"""The latency of rows while a ready handler keeps state, beside the bare relay's."""

import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from tests.bench.versus import latency, report
from tests.bench.versus.engines import OURS, RELAY, Job
from tests.bench.versus.inputs import Topics
from tests.bench.versus.narrowing import Narrowing
from tests.bench.versus.parts import broker
from tests.bench.versus.report import Target
from tests.bench.versus.running import Running, started

PERCENTILES = (50, 99, 99.9, 100)
SNAPSHOT_SECONDS = 15
# After a minute, `dedupe` forgets keys as fast as it learns them.
WARM_UP_SECONDS = 70
# Each histogram then has one end of a tumbling window, so that their median cannot hide it.
HISTOGRAM_SECONDS = 60
# As in the probe's `visits`.
WINDOW_KEYS = 100_000

# By workload, the job and the kind of rows that the probe sends.
WORKLOADS = {"dedupe": ("event_dedupe", "orders"), "tumbling": ("tumbling", "visits")}


def check_state_work(running: Running, job: Job, seconds: int) -> None:
    """The probe sees only the rows that pass, so a run without this work would look the best."""
    snapshots = len(list(running.work.glob("checkpoint/*/snapshots/*")))
    if snapshots < seconds // SNAPSHOT_SECONDS // 2:
        running.fail(f"took only {snapshots} snapshots in {seconds} s")
    if job.has_bypass:
        # The last rows' watermark reaches the operator with the next batch.
        time.sleep(3 * job.interval_ms / 1000)
        # The rows start on a full minute, and the watermark ends just over a second behind them.
        right = (seconds - 2) // 60 * WINDOW_KEYS
        (sunk,) = running.metric("sink_rows_total")
        if (windows := sunk - seconds * latency.RATE) != right:
            running.fail(f"emitted {windows:,} windows, and the right answer is {right:,}")


def percentiles_ms(
    engine: str, workload: str, topics: Topics, scratch: Path, scale: float
) -> dict[float, float]:
    handler, kind = WORKLOADS[workload]
    job = replace(
        latency.job_on(topics),
        handler=handler,
        interval_ms=1000,
        snapshot_interval_ms=SNAPSHOT_SECONDS * 1000,
    )
    # The relay has no state to fill. Its warm-up is the broker's.
    warm_up = WARM_UP_SECONDS if engine == OURS else latency.WARM_UP_SECONDS
    warm_up, span = (max(round(seconds * scale), 1) for seconds in (warm_up, HISTOGRAM_SECONDS))
    with started(engine, job, scratch) as running:
        histograms = latency.pace(running, job, kind, warm_up, span)
        if running.is_ours:
            check_state_work(running, job, warm_up + latency.WINDOWS * span)
    found = {
        percentile: median(each.get_value_at_percentile(percentile) for each in histograms) / 1000
        for percentile in PERCENTILES
    }
    print(f"{workload if engine == OURS else engine}: {found} ms", flush=True)
    return found


def measure(narrowing: Narrowing, scratch: Path) -> bool:
    millis = {}
    with broker(scratch) as topics:
        if narrowing.has_engine(RELAY):
            millis[RELAY] = percentiles_ms(RELAY, "tumbling", topics, scratch, narrowing.scale)
        for name in filter(narrowing.has_workload, WORKLOADS):
            if narrowing.has_engine(OURS):
                millis[name] = percentiles_ms(OURS, name, topics, scratch, narrowing.scale)

    targets = [
        Target(f"{name}, p99 over the relay", millis[name][99] / millis[RELAY][99], most=1.5)
        for name in WORKLOADS
        if name in millis and RELAY in millis
    ]
    if not narrowing.is_whole:
        return report.judge_all(targets)
    rows = ([name, *(f"{ms:.2f}" for ms in found.values())] for name, found in millis.items())
    table = report.table(["ms", "Median", "p99", "p99.9", "Most"], rows)
    return report.publish("state-latency", [table], targets)
