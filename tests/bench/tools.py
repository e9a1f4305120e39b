"""What the parts of the benchmark share."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Producer

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TAILRACE_BUILD", "build")
TAILRACE = BUILD / "bin/tailrace"

type Command = list[str | Path]


@dataclass(frozen=True)
class Finished:
    seconds: float
    cpu_seconds: float
    stdout: str
    stderr: str


def run_process(command: Command) -> Finished:
    before, started = os.times(), time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds, after = time.perf_counter() - started, os.times()
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return Finished(seconds, sum(after[2:4]) - sum(before[2:4]), done.stdout, done.stderr)


@contextmanager
def daemon(
    pipeline: Path, output: Path, program: Path = TAILRACE
) -> Iterator[subprocess.Popen[str]]:
    """Yields once its state is restored, and kills it after."""
    command: Command = [program, "run", pipeline]
    with (
        output.open("w") as stdout,
        subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert process.stderr is not None
            log = ""
            while (
                " from batch " not in (line := process.stderr.readline()) or "running" not in line
            ):
                if not line:
                    sys.exit(f"the daemon ended:\n{log}")
                log += line
            yield process
        finally:
            process.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def client_settings(address: str) -> dict[str, str | int | float | bool]:
    return {"bootstrap.servers": address, "log_level": 0, "enable.metrics.push": False}


@contextmanager
def kafka_topic(name: str) -> Iterator[tuple[str, Producer]]:
    """A real broker's address, and a producer for which it has made the topic."""
    port = free_port()
    command: Command = [ROOT / "dev", "kafka", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as broker:
        try:
            address = f"127.0.0.1:{port}"
            producer = Producer(client_settings(address) | {"queue.buffering.max.messages": 0})
            producer.list_topics(name, timeout=300)
            yield address, producer
        finally:
            broker.terminate()
