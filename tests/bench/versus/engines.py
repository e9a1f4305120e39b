"""How each engine is started for a job."""

import json
import os
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tests.bench.tools import BUILD, ROOT, TAILRACE, Command, run_process
from tests.bench.versus import wide_events
from tests.bench.versus.inputs import PROBE, SESSION_GAP_MS
from tests.bench.versus.ready_jobs import READY_JOBS

OURS = "Tailrace"
ONE_WORKER = "Tailrace, one worker"
IN_PYTHON = "Tailrace, Python"
WITHOUT_SCHEMA = "Tailrace, `schema: auto`"
QUIX = "Quix Streams"
FLINK_ROCKSDB = "Flink, RocksDB"
FLINK_HEAP = "Flink, heap"
FLINK_PLAIN_SQL = "Flink, heap, SQL's source"
FLINK_ICEBERG = "Flink, Iceberg upserts"
FLINK_VECTORS = "Flink, Iceberg upserts with vectors"
SPARK_MERGE = "Spark, Delta MERGE"
SPARK_INGEST = "Spark, to Delta"
STREAMS = "Kafka Streams"
SPARK = "Spark"
PARSE_FLOOR = "Consume and parse"
RELAY = "Bare relay"

PEERS_ON_DISK = (FLINK_ROCKSDB, STREAMS, SPARK)
PEERS = (*PEERS_ON_DISK, FLINK_HEAP)

PEER_SOURCES = Path(__file__).parents[1] / "peers"
BALLAST_BYTES = 112
# In a keyed table, one change in twenty thus deletes its key.
LARGEST_DELETING_AMOUNT = 500
# The idle timer, the gap and the TTLs.
DURATIONS_MS = {
    "timer": 3_600_000,
    "sessions": SESSION_GAP_MS,
    "dedupe": 3000,
    "event_dedupe": 3000,
}
# For Flink SQL with its state on the heap, which cannot spill to disk.
SQL_HEAP_MIB = 4096
# What Spark's own launcher passes, and Flink's a part of.
OPENED_PACKAGES = (
    "java.lang java.lang.invoke java.lang.reflect java.io java.net java.nio java.util"
    " java.util.concurrent java.util.concurrent.atomic jdk.internal.ref sun.nio.ch sun.nio.cs"
    " sun.security.action sun.util.calendar"
)


@dataclass(frozen=True)
class Job:
    handler: str
    """totals, timer, sessions, dedupe, heavy, upsert, ingest, or one of READY_JOBS."""
    source: str = ""
    """A topic if there are brokers, and else a folder."""
    sink: str = "discard"
    """discard, table, folder, or a topic."""
    brokers: str = ""
    interval_ms: int = 1000
    memory_mib: int = 1024
    for_latency: bool = False
    snapshot_interval_ms: int | None = None
    final_rows: int = 0
    """Of a keyed table, for an engine that cannot end with its source."""
    format: str = "json"

    @property
    def has_operator(self) -> bool:
        return self.handler not in ("upsert", "ingest")

    @property
    def is_ready_made(self) -> bool:
        return self.handler in READY_JOBS

    @property
    def has_bypass(self) -> bool:
        """A window passes no row on. So the sink gets the rows from a second operator."""
        return (
            self.for_latency and self.is_ready_made and READY_JOBS[self.handler].builtin == "window"
        )

    @property
    def runs_to_its_end(self) -> bool:
        """Whether Tailrace has to end before all of its output is there."""
        if self.is_ready_made or not self.has_operator:
            return not self.for_latency
        return self.sink == "table" or self.handler == "sessions"


def operator_of(job: Job) -> dict[str, Any]:
    if ready := READY_JOBS.get(job.handler):
        handler = {"builtin": ready.builtin}
        return {
            "input": "in",
            "key": "user",
            "handler": handler,
            "time": "event",
            "params": ready.params,
        }
    duration = f"{DURATIONS_MS.get(job.handler)}ms"
    library, name, time, params = {
        "totals": ("examples", "totals", "none", {"column": "amount"}),
        "timer": ("examples", "totals", "processing", {"column": "amount", "idle": duration}),
        "sessions": ("examples", "sessions", "event", {"gap": duration}),
        "dedupe": ("bench_handlers", "first_seen", "none", {"ttl": duration}),
        "heavy": ("bench_handlers", "heavy_totals", "none", {"ballast": BALLAST_BYTES}),
    }[job.handler]
    handler = {"library": f"lib{library}.so", "name": name}
    return {"input": "in", "key": "user", "handler": handler, "time": time, "params": params}


