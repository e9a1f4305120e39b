"""Operators whose calls run side by side."""

import random
import signal

import pytest

from tests.support.harness import helper, sessions

TWINS = """
import asyncio, time
import tailrace

running, attempts = [], {}

class Sleeper(tailrace.Handler):
    def __init__(self, setup):
        self.rows = setup.output_like(setup.input())
        self.running = setup.output(int, "running")

    def begin(self, row):
        self.rows.emit(row)
        if row["amount"] < 0:
            raise ValueError("a negative amount")
        running.append(1)
        self.running.emit(len(running))
        return row["amount"] / 1000

    def on_row(self, row, ctx):
        time.sleep(self.begin(row))
        running.pop()

class Awaiting(Sleeper):
    async def on_row(self, row, ctx):
        await asyncio.sleep(self.begin(row))
        running.pop()

    async def close(self):
        print("closed")

class Gathering(Sleeper):
    def __init__(self, setup):
        super().__init__(setup)
        self.loop = asyncio.get_running_loop()

    async def ask(self, row, seconds, fails):
        await asyncio.sleep(seconds)
        if fails:
            raise ConnectionError("it is down")
        self.rows.emit(row)

    async def on_row(self, row, ctx):
        assert asyncio.get_running_loop() is self.loop
        is_first = attempts.setdefault(row["key"], row) is row
        await asyncio.gather(self.ask(row, 0, is_first), self.ask(row, 0.02, False))

class Flaky(Sleeper):
    def on_row(self, row, ctx):
        attempt = attempts[row["key"]] = attempts.get(row["key"], 0) + 1
        self.rows.emit(row)
        if attempt <= row["amount"]:
            raise ConnectionError("it is down")
"""
LANGUAGES = ["C++", "Sleeper", "Awaiting"]


def set_up(project, name, concurrency=8, timeout="30s", **options):
    (project.folder / "twins.py").write_text(TWINS)
    handler = {"python": "twins.py", "name": name}
    op = {"input": "rows", "handler": helper("sleeper")["handler"] if name == "C++" else handler}
    project.through(op | {"async": {"concurrency": concurrency, "timeout": timeout}, **options})
    project.collect("op.failed")
    project.collect("op.running")


def rows_of(amounts):
    return [{"key": f"k{number}", "amount": amount} for number, amount in enumerate(amounts)]


@pytest.mark.parametrize("name", LANGUAGES)
def test_one_partition_fills_the_bound_and_keeps_its_order(project, name):
    set_up(project, name)
    rng = random.Random(1)
    rows = rows_of([300] * 8 + [rng.choice([-1, 0, 0, 1, 20]) for _ in range(400)])
    project.add_file(rows)
    outcome = project.run()
    assert outcome.rows == [row for row in rows if row["amount"] >= 0]
    assert max(row["value"] for row in project.collected("op.running")) == 8
    lines = [row["offset"] for row in project.collected("op.failed")]
    assert lines == [line for line, row in enumerate(rows, 1) if row["amount"] < 0]
    assert ("closed" in outcome.log) == (name == "Awaiting")


@pytest.mark.parametrize("name", LANGUAGES)
def test_a_call_past_its_timeout_fails_and_holds_nothing_up(project, name):
    set_up(project, name, timeout="500ms", retry={"attempts": 2, "delay": "1ms"})
    rows = rows_of([0, 3_600_000, 0])
    project.add_file(rows)
    assert project.run().rows == [rows[0], rows[2]]
    (failed,) = project.collected("op.failed")
    assert failed["offset"] == 2
    assert "timeout" in failed["reason"].lower()


def test_what_a_late_call_emits_is_dropped(project):
    set_up(project, "C++", concurrency=1, timeout="300ms")
    rows = rows_of([600, 0])
    project.add_file(rows)
    daemon = project.start()
    daemon.await_rows(1)
    assert daemon.metric("operator_async_timeouts_total") == 1
    assert daemon.metric("operator_async_call_seconds_count") == 2
    assert daemon.metric("operator_async_calls") == 0
    assert daemon.stop().rows == rows[1:]


