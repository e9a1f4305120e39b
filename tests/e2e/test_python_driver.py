"""The Python driver, under a user's own pytest."""

import subprocess
import sys

import pytest

from tests.support.harness import BUILD

HANDLER = """
import tailrace

calls = []

def ask(key):
    raise ConnectionError("the real service")

class Mine(tailrace.Handler):
    def __init__(self, setup):
        self.out = setup.output(str)

    def on_row(self, row, ctx):
        calls.append(ctx.key)
        if ctx.key == "stop":
            breakpoint()
        self.out.emit(ask(ctx.key) if ctx.key == "ask" else f"call {len(calls)}")
"""
HEAD = """
from unittest import mock
import pytest
from tailrace.testing import Driver, Failure

@pytest.fixture
def driver():
    with Driver("pipeline.yaml") as started:
        yield started
"""


@pytest.fixture
def run_tests(project):
    (project.folder / "mine.py").write_text(HANDLER)
    project.through(
        {"input": "rows", "key": "key", "handler": {"python": "mine.py", "name": "Mine"}}
    )

    def run(tests, typed=""):
        project.save()
        (project.folder / "test_mine.py").write_text(HEAD + tests)
        env = {"PYTHONPATH": str(BUILD / "lib/python"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            [sys.executable, "-B", "-m", "pytest", "-q"],
            cwd=project.folder,
            env=env,
            input=typed,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    if BUILD.name in ("address", "thread"):
        pytest.skip("a plain Python cannot load a sanitized module")
    return run


def test_a_mock_reaches_the_handler_and_modules_start_afresh(run_tests):
    tests = """
@pytest.mark.parametrize("again", [False, True])
def test_afresh(driver, again):
    driver.send("rows", [{"key": "a"}])
    driver.expect("out", [{"value": "call 1"}])

@pytest.mark.parametrize("is_loaded", [True, False])
def test_mocked(driver, is_loaded):
    if is_loaded:
        driver.expect("out", [])
    with mock.patch("mine.ask", return_value="mocked") as ask:
        driver.send("rows", [{"key": "ask"}])
    ask.assert_called_once_with("ask")
    driver.expect("out", [{"value": "mocked"}])
    with pytest.raises(Failure, match="the real service"):
        driver.send("rows", [{"key": "ask"}])
"""
    assert "4 passed" in run_tests(tests)


def test_a_failure_of_the_test_is_not_set_aside_as_a_row(project, run_tests):
    project.collect("op.failed")
    tests = """
def test_fails(driver):
    with mock.patch("mine.ask", pytest.fail), pytest.raises(pytest.fail.Exception, match="ask"):
        driver.send("rows", [{"key": "ask"}] * 2)
"""
    assert "1 passed" in run_tests(tests)


def test_a_breakpoint_opens_the_debugger(run_tests):
    tests = """
def test_stops(driver):
    driver.send("rows", [{"key": "stop", "amount": 4000}])
    driver.expect("out", [{"key": "stop"}])
"""
    assert "4321" in run_tests(tests, typed="p row['amount'] + 321\ncontinue\n")


def test_raw_records_are_decoded_or_rejected(project, run_tests):
    del project.source["file"]
    project.source["kafka"] = {"brokers": "127.0.0.1:1", "topic": "t", "tombstones": "deliver"}
    project.source["schema"] = {
        "key": {"type": "string", "from": "key"},
        "amount": {"type": "int64", "path": "paid.cents"},
        "at": {"type": "timestamp", "from": "timestamp"},
    }
    project.config["sinks"] |= {
        "seen": {"input": "rows", "console": {}},
        "bad": {"input": "rows.rejected", "console": {}},
    }
    tests = """
def test_raw(driver):
    good = {"key": b"a", "value": '{"paid": {"cents": 5}}', "timestamp": "2024-05-01T12:00:00Z"}
    driver.send_raw("rows", [good, b"\\xff${HOME}", {"key": "b"}])
    driver.expect("seen", [{"key": "a", "amount": 5, "at": good["timestamp"]}, {"key": "b"}])
    (bad,) = driver.take("bad")
    assert bad["raw"].endswith("${HOME}") and bad["offset"] == 1
"""
    assert "1 passed" in run_tests(tests)


def test_raw_lines_of_a_file_start_with_its_header(project, run_tests):
    project.source["format"] = "csv"
    tests = """
def test_raw(driver):
    driver.send_raw("rows", ["amount,key", "1,a"])
    driver.expect("out", [{"key": "a"}])
    with pytest.raises(Failure, match="field amount"):
        driver.send_raw("rows", ["amount,key", "x,a"])
"""
    assert "1 passed" in run_tests(tests)