def source_of(job: Job) -> dict[str, Any]:
    source: dict[str, Any] = {"schema": {"user": "string", "amount": "int64"}}
    if job.handler == "sessions":
        source["schema"] = {"user": "string", "time": "timestamp"}
    if job.is_ready_made:
        source["schema"] |= {"time": "timestamp"} | ({"id": "int64"} if job.for_latency else {})
    if "time" in source["schema"]:
        source["event_time"] = {"column": "time", "delay": "1s"}
    if job.handler == "upsert":
        source["schema"] = {"id": "int64", **source["schema"], "time": "int64"}
        source["schema"] |= dict.fromkeys(("country", "device", "page"), "string") | {"ok": "bool"}
    if job.brokers:
        return source | {"kafka": {"brokers": job.brokers, "topic": job.source}}
    return source | {"file": {"path": job.source}}


def sink_of(job: Job) -> dict[str, Any]:
    if job.sink == "discard":
        return {"discard": {}}
    if job.sink == "folder":
        return {"file": {"path": "output"}}
    if job.sink == "table":
        table = {"path": "table", "format": "delta", "targets": ["iceberg", "hudi"]}
        if job.handler == "upsert":
            table |= {"primary_key": "user", "delete_when": f"amount <= {LARGEST_DELETING_AMOUNT}"}
        return {"table": table | {"commit_interval": f"{job.interval_ms}ms"}}
    properties = {"linger.ms": 1 if job.for_latency else 20}
    topic = {"brokers": job.brokers, "topic": job.sink, "key": "user", "properties": properties}
    return {"kafka": topic}


def tailrace_command(engine: str, job: Job, work: Path, port: int) -> Command:
    pipeline: dict[str, Any] = {
        "name": "bench",
        "checkpoint": "checkpoint",
        "state_dir": "state",
        "batch_interval": f"{job.interval_ms}ms",
        "memory": f"{job.memory_mib}MiB",
        "workers": 1 if engine == ONE_WORKER else 2,
        "http": f"127.0.0.1:{port}",
        "sources": {"in": source_of(job)},
        "sinks": {"out": {"input": "in"} | sink_of(job)},
    }
    if job.handler == "ingest":
        source = pipeline["sources"]["in"]
        source["schema"] = "auto" if engine == WITHOUT_SCHEMA else wide_events.tailrace_schema()
        if job.format == "protobuf":
            file = wide_events.proto_file(work)
            source |= {"format": "protobuf", "protobuf": {"schema": str(file), "message": "Event"}}
    if job.has_operator:
        pipeline["operators"] = {"op": operator_of(job)}
        pipeline["sinks"]["out"]["input"] = "op"
    if engine == IN_PYTHON:
        file = ROOT / f"examples/python/{job.handler}.py"
        pipeline["operators"]["op"]["handler"] = {"python": str(file), "name": job.handler.title()}
    if job.is_ready_made:
        # With this set, no limit on the history applies, so the folder keeps all that was written.
        pipeline["retention"] = "24h"
    if job.snapshot_interval_ms:
        pipeline["snapshot_interval"] = f"{job.snapshot_interval_ms}ms"
    if job.has_bypass:
        # The key sends each row to the worker that has its window.
        bypass = {"input": "in", "key": "user", "handler": {"builtin": "filter"}}
        pipeline["operators"]["bypass"] = bypass | {"params": {"where": "amount > 0"}}
        pipeline["sinks"]["out"]["input"] = "bypass"
        pipeline["sinks"]["windows"] = {"input": "op", "discard": {}}
    (work / "pipeline.yaml").write_text(json.dumps(pipeline))
    ending = "--drain" if job.has_operator else "--available-now"
    return [TAILRACE, "run", work / "pipeline.yaml", *([ending] if job.runs_to_its_end else [])]


