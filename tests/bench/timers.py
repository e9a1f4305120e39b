"""How late timers fire on a silent topic, while a million others wait on the disk."""

import json
import os
import random
import statistics
import sys
import time
from pathlib import Path

from tests.bench.tools import TAILRACE, daemon, kafka_topic, run_process
from tests.bench.versus.report import Target, publish, table

WAITING = 1_000_000
FIRING = 100_000
SECONDS = 20

PIPELINE = """
name: bench
checkpoint: checkpoint
state_dir: state
memory: 256MiB
sources:
  alarms:
    kafka: {{brokers: "{brokers}", topic: alarms}}
    schema: {{key: int64, at: {{type: timestamp, unit: us}}}}
operators:
  lateness:
    input: alarms
    key: key
    time: processing
    handler: {{library: libbench_handlers.so, name: lateness}}
sinks:
  out: {{input: lateness, console: {{}}}}
"""


def measure(work: Path) -> bool:
    rng = random.Random(1)
    pipeline, output = work / "pipeline.yaml", work / "fired.jsonl"
    keys = rng.sample(range(WAITING + FIRING), WAITING + FIRING)
    with kafka_topic("alarms") as (brokers, producer):
        pipeline.write_text(PIPELINE.format(brokers=brokers))

        def set_timers(keys: list[int], start: float, span: float) -> None:
            for key in keys:
                at = int((start + rng.uniform(0, span)) * 1e6)
                producer.produce("alarms", f'{{"key":{key},"at":{at}}}')
            producer.flush()
            run_process([TAILRACE, "run", pipeline, "--available-now"])

        set_timers(keys[:WAITING], time.time() + 3600, 3600)
        start = time.time() + 12
        set_timers(keys[WAITING:], start, SECONDS)
        os.sync()
        # A new process, so no timer is in memory.
        with daemon(pipeline, output):
            if time.time() > start:
                sys.exit("the timers came due before the daemon was up")
            time.sleep(start + SECONDS + 1 - time.time())

    fired = [json.loads(line) for line in output.read_text().splitlines()]
    if sorted(row["key"] for row in fired) != sorted(keys[WAITING:]):
        sys.exit("the wrong timers fired")
    late_ms = [row["value"] / 1000 for row in fired]
    if min(late_ms) < 0:
        sys.exit("a timer fired early")
    cuts = statistics.quantiles(late_ms, n=1000)
    late = ["ms", *(f"{ms:.2f}" for ms in (cuts[499], cuts[989], cuts[998], max(late_ms)))]
    figures = table(["Late by", "Median", "p99", "p99.9", "Most"], [late])
    return publish("timers", [figures], [Target("Late by, at p99, ms", cuts[989], most=5)])
