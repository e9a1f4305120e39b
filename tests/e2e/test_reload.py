"""SIGHUP, which takes on a changed pipeline and changed handlers if they fit."""

import json
import signal

import pytest

from tests.support.harness import FORMATS, table, totals
from tests.support.systemd import Manager

HANDLER = """
import tailrace

class Sum(tailrace.Handler):
    def __init__(self, setup):
        self.sum = setup.value("sum", int)
        self.out = setup.output(int)

    def on_row(self, row, ctx):
        self.sum.set(self.sum.get(0) + row["amount"])
        self.out.emit(self.sum.get())
"""


def reload(daemon):
    starts = daemon.log.count("info running")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(lambda: daemon.log.count("info running") > starts, "the reload")


@pytest.fixture
def daemon(project):
    (project.folder / "sum.py").write_text(HANDLER)
    project.through({"input": "rows", "key": "key", "handler": {"python": "sum.py", "name": "Sum"}})
    project.add_file([{"key": "a", "amount": 1}])
    started = project.start()
    started.await_rows(1)
    return started


def test_new_code_goes_on_from_the_state(project, daemon):
    (project.folder / "sum.py").write_text(HANDLER.replace('row["amount"]', '100 * row["amount"]'))
    reload(daemon)
    project.add_file([{"key": "a", "amount": 2}])
    assert [row["value"] for row in daemon.await_rows(2)] == [1, 201]
    daemon.stop()


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("sum.py", "import tailrace", "import absent", "ModuleNotFoundError"),
        ("sum.py", '"sum", int', '"sum", str', "op.sum"),
        ("pipeline.yaml", "workers", "wrokers", "wrokers"),
    ],
)
def test_what_does_not_fit_leaves_it_running(project, daemon, file, old, new, cause):
    good = (project.folder / file).read_text()
    (project.folder / file).write_text(good.replace(old, new))
    daemon.process.send_signal(signal.SIGHUP)
    daemon.await_log("not reloaded")
    assert cause in daemon.log
    project.add_file([{"key": "a", "amount": 2}])
    assert [row["value"] for row in daemon.await_rows(2)] == [1, 3]
    (project.folder / file).write_text(good)
    reload(daemon)
    daemon.stop()


def test_no_row_is_lost_or_doubled(project, broker):
    topic = broker.new_topic(2)
    project.read_from(topic)
    project.through(totals(), table=table())
    rows = [{"key": f"k{number % 50}", "amount": number} for number in range(3000)]
    daemon = project.start().await_ready()
    for workers in (1, 3, 2):
        project.config["workers"] = workers
        project.save()
        topic.send(rows[1000 * (workers - 1) :][:1000], key="key")
        reload(daemon)
        assert f"on {workers} workers" in daemon.log
    daemon.until(lambda: len(project.read(FORMATS[0])) >= len(rows), "all rows")
    daemon.stop()
    project.assert_table_totals(rows[:1000] + rows[2000:] + rows[1000:2000])


def test_a_stop_wins_over_a_reload(daemon):
    daemon.process.send_signal(signal.SIGHUP)
    daemon.await_log("reloading: checking")
    daemon.process.terminate()
    # Between two images, the signal has its default action.
    assert daemon.process.wait(30) in (0, -signal.SIGTERM)


def test_systemd_hears_of_a_reload_and_of_no_stop(project, tmp_path_factory):
    manager = Manager(str(tmp_path_factory.mktemp("n") / "notify"))
    with manager.socket:
        daemon = project.start(**manager.env)
        manager.until("READY=1")
        daemon.process.send_signal(signal.SIGHUP)
        heard = manager.until("RELOADING=1") + manager.until("READY=1")
        assert "STOPPING=1" not in heard
        daemon.stop()


def test_a_second_signal_replaces_a_check_that_hangs(project, daemon):
    (project.folder / "sum.py").write_text(
        "open(__file__ + '.began', 'w'); __import__('time').sleep(3600)"
    )
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until((project.folder / "sum.py.began").exists, "the check")
    (project.folder / "sum.py").write_text(HANDLER)
    reload(daemon)
    daemon.stop()


@pytest.mark.parametrize(
    "fault",
    [
        "raise ConnectionError()",
        pytest.param("__import__('time').sleep(3600)", marks=pytest.mark.long),
    ],
)
def test_a_batch_that_cannot_end_is_left_to_the_new_handler(project, fault):
    stuck = HANDLER + f"        print('stuck'); {fault}"
    (project.folder / "sum.py").write_text(stuck)
    op = {"input": "rows", "key": "key", "handler": {"python": "sum.py", "name": "Sum"}}
    project.through(op | {"retry": {"attempts": 2, "delay": "1h"}, "call_timeout": "1h"})
    project.add_file([{"key": "a", "amount": 1}])
    daemon = project.start()
    daemon.await_log("stuck")
    (project.folder / "sum.py").write_text(HANDLER)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(lambda: daemon.rows, "the row", timeout=60)
    assert daemon.stop().rows == [{"key": "a", "value": 1}]


def test_a_log_in_json_stays_so(project):
    daemon = project.start("--log-format", "json")
    daemon.await_log("running")
    project.config["wrokers"] = 1
    project.save()
    daemon.process.send_signal(signal.SIGHUP)
    daemon.await_log("not reloaded.*wrokers")
    assert all(json.loads(line) for line in daemon.stop().log.splitlines())


def test_with_shards(project, broker):
    topic = broker.new_topic(2)
    project.read_from(topic)
    project.source["partitioned_by"] = "key"
    project.through(totals(), table=table())
    project.config |= {"name": topic.name, "shards": 2}
    rows = [{"key": f"k{number % 50}", "amount": number} for number in range(1000)]
    daemon = project.start()
    topic.send(rows[:500])
    daemon.await_metric("sink_commits_total", 1)
    daemon.process.send_signal(signal.SIGHUP)
    topic.send(rows[500:])
    daemon.until(lambda: daemon.log.count("info shard 1: running") == 2, "the reload")
    daemon.until(lambda: len(project.read(FORMATS[0])) >= len(rows), "all rows")
    daemon.stop()
    project.assert_table_totals(rows)
