"""`tailrace test`, and the drivers that take the same steps from code."""

import subprocess
import sys

import pytest

from tests.support.harness import BUILD, ROOT, helper, in_python, sessions, tailrace, totals

TOTALS = """
cases:
  sums:
    - send: {rows: [{key: a, amount: 1}, {key: b}, {key: a, amount: 2}]}
    - expect: {out: [{key: a}, {key: a, count: 1, sum: 1}, {key: b, sum: 0}]}
    - expect: {out: []}
  idle keys go, across a restart:
    - clock: 2024-01-01T00:00:00Z
    - send: {rows: [{key: a, amount: 1}]}
    - restart
    - timers: {op: [{key: {key: a}, time: "2024-01-01T00:01:00Z", tag: idle}]}
    - advance: 59s
    - state: {op.total: [{value: {count: 1, sum: 1}, expires: "2024-01-01T01:00:00Z"}]}
    - clock: 2024-01-01T00:01:00Z
    - state: {op.total: []}
  overflow stops it:
    - send: {rows: [{key: a, amount: 9223372036854775807}]}
    - send: {rows: [{key: b, amount: 1}, {key: a, amount: 1}]}
    - error: int64
    - expect: {out: [{count: 1}]}
    - state: {op.total: [{value: {count: 1}}]}
"""
SESSIONS = """
cases:
  a row out of order joins two sessions:
    - send: {rows: [{key: a, time: 100}, {key: a, time: 115}, {key: a, time: 107}]}
    - restart
    - watermark: 1970-01-01T00:02:04Z
    - expect: {out: []}
    - watermark: {rows: "1970-01-01T00:02:05Z"}
    - expect: {out: [{start: "1970-01-01T00:01:40Z", end: "1970-01-01T00:01:55Z", count: 3}]}
  a pause of the gap ends one, and a late row is left out:
    - send: {rows: [{key: a, time: 100}, {key: a, time: 110}, {key: a, time: 200}]}
    - send: {rows: [{key: a, time: 111}]}
    - expect_in_order: {out: [{start: 100000, count: 1}, {start: 110000, count: 1}]}
"""


def run_cases(project, text, *flags, code=0):
    project.check()
    (project.folder / "cases.yaml").write_text(text)
    return tailrace("test", "cases.yaml", *flags, cwd=project.folder, code=code)


@pytest.mark.parametrize("language", [dict, in_python])
def test_the_example_handlers_pass_the_same_cases(project, language):
    project.through(language(totals(idle="1m", ttl="1h") | {"time": "processing"}))
    assert run_cases(project, TOTALS).stdout.endswith("3 passed\n")
    assert run_cases(project, TOTALS, "--only", "sums").stdout == "ok    sums\n1 passed\n"
    project.with_event_time(delay="20s")
    project.through(language(sessions()))
    assert run_cases(project, SESSIONS).stdout.endswith("2 passed\n")
    assert not (project.folder / "checkpoint").exists()


@pytest.mark.parametrize("name", ["attribution", "cards", "devices", "orders"])
def test_the_worked_examples_pass_their_cases(name):
    assert (
        tailrace("test", ROOT / "examples" / name / "cases.yaml", cwd=ROOT).stdout.count("ok ") > 1
    )


def test_a_difference_is_readable(project):
    project.through(totals())
    cases = """cases:
  wrong:
    - send: {rows: [{key: a, amount: 1}, {key: b, amount: 2}, {key: c, amount: 3}]}
    - expect:
        out: [{key: z, sum: 9}, {key: b, count: 1, sum: 5}, {key: a}]
  right:
    - expect: {out: []}
"""
    outcome = run_cases(project, cases, code=1)
    assert outcome.stdout == (
        "FAIL  wrong\n"
        "      cases.yaml:5: cases.wrong.expect.out: rows expected: 3, found: 3\n"
        '        missing     {key: "z", sum: 9}\n'
        '        differs     {"key":"b","count":1,"sum":2}\n'
        "                    sum is 2, not 5\n"
        '        unexpected  {"key":"c","count":1,"sum":3}\n'
        "ok    right\n"
    )
    assert outcome.error == "1 of 2 cases failed"


