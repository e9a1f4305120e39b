"""Wide JSON and Protobuf from Kafka to a table, beside Spark, and the cost of `schema: auto`."""

import json
import statistics
import sys
from datetime import datetime
from pathlib import Path

import duckdb
from confluent_kafka import Producer
from deltalake import DeltaTable

from tests.bench.tools import kafka_topic
from tests.bench.versus import report, wide_events
from tests.bench.versus.engines import OURS, SPARK_INGEST, WITHOUT_SCHEMA, Job
from tests.bench.versus.inputs import MILLION, PARTITIONS, Topics
from tests.bench.versus.rates import Measured, sample_at
from tests.bench.versus.report import Target
from tests.bench.versus.running import Sample, started
from tests.support.protos import compile_proto

# So many that no dictionary or page of Parquet gains from their repeats.
DISTINCT_ROWS = 250_000
COPIES = 8
ROWS = DISTINCT_ROWS * COPIES
SPARK_WARM_UP_ROWS = ROWS // 4
TURNS = [OURS, WITHOUT_SCHEMA, SPARK_INGEST, *[OURS, WITHOUT_SCHEMA] * 2]

type Checksum = tuple[int, int]


def as_protobuf(lines: list[bytes], scratch: Path) -> list[bytes]:
    event = compile_proto(scratch, wide_events.proto_text())["Event"]
    rows = map(json.loads, lines)
    timed = (row | {"seen": datetime.fromisoformat(row["seen"])} for row in rows)
    return [event(**row).SerializeToString() for row in timed]


def send(producer: Producer, topic: str, records: list[bytes]) -> None:
    for _ in range(COPIES):
        for number, record in enumerate(records):
            producer.produce(topic, record, partition=number % PARTITIONS)
        producer.flush()


def run_once(engine: str, job: Job, right: Checksum, scratch: Path, measured: Measured) -> None:
    with started(engine, job, scratch) as running:
        if running.is_ours:
            measured.add_window(Sample(0, 0, 0), running.wait()._replace(rows=ROWS))
        else:
            running.watch(ROWS, 0)
            measured.add_window(sample_at(running.samples, SPARK_WARM_UP_ROWS), running.samples[-1])
            running.wait()
        files = DeltaTable(running.work / "table").file_uris()
        (found,) = duckdb.execute(wide_events.checksum(f"read_parquet({files})")).fetchall()
    if found != right:
        sys.exit(f"{engine} has written {found}, and not {right}")
    measured.peak_bytes.append(running.peak_bytes)
    print(f"{job.format}, {engine}: {measured.rates[-1]:,.0f} rows/s", flush=True)


def measure(scratch: Path) -> bool:
    file = scratch / "events.jsonl"
    duckdb.sql(f"create or replace table events as {wide_events.query(DISTINCT_ROWS)}")
    duckdb.sql(f"copy events to '{file}' (format json)")
    ((count, total),) = duckdb.execute(wide_events.checksum("events")).fetchall()
    lines = file.read_bytes().splitlines()
    results: dict[str, dict[str, Measured]] = {}
    with kafka_topic("ready") as (brokers, producer):
        topics = Topics(brokers, scratch)
        for name, records in (("JSON", lines), ("Protobuf", as_protobuf(lines, scratch))):
            topic = topics.create()
            send(producer, topic, records)
            job = Job("ingest", topic, "table", brokers, 5000, 2048, format=name.lower())
            line = results[name] = {engine: Measured(ROWS) for engine in TURNS}
            for engine in TURNS:
                run_once(engine, job, (count * COPIES, total * COPIES), scratch, line[engine])
            topics.delete(topic)
    table = report.table(
        ["Records", "Engine", "M rows/s", "CPU s a million", "Peak MiB"],
        (
            [
                name,
                engine,
                f"{found.rate / MILLION:.3f}",
                f"{statistics.median(found.cpu_per_million):.1f}",
                f"{statistics.median(found.peak_bytes) / 2**20:.0f}",
            ]
            for name, line in results.items()
            for engine, found in line.items()
        ),
    )
    targets = []
    for name, line in results.items():
        typed, auto, spark = (line[one].rate for one in (OURS, WITHOUT_SCHEMA, SPARK_INGEST))
        targets.append(Target(f"{name}, over Spark", typed / spark, least=5))
        targets.append(
            Target(f"{name}, time with `schema: auto` over typed", typed / auto, most=1.2)
        )
    return report.publish("ingest", [table], targets)
