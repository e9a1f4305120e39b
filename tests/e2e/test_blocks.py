"""Handlers that take blocks of rows."""

import sys

import pytest

from tests.support.harness import helper, sessions
from tests.support.samples import EVERY_TYPE, FULL_JSON

HANDLER = """
from dataclasses import dataclass
import numpy as np, pyarrow as pa, pyarrow.compute as pc
import tailrace

@dataclass
class Doubled:
    key: str
    amount: int
    block: int

class Mine(tailrace.Handler):
    def __init__(self, setup):
        self.out = {output}

    def on_block(self, block, ctx):
        {body}
"""
DOUBLE = """assert pc.min(block["amount"]).as_py() >= 0, "a negative amount"
        sizes = np.full(len(block), len(block))
        self.out.emit_block(
            {"block": sizes, "amount": pc.multiply(block["amount"], 2), "key": block["key"],
             "unused": [object()]})"""
LIKE_INPUT = "setup.output_like(setup.input())"
ROWS = [{"key": f"k{number}", "amount": number} for number in range(3000)]


def set_up(project, body=DOUBLE, output="setup.output(Doubled)", **options):
    (project.folder / "mine.py").write_text(HANDLER.format(body=body, output=output))
    project.config["venv"] = sys.prefix
    project.through({"input": "rows", "handler": {"python": "mine.py", "name": "Mine"}, **options})


@pytest.mark.parametrize("language", ["C++", "Python"])
def test_a_bad_row_fails_alone(project, language):
    set_up(project, **({"handler": helper("doubler")["handler"]} if language == "C++" else {}))
    project.collect("op.failed")
    bad = {0, 700, 701}
    project.add_file(row | {"amount": -1} if row["amount"] in bad else row for row in ROWS)
    rows = project.run().rows
    assert [row["amount"] for row in rows] == [2 * n for n in range(3000) if n not in bad]
    assert max(row["block"] for row in rows) > 100
    failed = project.collected("op.failed")
    assert [row["offset"] - 1 for row in failed] == sorted(bad)
    assert all("a negative amount" in row["reason"] for row in failed)


def test_each_row_keeps_the_event_time_of_its_cause(project):
    body = """rows = np.repeat(np.flatnonzero(np.array(block["key"]) == "a"), 2)
        self.out.emit_block({"key": ["a"] * len(rows), "amount": rows, "block": rows}, rows)"""
    set_up(project, body)
    project.with_event_time()
    project.config["operators"]["sessions"] = sessions("op")
    project.config["sinks"]["out"]["input"] = "sessions"
    project.add_file({"key": "ab"[t % 2], "time": t + t // 50 * 100} for t in range(200))
    assert [row["count"] for row in project.run("--drain").rows] == [50] * 4


def test_a_mask_filters_the_input(project):
    set_up(project, 'self.out.emit_block(pc.less(block["amount"], 5))', LIKE_INPUT)
    project.add_file(ROWS)
    assert project.run().rows == ROWS[:5]


def test_a_block_holds_what_the_rows_do(project):
    code = """
import tailrace

class Rows(tailrace.Handler):
    def on_row(self, row, ctx):
        print("seen", ascii(row.to_dict()))

class Blocks(tailrace.Handler):
    def on_block(self, block, ctx):
        for row in block.to_pylist(maps_as_pydicts="strict"):
            text = ascii(row).replace("zoneinfo.ZoneInfo(key='UTC')", "datetime.timezone.utc")
            print("seen", text)
"""
    (project.folder / "seen.py").write_text(code)
    project.source["schema"] = EVERY_TYPE
    project.add_file([FULL_JSON.encode(), {"key": "nulls"}])
    seen = []
    for name in ("Rows", "Blocks"):
        project.config |= {"venv": sys.prefix, "checkpoint": name}
        project.through({"input": "rows", "handler": {"python": "seen.py", "name": name}})
        project.config["sinks"]["out"]["input"] = "op.failed"
        seen.append([line for line in project.run().log.splitlines() if line.startswith("seen")])
    assert len(seen[0]) == 2
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("self.out.emit_block(block)", "no column 'block', only: key, amount"),
        (
            "self.out.emit_block(dict.fromkeys(['key', 'amount', 'block'], []))",
            "got 0 rows in place of 1",
        ),
        ("self.out.emit_block(block, [True] * 9)", "9 bools, for a block of 1 rows"),
        ("ctx.for_row(len(block))", "a block of 1 rows has no row 1"),
        ("self.out.emit(Doubled('', 1, 1))", "Name that with ctx.for_row"),
        ("self.out.emit_block(block, block)", "and no table"),
        ("return block", "emit_block()"),
    ],
)
def test_a_wrong_call_says_why(project, body, message):
    set_up(project, body)
    project.add_file(ROWS[:3])
    assert message in project.run(code=1).error


@pytest.mark.parametrize("option", [{"key": "key"}, {"async": {"concurrency": 2}}])
def test_it_takes_neither_a_key_nor_async(project, option):
    set_up(project, handler=helper("doubler")["handler"], **option)
    assert f"Remove the operator's `{next(iter(option))}`" in project.check(code=2).error


def test_pyarrow_is_asked_for_at_the_start(project):
    code = "import tailrace\nclass Mine(tailrace.Handler):\n def on_block(self, block, ctx): pass"
    set_up(project)
    (project.folder / "mine.py").write_text(code)
    del project.config["venv"]
    assert "on_block needs pyarrow" in project.check(code=2).error


def test_a_handler_may_bring_its_own_arrow_and_protobuf(project):
    body = """import io, grpc_tools.protoc, pyarrow.parquet as pq
        assert pa.cpp_version == pa.__version__
        pq.write_table(pa.table(block), file := io.BytesIO())
        assert pq.read_table(file).to_pylist() == block.to_pylist()
        self.out.emit_block()"""
    set_up(project, body, LIKE_INPUT)
    project.to(table={"path": "table", "format": "delta"})
    project.add_file(ROWS)
    project.run()
    assert sorted(project.read("delta"), key=lambda row: row["amount"]) == ROWS
