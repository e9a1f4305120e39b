"""Handlers in Python. The contract's scenarios run on them too, among the unit tests."""

import random
import re
import textwrap
from collections import Counter
from pathlib import Path

import pytest

from tests.support.harness import (
    EVERY_TYPE,
    as_totals,
    final_totals,
    helper,
    in_python,
    running_totals,
    sessions,
    totals,
)

ORDERS = {"c++, python, c++": (dict, in_python, dict), "python first": (in_python, dict, in_python)}
HEAD = """
from dataclasses import dataclass, field
from datetime import *
from decimal import Decimal
from typing import Annotated
import tailrace
"""


def write_handler(project, setup="pass", on_row="pass", above="", **options):
    body = f"""{HEAD}{textwrap.dedent(above)}
class Mine(tailrace.Handler):
    def __init__(self, setup):
        {setup}
    def on_row(self, row, ctx):
        {on_row}
"""
    (project.folder / "mine.py").write_text(body)
    handler = {"python": "mine.py", "name": "Mine"}
    project.through({"input": "rows", "key": "key", "handler": handler, **options})


@pytest.mark.parametrize("mode", ["real-time", "micro-batch"])
@pytest.mark.parametrize("order", ORDERS)
def test_totals_take_over_each_others_checkpoint(project, order, mode):
    rng, rows, emitted = random.Random(1), [], []
    project.config["mode"] = mode
    for language in ORDERS[order]:
        project.through(language(totals(ttl="1h", idle="1h") | {"time": "processing"}))
        more = [{"key": f"é{rng.randrange(300)}", "amount": rng.randrange(99)} for _ in range(9000)]
        project.add_file(more)
        rows += more
        emitted += project.run().rows
        project.delete("state")
    assert as_totals(emitted) == running_totals(rows)
    assert project.totals_in_state() == final_totals(rows)
    assert len(project.tool("state", "--operator", "op", "--timers").rows) == 300


