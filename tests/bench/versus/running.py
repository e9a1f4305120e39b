"""Starts an engine, and watches its progress, processor time and memory from outside."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple

from tests.bench.tools import TAILRACE, free_port
from tests.bench.versus.engines import Job, command_for
from tests.bench.versus.inputs import Answer

LONGEST_STALL_SECONDS = 120


class Sample(NamedTuple):
    rows: float
    seconds: float
    """Since the process was started."""
    cpu_seconds: float


class Running:
    def __init__(self, engine: str, job: Job, work: Path) -> None:
        self.engine = engine
        self.work = work
        self.emitted = Answer(0, 0, 0)
        """So far. Tailrace tells only the rows."""
        self.samples: list[Sample] = []
        """Each has more rows than the one before."""
        self.peak_bytes = 0
        self._port = free_port()
        command = command_for(engine, job, work, self._port)
        self.is_ours = command[0] == TAILRACE
        self._started = time.perf_counter()
        with (work / "log").open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=work,
                env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"},
                stdout=subprocess.DEVNULL if job.for_latency else subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def fail(self, reason: str) -> None:
        sys.exit(f"{self.engine} {reason}. Its log ends:\n{self.log()[-6000:]}")

    def log(self) -> str:
        return (self.work / "log").read_text()

    def sample(self, rows: int) -> Sample:
        """It may have ended, but must not have been waited for."""
        first = self.process.pid
        children = Path(f"/proc/{first}/task/{first}/children").read_text().split()
        peak_kib = ticks = 0
        for process in (first, *children):
            with suppress(OSError):
                status = Path(f"/proc/{process}/status").read_text()
                peak_kib += sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status)))
                fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
                ticks += int(fields[11]) + int(fields[12])
        self.peak_bytes = max(self.peak_bytes, peak_kib * 1024)
        cpu_seconds = ticks / os.sysconf("SC_CLK_TCK")
        return Sample(rows, time.perf_counter() - self._started, cpu_seconds)

    def checkpoint_bytes(self) -> int:
        """It must have ended."""
        files = (self.work / "checkpoint").rglob("*")
        return sum(file.stat().st_size for file in files if file.is_file())

    def has_ended(self) -> bool:
        return (
            os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        )

    def metric(self, *names: str) -> list[int]:
        """Zeros while Tailrace does not answer."""
        connection = HTTPConnection("127.0.0.1", self._port)
        try:
            connection.request("GET", "/metrics")
            page = connection.getresponse().read().decode()
        except (OSError, HTTPException):
            page = ""
        finally:
            connection.close()
        values = (re.findall(rf"^tailrace_{name}\b\S* (\S+)", page, re.M) for name in names)
        return [round(sum(map(float, found))) for found in values]

    def _progress(self) -> Iterator[int]:
        if self.is_ours:
            while not self.has_ended():
                rows, emitted = self.metric("operator_rows_total", "sink_rows_total")
                self.emitted = Answer(max(emitted, self.emitted.rows), 0, 0)
                yield rows
                time.sleep(0.1 if rows else 0.005)
        else:
            for line in self.process.stdout or ():
                if line.startswith("progress "):
                    rows, *answer = map(int, line.split()[1:])
                    self.emitted = Answer(*answer)
                    yield rows

    def watch(self, rows_in: int, rows_out: int) -> None:
        """Until it has taken and emitted so many rows, or has ended."""
        last = self.samples[-1] if self.samples else self.sample(0)
        for rows in self._progress():
            now = self.sample(rows)
            if rows > last.rows:
                self.samples.append(last := now)
            if rows >= rows_in and self.emitted.rows >= rows_out:
                return
            if now.seconds > last.seconds + LONGEST_STALL_SECONDS:
                self.fail(f"stands still at {rows:,} rows in and {self.emitted.rows:,} out")

    def wait(self) -> Sample:
        while not self.has_ended():
            self.sample(0)
            time.sleep(0.01)
        last = self.sample(0)
        if self.process.wait() != 0:
            self.fail("failed")
        return last


@contextmanager
def started_in(engine: str, job: Job, work: Path) -> Iterator[Running]:
    os.sync()
    running = Running(engine, job, work)
    with running.process:
        try:
            yield running
        finally:
            running.process.kill()


@contextmanager
def started(engine: str, job: Job, scratch: Path) -> Iterator[Running]:
    with (
        tempfile.TemporaryDirectory(dir=scratch) as work,
        started_in(engine, job, Path(work)) as running,
    ):
        yield running
