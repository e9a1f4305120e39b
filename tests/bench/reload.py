"""How long rows pause while a daemon reloads."""

import itertools
import json
import signal
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

import yaml
from confluent_kafka import Producer

from tests.bench.tools import ROOT, TAILRACE, Command, kafka_topic, run_process
from tests.bench.versus.report import Target, publish, table

KEYS, RELOADS, ROWS_A_SECOND = 1_000_000, 5, 200
TOTALS = {"library": "libexamples.so", "name": "totals"}
IN_PYTHON = {"python": "totals.py", "name": "Totals"}
LAKE = {"path": "table", "format": "iceberg", "targets": ["delta", "hudi"]}


def write_pipeline(folder: Path, brokers: str, handler: dict[str, str], imports: str) -> Path:
    folder.mkdir()
    code = (ROOT / "examples/python/totals.py").read_text()
    (folder / "totals.py").write_text(f"{code}\n{imports}\n")
    pipeline: dict[str, Any] = {
        "name": folder.name,
        "checkpoint": "checkpoint",
        "state_dir": "state",
        "venv": sys.prefix,
        "sources": {
            "rows": {
                "kafka": {"brokers": brokers, "topic": "rows"},
                "schema": {"key": "int64", "amount": "int64"},
            }
        },
        "operators": {
            "op": {
                "input": "rows",
                "key": "key",
                "handler": handler,
                "params": {"column": "amount"},
            }
        },
        "sinks": {"out": {"input": "op", "console": {}}, "lake": {"input": "op", "table": LAKE}},
    }
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline))
    return folder / "pipeline.yaml"


def pauses(pipeline: Path, producer: Producer) -> list[float]:
    """The longest time between two rows of the output, around each reload."""
    run_process([TAILRACE, "run", pipeline, "--available-now"])
    arrivals: list[tuple[float, int]] = []
    log = pipeline.with_name("log")
    command: Command = [TAILRACE, "run", pipeline]
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as daemon,
    ):

        def note_arrivals() -> None:
            for line in daemon.stdout or ():
                arrivals.append((time.monotonic(), json.loads(line)["key"]))

        threading.Thread(target=note_arrivals, daemon=True).start()
        keys = itertools.count()

        def send_until_start(number: int) -> None:
            """And for three seconds more."""
            left = 3 * ROWS_A_SECOND
            while left and daemon.poll() is None:
                producer.produce("rows", f'{{"key":{next(keys)},"amount":1}}')
                time.sleep(1 / ROWS_A_SECOND)
                left -= log.read_text().count("info running") >= number

        found = []
        try:
            send_until_start(1)
            for reload in range(RELOADS):
                first = len(arrivals) - 1
                daemon.send_signal(signal.SIGHUP)
                send_until_start(reload + 2)
                found.append(max(b[0] - a[0] for a, b in itertools.pairwise(arrivals[first:])))
            producer.flush()
            time.sleep(1)
        finally:
            daemon.kill()
    if sorted(key for _, key in arrivals) != list(range(next(keys))):
        sys.exit(f"a reload lost or doubled a row:\n{log.read_text()}")
    return found


def measure(work: Path) -> bool:
    cases = {
        "C++": (TOTALS, ""),
        "Python": (IN_PYTHON, ""),
        "Python that imports scikit-learn": (IN_PYTHON, "import sklearn.ensemble"),
    }
    with kafka_topic("rows") as (brokers, producer):
        for key in range(KEYS):
            producer.produce("rows", f'{{"key":{key},"amount":1}}')
        producer.flush()
        found = {
            name: pauses(write_pipeline(work / f"case{number}", brokers, *case), producer)
            for number, (name, case) in enumerate(cases.items())
        }
    rows = ([name, f"{statistics.median(s):.2f}", f"{max(s):.2f}"] for name, s in found.items())
    targets = [Target(f"{name}: longest pause, s", max(s), most=1) for name, s in found.items()]
    return publish("reload", [table(["Handler", "Median pause, s", "Longest"], rows)], targets)
