"""Takes the steps of `tailrace test` from pytest, or any other Python code."""

import base64
import contextlib
import dataclasses
import json
import os
import subprocess
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from tailrace._served import ServedHandlers

BINARY = Path(__file__).parents[3] / "bin/tailrace"

type Rows = list[dict[str, Any]]


class Failure(AssertionError):
    """A difference, a wrong step, or the error that stopped the pipeline."""


def _as_json(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1)}us"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"no column holds {value!r}")


def _as_record(record: object) -> dict[str, object]:
    parts = dict(record) if isinstance(record, dict) else {"value": record}
    for name in ("key", "value"):
        # As base64, so that no byte is changed on the way.
        if isinstance(given := parts.pop(name, None), str | bytes):
            parts[f"{name}_base64"] = given.encode() if isinstance(given, str) else given
        elif given is not None:
            raise TypeError(f"a record's {name} is str or bytes, not {given!r}")
    return parts


class Driver:
    """A pipeline in a `tailrace` process of its own, with no broker and a clock that steps move.

    Its Python handlers run in this process, on the calling thread, so mocks and breakpoints work.
    Rows that it returns are as a JSON sink writes them, so times are text.
    """

    def __init__(self, pipeline: str | os.PathLike[str]) -> None:
        self._handlers = ServedHandlers()
        with self._handlers.drivers_socket as theirs:
            self._process = subprocess.Popen(
                [BINARY, "drive", pipeline, f"--handlers-socket={theirs.fileno()}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        try:
            self._read_reply()
        except Failure:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        assert self._process.stdin is not None
        if self._process.stdin.closed:
            return
        with self._process, contextlib.closing(self._handlers):
            self._process.stdin.close()
            # The handlers are closed meanwhile.
            for _ in self._lines():
                pass

    def step(self, **step: object) -> Rows:
        """Any step of a cases file. Returns the rows that it shows."""
        __tracebackhide__ = True
        assert self._process.stdin is not None
        self._process.stdin.write(json.dumps(step, default=_as_json, ensure_ascii=False).encode())
        self._process.stdin.write(b"\0")
        self._process.stdin.flush()
        return self._read_reply()

    def send(self, source: str, rows: Iterable[object]) -> None:
        self.step(send={source: list(rows)})

    def send_raw(self, source: str, records: Iterable[object]) -> None:
        """Each is a value or a line, or a dict of `value`, `key`, `headers` and `timestamp`."""
        self.step(send_raw={source: [_as_record(record) for record in records]})

    def delete(self, source: str, keys: Iterable[object]) -> None:
        self.step(delete={source: list(keys)})

    def expect(self, sink: str, rows: Iterable[object]) -> None:
        """Compares values by their columns' types, in any order, in the columns that are given."""
        __tracebackhide__ = True
        self.step(expect={sink: list(rows)})

    def set_clock(self, time: datetime | str) -> None:
        self.step(clock=time)

    def advance(self, by: timedelta | str) -> None:
        self.step(advance=by)

    def set_watermark(self, time: datetime | str) -> None:
        self.step(watermark=time)

    def restart(self, pipeline: str | os.PathLike[str] | None = None) -> None:
        self.step(restart=pipeline)

    def take(self, sink: str) -> Rows:
        """The rows that the sink got since the last step that read it."""
        return self.step(show={"sink": sink})

    def state(self, variable: str) -> Rows:
        """Of `OPERATOR.VARIABLE`."""
        return self.step(show={"state": variable})

    def timers(self, operator: str) -> Rows:
        return self.step(show={"timers": operator})

    def _lines(self) -> Iterator[bytes]:
        while self._process.returncode is None and self._process.stdout:
            if not (line := self._process.stdout.readline()):
                return
            if line != b"call\n":
                yield line
                continue
            try:
                self._handlers.serve_call()
            except BaseException:
                self._process.kill()
                self._process.wait()
                raise

    def _read_reply(self) -> Rows:
        __tracebackhide__ = True
        rows, errors = [], []
        for line in self._lines():
            kind, _, rest = line.decode(errors="replace").rstrip("\n").partition(" ")
            if kind == "row":
                rows.append(json.loads(rest))
            elif kind == "error":
                errors.append(rest)
            elif errors:
                raise Failure("\n".join(errors))
            else:
                return rows
        raise Failure("tailrace has ended. Its standard error says why")
