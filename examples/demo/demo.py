"""Runs pipeline.yaml on generated clicks, and reads its table back in three formats."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from confluent_kafka import Producer

from examples.demo.readers import READERS, Row

BUILD = Path(__file__).resolve().parents[2] / "build"
WORK = BUILD / "demo"
TABLE = WORK / "warehouse/visits"
RUN = [str(BUILD / "bin/tailrace"), "run", str(WORK / "pipeline.yaml")]
HOURS = 12
CLICKS_AN_HOUR = 4000
MIDNIGHT_MS = 1_735_689_600_000

HOW_TO_OPEN = {
    "delta": 'deltalake.DeltaTable(path).to_pyarrow_table(engine="datafusion")',
    "iceberg": "pyiceberg.table.StaticTable.from_metadata(path).scan().to_arrow()",
    "hudi": "hudi.HudiTableBuilder.from_base_uri(path).build().read()",
}


def start_broker() -> Producer:
    """librdkafka's built-in cluster lives inside the producer, and listens on loopback."""
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    (broker,) = producer.list_topics("clicks", timeout=10).brokers.values()
    os.environ["KAFKA_BROKERS"] = f"{broker.host}:{broker.port}"
    return producer


def send_hour(producer: Producer, rng: random.Random, hour: int) -> None:
    for click in range(CLICKS_AN_HOUR):
        visitor = rng.randrange(1500)
        time_ms = MIDNIGHT_MS + (hour * CLICKS_AN_HOUR + click) * 3_600_000 // CLICKS_AN_HOUR
        row = {"site": ("blog", "docs", "shop")[visitor % 3], "visitor": visitor, "time": time_ms}
        producer.produce("clicks", json.dumps(row), key=str(visitor))
    producer.flush()


def await_metrics(daemon: subprocess.Popen[bytes], log: Path) -> str:
    while not (found := re.search(r"http://\S+", log.read_text())):
        if daemon.poll() is not None:
            sys.exit(log.read_text())
        time.sleep(0.05)
    return found[0]


def progress(url: str) -> str:
    with urllib.request.urlopen(url, timeout=10) as reply:
        text = reply.read().decode()

    def total(name: str) -> int:
        return sum(map(int, re.findall(rf"^tailrace_{name}_total\S* (\d+)", text, re.MULTILINE)))

    return (
        f"{total('source_records'):>6,} read, {total('sink_rows'):>5,} visits ended,"
        f" {total('batches'):>2} batches, {total('sink_commits')} table commits"
    )


def stream(producer: Producer) -> None:
    log = WORK / "tailrace.log"
    rng = random.Random(1)
    with log.open("w") as stderr, subprocess.Popen(RUN, stderr=stderr) as daemon:
        try:
            url = await_metrics(daemon, log)
            for hour in range(HOURS):
                send_hour(producer, rng, hour)
                time.sleep(0.35)
                print(f"  clicks up to {hour + 1:02}:00: {progress(url)}", flush=True)
        finally:
            daemon.terminate()
    if daemon.returncode != 0:
        sys.exit(log.read_text())


def show(name: str, rows: list[Row]) -> None:
    print(f"\n{name.title()}: {len(rows):,} visits, from {HOW_TO_OPEN[name]}")
    for row in rows[:3]:
        print(
            f"  {row['site']}  visitor {row['visitor']}  {row['start']:%H:%M} to"
            f" {row['end']:%H:%M}  count {row['count']}"
        )


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("pipeline.yaml"), WORK)
    producer = start_broker()
    print(f"Running {WORK / 'pipeline.yaml'} on an embedded broker")
    stream(producer)
    print("Draining, to end the visits that are still open", flush=True)
    subprocess.run([*RUN, "--drain", "--log-level", "warning"], check=True)

    tables = {
        name: sorted(read(TABLE), key=lambda row: (row["visitor"], row["start"]))
        for name, read in READERS.items()
    }
    for name, rows in tables.items():
        show(name, rows)
    clicks = sum(row["count"] for row in tables["hudi"])
    if clicks != HOURS * CLICKS_AN_HOUR or any(rows != tables["hudi"] for rows in tables.values()):
        sys.exit("The formats disagree, or clicks are missing.")
    print(f"\nAll three hold the same rows, which cover all {clicks:,} clicks. To look yourself:")
    print(f"  {sys.executable}\n  path = {str(TABLE)!r}")


if __name__ == "__main__":
    main()