def test_it_stops_when_all_calls_hang(project):
    set_up(project, "C++", concurrency=2, timeout="50ms", call_timeout="200ms")
    project.add_file(rows_of([3_600_000] * 3))
    assert "Give the handler's client a timeout" in project.run(code=1).error


def test_only_the_last_attempt_counts(project):
    set_up(project, "Flaky", retry={"attempts": 4, "delay": "5ms"})
    rows = rows_of([3, 0, 4, 1] * 20)
    project.add_file(rows)
    daemon = project.start()
    daemon.await_rows(60)
    assert daemon.metric("operator_retries_total") == 7 * 20
    assert daemon.stop().rows == [row for row in rows if row["amount"] < 4]
    assert len(project.collected("op.failed")) == 20


@pytest.mark.parametrize(("delay", "code"), [("1h", 1), ("1s", 0)])
def test_a_stop_waits_for_a_retry_only_if_that_is_near(project, delay, code):
    set_up(project, "Flaky", retry={"attempts": 2, "delay": delay})
    project.add_file(rows_of([1]))
    daemon = project.start()
    daemon.await_log("attempt 1 of 2")
    daemon.process.terminate()
    assert len(daemon.wait(code).rows) == 1 - code
    assert project.collected("op.failed") == []


def test_a_task_that_outlives_its_call_emits_nothing(project):
    set_up(project, "Gathering", concurrency=2, retry={"attempts": 2, "delay": "1ms"})
    rows = rows_of([0] * 10)
    project.add_file(rows)
    assert project.run().rows == [row for row in rows for _ in range(2)]


def test_a_slow_service_leaves_the_backlog_unread(project):
    set_up(project, "C++", concurrency=4)
    project.add_file(rows_of([20] * 100_000))
    daemon = project.start()
    daemon.await_rows(50)
    read = daemon.metric("source_records_total")
    assert read - len(daemon.rows) < 100
    daemon.stop()


def test_a_batch_waits_for_its_calls(project):
    set_up(project, "C++", concurrency=16)
    project.to(file={"path": "op", "roll_interval": "50ms"})
    rows = rows_of([10] * 1500)
    project.add_file(rows)
    for workers in (1, 3):
        project.config["workers"] = workers
        project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="state-applied:3")
    project.run()
    assert project.collected("op") == rows


def test_event_time_passes_through(project):
    set_up(project, "C++")
    project.with_event_time()
    project.source["schema"]["amount"] = "int64"
    project.config["operators"]["sessions"] = sessions("op")
    project.config["sinks"]["out"]["input"] = "sessions"
    project.add_file(
        {"key": "a", "time": t + t // 50 * 100, "amount": 30 - t % 30} for t in range(200)
    )
    assert [row["count"] for row in project.run("--drain").rows] == [50] * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"key": "key"}, "only an operator without a key"),
        ({"async": {"timeout": "1s"}}, "concurrency"),
        ({"async": {"concurrency": 0}}, "concurrency"),
        ({"async": None}, "on_row is `async def`"),
    ],
)
def test_a_wrong_set_up_is_refused(project, change, message):
    set_up(project, "Awaiting")
    changed = project.config["operators"]["op"] | change
    project.config["operators"]["op"] = {name: value for name, value in changed.items() if value}
    assert message in project.check(code=2).error


def test_shards_share_the_bound(project, broker):
    set_up(project, "C++", concurrency=7)
    topic = broker.new_topic(3)
    project.read_from(topic)
    project.config |= {"name": topic.name, "shards": 3}
    topic.send(rows_of([100] * 60))
    assert len(project.run().rows) == 60
    assert 3 < max(row["value"] for row in project.collected("op.running")) <= 7
    project.config["operators"]["op"]["async"]["concurrency"] = 2
    assert "Raise it to 3" in project.check(code=2).error