@cache
def compiled(peer: str) -> str:
    """Returns its class path."""
    jars, classes = f"{os.environ['TAILRACE_PEER_JARS']}/{peer}/*", BUILD / "peers" / peer
    sources = [*PEER_SOURCES.glob("*.java"), *(PEER_SOURCES / peer).glob("*.java")]
    javac = f"{os.environ['JAVA_HOME']}/bin/javac"
    run_process([javac, "-proc:none", "-cp", jars, "-d", classes, *sources])
    return f"{classes}:{jars}"


def peer_command(engine: str, job: Job, work: Path) -> Command:
    peer, *main = {
        FLINK_ROCKSDB: ("flink", "FlinkJob", "rocksdb"),
        FLINK_HEAP: ("flink", "FlinkJob", "hashmap"),
        FLINK_PLAIN_SQL: ("flink", "FlinkJob", "hashmap"),
        FLINK_ICEBERG: ("iceberg", "IcebergUpsertJob"),
        FLINK_VECTORS: ("iceberg", "IcebergUpsertJob", str(job.final_rows)),
        SPARK_MERGE: ("spark", "DeltaMergeJob"),
        SPARK_INGEST: ("spark", "IngestJob", job.format),
        STREAMS: ("streams", "StreamsJob"),
        SPARK: ("spark", "SparkJob"),
    }[engine]
    heap_mib = max(job.memory_mib, 1024)
    if engine == SPARK_INGEST:
        is_json = job.format == "json"
        main.append(
            wide_events.spark_schema() if is_json else f"{wide_events.proto_file(work)}.bin"
        )
    if job.is_ready_made:
        source = "connector" if engine == FLINK_PLAIN_SQL else "jackson"
        main = ["FlinkSqlJob", main[1], READY_JOBS[job.handler].flink_query, source]
        heap_mib = heap_mib if engine == FLINK_ROCKSDB else SQL_HEAP_MIB
    return [*java_command(peer, job, work, heap_mib), *main]


def java_command(peer: str, job: Job, work: Path, heap_mib: int) -> Command:
    """Without the main class."""
    properties = {
        "handler": job.handler,
        "work": work,
        "brokers": job.brokers,
        "source": job.source,
        "sink": job.sink,
        "interval_ms": job.interval_ms,
        "state_mib": job.memory_mib,
        "ballast": BALLAST_BYTES if job.handler == "heavy" else 0,
        "duration_ms": DURATIONS_MS.get(job.handler, 0),
        "for_latency": job.for_latency,
        "largest_deleting_amount": LARGEST_DELETING_AMOUNT,
    }
    return [
        f"{os.environ['JAVA_HOME']}/bin/java",
        f"-Xmx{heap_mib}m",
        "-XX:+UseG1GC" if job.for_latency else "-XX:+UseParallelGC",
        f"-Djava.io.tmpdir={work}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in OPENED_PACKAGES.split()),
        *(f"-Djob.{name}={value}" for name, value in properties.items()),
        "-cp",
        compiled(peer),
    ]


def command_for(engine: str, job: Job, work: Path, port: int) -> Command:
    """Tailrace serves its metrics on the port. The others print their progress."""
    if engine in (OURS, ONE_WORKER, IN_PYTHON, WITHOUT_SCHEMA):
        return tailrace_command(engine, job, work, port)
    if engine == QUIX:
        packages = f"PYTHONPATH={os.environ['TAILRACE_PEER_JARS']}/quix"
        program: Command = ["env", packages, sys.executable, PEER_SOURCES / "quix/job.py"]
        return [*program, job.brokers, job.source, job.sink, str(job.interval_ms)]
    if engine == PARSE_FLOOR:
        return [PROBE, "parse", job.brokers, job.source]
    if engine == RELAY:
        return [PROBE, "relay", job.brokers, job.source, job.sink]
    return peer_command(engine, job, work)
