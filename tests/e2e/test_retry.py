"""An operator's `retry`, with a handler that calls a service which comes and goes."""

import itertools
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

CALLER = """
from urllib.request import ProxyHandler, build_opener
import tailrace

class Caller(tailrace.Handler):
    def __init__(self, setup):
        self.url, self.in_timer = setup.param("url", str), setup.param("in_timer", bool, False)
        self.calls = setup.value("calls", int)
        self.out = setup.output(int)

    def on_row(self, row, ctx):
        ctx.set_timer(ctx.now()) if self.in_timer else self.on_timer(None, ctx)

    def on_timer(self, timer, ctx):
        self.calls.set(self.calls.get(0) + 1)
        self.out.emit(self.calls.get())
        build_opener(ProxyHandler({})).open(f"{self.url}/{ctx.key}").close()
"""


class Service(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Reply)
        self.refusals, self.times = {}, []


class Reply(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.times.append(time.monotonic())
        left = self.server.refusals[self.path[1:]] = self.server.refusals.get(self.path[1:], 0) - 1
        self.send_response(503 if left >= 0 else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def set_up(project, service, retry, **params):
    (project.folder / "caller.py").write_text(CALLER)
    params["url"] = f"http://127.0.0.1:{service.server_port}"
    op = {"input": "rows", "key": "key", "time": "processing", "params": params, "retry": retry}
    project.through(op | {"handler": {"python": "caller.py", "name": "Caller"}})
    project.collect("op.failed")


@pytest.mark.parametrize("in_timer", [False, True])
@pytest.mark.parametrize("mode", ["real-time", "micro-batch"])
def test_only_the_last_attempt_counts(project, service, mode, in_timer):
    set_up(project, service, {"attempts": 4, "delay": "1ms"}, in_timer=in_timer)
    project.config["mode"] = mode
    service.refusals = {"recovers": 3, "stays-down": 4}
    project.add_file({"key": key} for key in ("recovers", "stays-down"))
    daemon = project.start()
    (failed,) = daemon.until(lambda: project.collected("op.failed"), "the failed call")
    assert "stays-down" in failed["key"]
    assert "503" in failed["reason"]
    daemon.await_metric("operator_retries_total", 6)
    assert daemon.stop().rows == [{"key": "recovers", "value": 1}]
    assert len(service.times) == 8
    assert "attempt 1 of 4" in daemon.log


def test_rows_keep_their_order_and_the_waits_double(project, service):
    set_up(project, service, {"attempts": 9, "delay": "40ms", "max_delay": "160ms"})
    service.refusals = {"a": 4}
    project.add_file([{"key": "a"}] * 3)
    assert [row["value"] for row in project.run().rows] == [1, 2, 3]
    waits = [later - earlier for earlier, later in itertools.pairwise(service.times)]
    assert all(wait >= least for wait, least in zip(waits, [0.04, 0.08, 0.16, 0.16], strict=False))


def test_a_stop_during_an_outage_gives_no_row_up(project, service):
    set_up(project, service, {"attempts": 2, "delay": "1h"})
    service.refusals = {"a": 1}
    project.add_file([{"key": "a"}])
    daemon = project.start()
    daemon.await_log("attempt 1 of 2")
    daemon.process.terminate()
    assert "goes on from the last committed batch" in daemon.wait(1).error
    assert project.run().rows == [{"key": "a", "value": 1}]
    assert project.collected("op.failed") == []