@pytest.mark.parametrize("order", ORDERS)
def test_sessions_take_over_each_others_checkpoint(project, order):
    rng = random.Random(2)
    rows = [
        {"key": f"k{rng.randrange(40)}", "time": i // 5 + rng.randrange(20)} for i in range(6000)
    ]
    project.with_event_time(delay="30s")
    project.through(sessions())
    whole = project.add_file(rows)
    expected = Counter(tuple(row.values()) for row in project.run("--drain").rows)
    assert sum(count for *_, count in expected) == len(rows) > 3 * len(expected) > 900
    project.delete("checkpoint")
    whole.unlink()

    emitted = []
    for part, language in enumerate(ORDERS[order]):
        project.through(language(sessions()))
        project.add_file(rows[2000 * part : 2000 * (part + 1)])
        emitted += project.run("--drain" if part == 2 else "--available-now").rows
    assert Counter(tuple(row.values()) for row in emitted) == expected


def test_initial_state_and_overflow_are_as_in_cpp(project):
    (project.folder / "seed.csv").write_text(f"key,count,sum\na,2,10\nb,1,{2**63 - 1}\n")
    seed = {
        "file": {"path": "seed.csv"},
        "schema": {"key": "string", "count": "int32", "sum": "int64"},
    }
    project.through(in_python(totals()) | {"initial_state": seed})
    project.collect("op.failed")
    project.add_file([{"key": "a", "amount": 5}, {"key": "b", "amount": 1}])
    assert project.run().rows == [{"key": "a", "count": 3, "sum": 15}]
    (failed,) = project.collected("op.failed")
    assert "total.sum is int64, which cannot hold 9223372036854775808" in failed["reason"]
    assert project.totals_in_state()["b"] == (1, 2**63 - 1)


@pytest.mark.parametrize("order", ORDERS)
def test_every_type_passes_between_the_languages(project, order):
    full = {
        "key": "k",
        "flag": False,
        "small": -(2**31),
        "big": 2**63 - 1,
        "single": 0.1,
        "real": "NaN",
        "price": -1234567890.05,
        "text": "a\0é😀",
        "blob": "AP8=",
        "day": "0001-01-01",
        "time": "1969-12-31T23:59:59.999999Z",
        "numbers": [1, None],
        "tags": {"a": [], "b": ["x"]},
        "place": {"lat": None, "name": ""},
    }
    empty = dict.fromkeys(full) | {"key": "k"}
    project.source["schema"] = EVERY_TYPE
    emitted = []
    for language in ORDERS[order]:
        project.through(language(helper("remember")))
        project.add_file([full, empty, full])
        emitted += project.run().rows
    assert emitted == ([full, empty, full] * 3)[:-1]


def test_named_inputs_and_tombstones(project, broker):
    topic = broker.new_topic()
    for card, limit in [("a", '{"limit": 1}'), ("b", '{"limit": 1}'), ("b", None)]:
        topic.producer.produce(topic.name, limit, key=card)
    assert topic.producer.flush(30) == 0
    project.config["sources"]["limits"] = {
        "kafka": {"brokers": topic.brokers, "topic": topic.name, "tombstones": "deliver"},
        "schema": {"limit": "int32", "key": {"type": "string", "from": "key"}},
    }
    inputs = {"payments": {"from": "rows"}, "limits": {"load_first": True}}
    project.through(in_python(helper("limits", inputs)))
    project.add_file([{"key": "a", "amount": 2}, {"key": "b", "amount": 2}])
    assert project.run().rows == [{"key": "a", "amount": 2}]


def test_exception_shows_the_users_traceback_the_key_and_the_origin(project):
    above = "def share(amount):\n    return 100 // amount\n"
    write_handler(
        project, "self.out = setup.output(int)", "self.out.emit(share(row['amount']))", above
    )
    project.add_file([{"key": "a", "amount": 5}, {"key": "b", "amount": 0}], "day.jsonl")
    stopped = project.run(code=1)
    assert 'file day.jsonl, line 2, key {"key":"b"}: ZeroDivisionError: integer' in stopped.error
    assert re.findall(r'File ".*/(.*)", line \d+, in (\w+)', stopped.log) == [
        ("mine.py", "on_row"),
        ("mine.py", "share"),
    ]
    assert "return 100 // amount" in stopped.log

    project.collect("op.failed")
    project.run()
    (failed,) = project.collected("op.failed")
    assert (failed["key"], failed["offset"]) == ('{"key":"b"}', 2)
    assert "return 100 // amount" in failed["reason"]


@pytest.mark.parametrize(
    ("setup", "on_row", "expected"),
    [
        (
            "self.out = setup.output(int)",
            "self.out.emit('1')",
            "output is int64, which cannot hold '1'",
        ),
        (
            "self.out = setup.output(Annotated[int, 'int32'])",
            "self.out.emit(2**31)",
            "does not fit int32",
        ),
        ("self.out = setup.output(Decimal)", "self.out.emit(0.1)", "cannot hold 0.1"),
        (
            "self.out = setup.output(Decimal)",
            "self.out.emit(Decimal('NaN'))",
            "cannot hold Decimal('NaN')",
        ),
        ("self.out = setup.output(Decimal)", "self.out.emit(Decimal(1) / 2**30)", "Round it first"),
        (
            "self.out = setup.output(datetime)",
            "self.out.emit(datetime(2024, 1, 1))",
            "needs a zone",
        ),
        ("self.out = setup.output(date)", "self.out.emit(ctx.now())", "is date, which cannot hold"),
        ("self.out = setup.output(str)", "self.out.emit('\\ud800')", "UnicodeEncodeError"),
        ("self.out = setup.output(list[str])", "self.out.emit('ab')", "cannot hold 'ab'"),
        ("self.out = setup.output(dict[str, int])", "self.out.emit({None: 1})", "a null key"),
        ("setup.output(int); self.v = setup.value('v', int)", "self.v.set(None)", "add `| None`"),
        ("setup.output(int)", "row['amuont']", "no column 'amuont'. Choose from: key, amount"),
        ("setup.output(int)", "ctx.set_timer(ctx.now())", "Give the operator `time: processing`"),
        ("setup.output(int)", "yield 1", "send rows with an output's emit()"),
        ("setup.output(int)", "return 1", "send rows with an output's emit()"),
        ("setup.output(int)", "raise SystemExit(0)", "SystemExit"),
        ("setup.output(int); self.setup = setup", "self.setup.value('v', int)", "only in the"),
    ],
)
def test_mistake_in_a_callback(project, setup, on_row, expected):
    write_handler(project, setup, on_row)
    project.add_file([{"key": "a", "amount": 1}])
    assert expected in project.run(code=1).error


@pytest.mark.parametrize(
    ("setup", "above", "expected"),
    [
        ("pass", "def broken(:", "mine.py does not load: SyntaxError"),
        ("pass", "import absent", "-m venv .venv` beside the pipeline file"),
        ("setup.value('v', set[int])", "", "v has the type set[int], which no column holds"),
        ("setup.value('v', int | str)", "", "which no column holds"),
        ("setup.value('v', Tree)", "@dataclass\nclass Tree:\n  up: 'Tree | None'", "holds itself"),
        ("setup.value('v', Annotated[int, 'string'])", "", "int cannot be stored as string"),
        ("setup.value('v', int, ttl=5)", "", "a ttl is a timedelta"),
        ("setup.param('size', int)", "", "the param 'size' is missing"),
        ("setup.column('amount', str)", "", "has the type int64, but the handler reads it as str"),
        ("setup.column('amont', int)", "", "Did you mean 'amount'?"),
    ],
)
def test_mistake_at_the_start(project, setup, above, expected):
    write_handler(project, setup, above=above)
    assert expected in project.check(code=2).error


def test_wrong_file_or_class(project):
    write_handler(project)
    project.config["operators"]["op"]["handler"]["name"] = "Yours"
    assert "no tailrace.Handler named 'Yours'. Choose from: Mine" in project.check(code=2).error
    (project.folder / "mine.py").unlink()
    assert "Correct `handler.python`" in project.check(code=2).error


def test_state_of_another_worker_or_thread_is_refused(project):
    write_handler(
        project,
        "self.v, self.out = setup.value('v', int), setup.output(int)",
        "ThreadPoolExecutor().submit(self.v.set, 1).result()",
        "from concurrent.futures import ThreadPoolExecutor",
    )
    project.add_file([{"key": "a"}])
    assert "Keep them in `self`" in project.run(code=1).error
    project.delete("checkpoint")
    write_handler(project, "Mine.out = setup.output(int)", "self.out.emit(1)")
    project.add_file({"key": str(key)} for key in range(50))
    assert "Keep them in `self`" in project.run(code=1).error


def test_rows_keys_params_defaults_print_and_close(project):
    above = """
        @dataclass(frozen=True, slots=True)
        class Kept:
            n: int
            {}
        kept = []
    """
    setup = "; ".join(
        [
            "self.sizes, self.v = setup.param_list('sizes', int), setup.value('v', Kept)",
            "self.out, self.close = setup.output(str), lambda: print('closed', kept)",
        ]
    )
    on_row = "kept.append(row); self.out.emit(f'{ctx.key} {self.sizes} {self.v.get()}'); "
    options = {"key": ["amount", "key"], "params": {"sizes": [3, 4]}}
    for added in ("", "names: list[str] = field(default_factory=lambda: ['new'])"):
        write_handler(
            project, setup, on_row + "self.v.set(Kept(1))", above.format(added), **options
        )
        project.add_file([{"key": "a", "amount": 7}])
        outcome = project.run()
    assert outcome.rows[0]["value"] == "(7, 'a') [3, 4] Kept(n=1, names=['new'])"
    assert "closed [Row({'key': 'a', 'amount': 7})]" in outcome.log


def test_a_call_that_hangs_is_named(project):
    project.source["schema"] = {"key": "string", "script": "string"}
    project.through(in_python(helper("script", call_timeout="200ms")))
    project.add_file([{"key": "a", "script": "sleep 60000"}])
    project.start().await_log(r"op hangs: .* file 00000\.jsonl, line 1")


ENDLESS_CHAIN = """
class Chain(tailrace.Handler):
    def __init__(self, setup):
        self.out = setup.output(int)

    def on_row(self, row, ctx):
        ctx.set_timer(row.event_time + timedelta(seconds=1))

    def on_timer(self, timer, ctx):
        self.out.emit(1)
        ctx.set_timer(timer.time + timedelta(seconds=1))
"""


def test_workers_take_turns_in_the_interpreter(project):
    (project.folder / "chain.py").write_text(HEAD + ENDLESS_CHAIN)
    project.with_event_time()
    handler = {"python": "chain.py", "name": "Chain"}
    project.through(
        {"input": "rows", "key": "key", "time": "event", "handler": handler}, discard={}
    )
    rows = [{"key": f"k{number}", "time": 0} for number in range(20)]
    project.add_file([*rows, {"key": "last", "time": 10**9}])
    daemon = project.start().await_ready()
    # A commit needs every worker, and each has timers for ever.
    daemon.await_metric("batches_total", 40)
    assert daemon.metric("operator_timers_fired_total") > 0
    daemon.stop()


def test_python_is_loaded_only_when_asked_for(project):
    for language, is_loaded in ((dict, False), (in_python, True)):
        project.through(language(totals()))
        daemon = project.start().await_ready()
        assert ("libpython" in Path(f"/proc/{daemon.process.pid}/maps").read_text()) == is_loaded
        daemon.stop()


@pytest.mark.parametrize("line", ["version = 3.11.2", "version_info = 3.11.2.final.0"])
def test_virtual_environment_of_another_version_is_refused(project, line):
    write_handler(project, "setup.output(int)")
    (project.folder / ".venv/lib/python3.11/site-packages").mkdir(parents=True)
    (project.folder / ".venv/pyvenv.cfg").write_text(f"home = /usr/bin\n{line}\n")
    error = project.check(code=2).error
    assert "is for Python 3.11, and Tailrace's Python is 3.12" in error
    assert Path(re.search(r"`(\S+) -m venv --clear \S+/\.venv`", error)[1]).is_file()
    project.config["venv"] = "nowhere"
    assert "nowhere is no virtual environment" in project.check(code=2).error


def test_compiled_packages_load_and_the_environment_does_not_count(project):
    """The tests' own virtual environment serves as a user's."""
    import pyarrow

    write_handler(
        project,
        "self.out = setup.output(int)",
        "self.out.emit(len(yaml.load('[1, 2]', yaml.CLoader)) + sibling.MORE)",
        "import sibling, sqlite3, ssl, yaml",
    )
    (project.folder / "sibling.py").write_text("MORE = 10")
    project.config["venv"] = str(Path(pyarrow.__file__).parents[4])
    project.add_file([{"key": "a"}])
    assert project.run(PYTHONHOME="/nowhere").rows == [{"key": "a", "value": 12}]


def test_numpys_values_are_written_as_pythons_own(project):
    import numpy

    scores = """
    import numpy

    @dataclass
    class Scores:
        is_high: bool
        best: int
        grid: list[list[float]]
        flags: list[bool]
    """
    grid = "grid = numpy.arange(row['amount'], dtype='float32').reshape(2, -1)"
    emit = "self.out.emit(Scores(grid.sum() > 5, grid.argmax(), grid, grid[0] > 0))"
    write_handler(project, "self.out = setup.output(Scores)", f"{grid}; {emit}", scores)
    project.config["venv"] = str(Path(numpy.__file__).parents[4])
    project.add_file([{"key": "a", "amount": 4}])
    expected = {"is_high": True, "best": 3, "grid": [[0, 1], [2, 3]], "flags": [False, True]}
    assert project.run().rows == [{"key": "a"} | expected]
