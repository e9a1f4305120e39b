"""examples/nexmark against DuckDB, on events that are out of order, across a kill."""

import shutil
import signal
from collections import Counter

import pytest
import yaml

from examples.nexmark.generate import Site, write_events
from tests.support.nexmark import ANSWERS, EXAMPLES, KEY_WIDTHS, database_of
from tests.support.questions import assert_same_rows, with_times


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    write_events(folder, Site(100).events(8000))
    return folder, database_of(folder)


def install(project, number, workers):
    shutil.copy(EXAMPLES / "last_ten.py", project.folder)
    config = yaml.safe_load((EXAMPLES / f"q{number}.yaml").read_text())
    project.config |= config | {"workers": workers}


def send(project, folder, share):
    for file in folder.glob("*/*"):
        lines = file.read_bytes().splitlines(keepends=True)
        count = len(lines) if file.parent.name == "side" else int(len(lines) * share)
        copy = project.folder / "events" / file.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(b"".join(lines[:count]))


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("number", ANSWERS)
def test_a_query_agrees_with_duckdb(project, events, number, workers):
    folder, database = events
    install(project, number, workers)
    send(project, folder, 0.5)
    project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="batch-committed:1")
    send(project, folder, 1)
    project.run("--drain")
    if number == 10:
        rows = [list(row.values()) for row in project.read("delta", "out/q10")]
    else:
        rows = with_times(project.collected(f"out/q{number}"))
    if number in KEY_WIDTHS:
        rows = {tuple(row[: KEY_WIDTHS[number]]): row for row in rows}.values()
    expected = database.execute(ANSWERS[number]).fetchall()
    assert expected
    assert_same_rows(rows, expected)


@pytest.mark.parametrize("workers", [1, 2])
def test_windows_of_the_wall_clock_count_each_bid_once(project, events, workers):
    folder, database = events
    install(project, 12, workers)
    project.config["operators"]["counts"]["params"]["size"] = "100ms"
    project.config["sinks"]["out"]["file"]["roll_interval"] = "50ms"
    send(project, folder, 0.5)
    project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="batch-committed:1")
    send(project, folder, 1)
    expected = Counter(
        bidder for (bidder,) in database.execute("select bidder from bid").fetchall()
    )

    def counted():
        return Counter(
            row["bidder"] for row in project.collected("out/q12") for _ in range(row["count"])
        )

    project.start().until(lambda: counted().total() >= expected.total(), "all windows")
    assert counted() == expected