@pytest.mark.parametrize(
    ("step", "code", "expected"),
    [
        ("expect: {out: [{key: a}, {key: a}]}", 1, "missing"),
        ("expect: {out: [{sum: null}, {}]}", 1, "missing     {sum: null}"),
        ("expect_in_order: {out: [{key: b}, {key: a}]}", 1, 'key is "a", not "b"'),
        ("state: {op.total: [{value: {sum: 1}}]}", 1, "unexpected"),
        ("error: anything", 1, "the step before this one did not fail"),
        ("expect: {out: [{cuont: 1}]}", 2, "no column 'cuont'. Did you mean 'count'?"),
        ("state: {op.total: [{value: {sun: 1}}]}", 2, "Did you mean 'sum'?"),
        ("expect: {out: [{count: one}]}", 2, "count: 'one'"),
        ("expect: {uot: []}", 2, "no sink 'uot'"),
        ("expect: {out: }", 2, "write a list of rows"),
        ("state: {total: []}", 2, "OPERATOR.VARIABLE"),
        ("send: {row: []}", 2, "Did you mean 'rows'?"),
        ("sned: {rows: []}", 2, "Did you mean 'send'?"),
        ("clock: 2024-01-01", 2, "make `clock` the first step"),
        ("watermark: 2024-01-01", 2, "no source has `event_time`"),
    ],
)
def test_a_step_that_fails(project, step, code, expected):
    project.through(totals())
    send = "send: {rows: [{key: a, amount: 1}, {key: b, amount: 2}]}"
    steps = "".join(f"    - {line}\n" for line in (send, step, "timers: {op: []}"))
    outcome = run_cases(project, f"cases:\n  it:\n{steps}", code=code)
    assert expected in outcome.stdout + outcome.log
    assert "cases.yaml:4" in outcome.stdout + outcome.log


def test_a_case_must_check_something_and_an_error_must_be_the_named_one(project):
    project.source["schema"] = {"key": "string", "script": "string"}
    project.through(helper("script"))
    send = "send: {rows: [{key: a, script: throw}]}"
    assert "checks nothing" in run_cases(project, f"cases: {{it: [{send}]}}", code=2).error
    other = run_cases(project, f"cases: {{boom: [{send}, error: boom]}}", code=1)
    assert "the error is another: operator op failed" in other.stdout


def test_secrets_initial_state_and_nested_values(project):
    project.source["schema"] = {"key": "string", "amount": "int64", "tags": "map<string,double>"}
    seed = {
        "file": {"path": "absent"},
        "schema": {"key": "string", "count": "int64", "sum": "int64"},
    }
    project.through(totals() | {"initial_state": seed})
    project.config["sinks"]["raw"] = {"input": "rows", "kafka": {"brokers": "${AT}", "topic": "t"}}
    project.check(AT="127.0.0.1:1")
    (project.folder / "cases.yaml").write_text(
        """env: {AT: unused}
cases:
  it:
    - send: {op.initial_state: [{key: a, count: 5, sum: 5}]}
    - send: {rows: [{key: a, tags: {x: 0.30000000000000004, y: 1}}]}
    - expect: {out: [{count: 6}], raw: [{tags: {y: 1, x: 0.3}}]}
"""
    )
    assert tailrace("test", "cases.yaml", cwd=project.folder).stdout.endswith("1 passed\n")


@pytest.mark.skipif(BUILD.name != "build", reason="a plain Python cannot load a sanitized module")
def test_the_driver_from_pytest(project):
    project.with_event_time(delay="20s")
    project.through(in_python(sessions()))
    project.check()
    (project.folder / "test_mine.py").write_text(
        """
from datetime import UTC, datetime, timedelta
import pytest
from tailrace.testing import Driver, Failure

NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)

def test_steps():
    with Driver("pipeline.yaml") as driver:
        driver.set_clock(NOON)
        driver.send("rows", [{"key": "é\\n😀", "time": NOON}])
        driver.restart()
        driver.advance(timedelta(seconds=1))
        assert driver.state("op.open")[0]["value"]["count"] == 1
        assert driver.timers("op")[0]["time"] == "2024-01-01T12:00:10Z"
        driver.set_watermark(NOON + timedelta(hours=1))
        with pytest.raises(Failure, match="count is 1, not 2"):
            driver.expect("out", [{"key": "é\\n😀", "start": NOON, "count": 2}])
        assert driver.take("out") == []
    with pytest.raises(Failure, match="absent.yaml"):
        Driver("absent.yaml")
"""
    )
    command = [sys.executable, "-m", "pytest", "-o", f"pythonpath={BUILD}/lib/python"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=False)
    assert "1 passed" in done.stdout, done.stdout
