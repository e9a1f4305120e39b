"""`window` and `dedupe` against plain models, through restarts, changed params and late rows."""

import random
from collections import Counter, defaultdict
from datetime import datetime

import pytest

from tests.support.harness import builtin

AGGREGATES = ["count(*) AS n", "sum(amount) AS sum", "min(amount) AS least", "last(amount) AS last"]
DELAY = 30


def read_timed(project, **options):
    project.with_event_time(**options)
    project.source["schema"]["amount"] = "int64"


def windowed(project, size, slide, offset=0):
    lengths = {"size": f"{size}s", "slide": f"{slide}s", "offset": f"{offset}s"}
    project.through(builtin("window", time="event", aggregate=AGGREGATES, **lengths))


def windows_of(row, size, slide, offset=0):
    starts = range(row["time"] - size + 1, row["time"] + 1)
    return [(row["key"], start, start + size) for start in starts if (start - offset) % slide == 0]


def window_in(result):
    ends = (datetime.fromisoformat(result[name]) for name in ("window_start", "window_end"))
    return result["key"], *(round(end.timestamp()) for end in ends)


def draw_rows(rng, start, end):
    """Out of order, within the delay. One key is dense and one sparse. No two share a time."""
    times = sorted(range(start, end), key=lambda time: time + rng.uniform(0, DELAY))
    keys = rng.choices(["dense", "usual", "sparse"], [30, 6, 1], k=len(times))
    return [
        {"key": key, "time": time, "amount": rng.randrange(-99, 99)}
        for key, time in zip(keys, times, strict=True)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_each_row_stays_in_the_windows_that_it_came_for(project, seed):
    rng = random.Random(seed)
    read_timed(project, delay=f"{DELAY}s")
    shapes = [(60, 10), (60, 10, 3), (50, 15), (70, 20), (60, 60), (60, 20), (7, 1)]
    expected, found = defaultdict(list), []
    for start in range(-200, 520, 120):
        shape = rng.choice(shapes)
        windowed(project, *shape)
        rows = draw_rows(rng, start, start + 120)
        for row in rows:
            for window in windows_of(row, *shape):
                expected[window].append((row["time"], row["amount"]))
        project.add_file(rows)
        found += project.run().rows
        if start == 160:
            project.delete("state")
    found += project.run("--drain").rows

    assert len(found) == len(expected)
    assert {window_in(r): (r["n"], r["sum"], r["least"], r["last"]) for r in found} == {
        window: (len(rows), sum(a for _, a in rows), min(a for _, a in rows), max(rows)[1])
        for window, rows in expected.items()
    }
    for variable in ("open", "sliced_for"):
        assert project.tool("state", "--operator", "op", "--variable", variable).rows == []


def test_a_row_of_sliding_windows_is_stored_once(project):
    read_timed(project)
    windowed(project, 600, 30)
    project.add_file({"key": "a", "time": time, "amount": 1} for time in (1, 2, 31))
    project.run()
    assert len(project.tool("state", "--operator", "op", "--variable", "open").rows) == 2


def test_an_overflow_of_a_sliding_window_fails_its_row_alone(project):
    read_timed(project)
    windowed(project, 3, 1)
    project.collect("op.failed")
    amounts = {9: -5, 10: 2**63 - 1, 11: 1, 12: -2, 20: 7}
    rows = [{"key": "a", "time": time, "amount": amount} for time, amount in amounts.items()]
    project.add_file(rows)
    found = project.run("--drain").rows

    (failed,) = project.collected("op.failed")
    assert '"amount":1}' in failed["raw"]
    expected = Counter()
    for row in rows[:2] + rows[3:]:
        expected.update(dict.fromkeys(windows_of(row, 3, 1), row["amount"]))
    assert len(found) == len(expected)
    assert {window_in(result): result["sum"] for result in found} == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_row_fails_just_if_one_of_its_windows_overflows(project, seed):
    rng = random.Random(seed)
    read_timed(project, delay="1h")
    project.collect("op.failed")
    largest = 2**63 - 1
    sums, failures = {}, 0
    for slide in (4, 2, 1, 4, 2):
        windowed(project, 4, slide)
        amounts = rng.choices([-9, 5, 1, largest, -largest], [6, 6, 6, 2, 1], k=300)
        rows = [
            {"key": f"k{rng.randrange(100)}", "time": rng.randrange(6), "amount": amount}
            for amount in amounts
        ]
        for row in rows:
            added = {w: sums.get(w, 0) + row["amount"] for w in windows_of(row, 4, slide)}
            fits = all(-largest - 1 <= total <= largest for total in added.values())
            sums |= added if fits else {}
            failures += not fits
        project.add_file(rows)
        assert project.run().rows == []
    found = project.run("--drain").rows

    assert {window_in(result): result["sum"] for result in found} == sums
    failed = project.collected("op.failed")
    assert len(failed) == failures > 50
    assert all(call["raw"] for call in failed)


def test_a_row_in_its_grace_is_counted_once_in_each_of_its_windows(project):
    read_timed(project, late="batch")
    windowed(project, 30, 10)
    project.config["batch_interval"] = "1h"
    daemon = project.start().await_ready()
    sent = []
    for times in [(1, 12, 25), (14, 3, 26), (100,)]:
        rows = [{"key": "a", "time": time, "amount": 1} for time in times]
        project.add_file(rows)
        sent += rows
        daemon.await_metric("operator_rows_total", len(sent))
        daemon.api("commit", method="POST")
    found = daemon.stop().rows + project.run("--drain").rows

    counted = Counter()
    for result in found:
        counted[window_in(result)] += result["n"]
    assert counted == Counter(window for row in sent for window in windows_of(row, 30, 10))
    assert len(found) > len(counted)


@pytest.mark.parametrize("seed", range(2))
def test_dedupe_of_a_key_with_many_times_at_once(project, seed):
    rng = random.Random(seed)
    read_timed(project, delay="1000s")
    project.through(builtin("dedupe", time="event", within="5s"))
    expected, found = [], []
    for start in range(0, 3000, 600):
        times = rng.choices(range(start, start + 900), k=500)
        for time in times:
            if all(abs(time - passed) >= 5 for passed in expected):
                expected.append(time)
        project.add_file({"key": "hot", "time": time, "amount": time} for time in times)
        found += project.run().rows
        (passed,) = project.tool("state", "--operator", "op", "--variable", "passed").rows
        assert len(passed["value"]) == 16
    project.run("--drain")

    assert [row["amount"] for row in found] == expected
    for variable in ("passed", "more_passed"):
        assert project.tool("state", "--operator", "op", "--variable", variable).rows == []


def test_aggregates_skip_nulls_wherever_they_come_in_a_window(project):
    rng = random.Random(5)
    project.with_event_time()
    project.source["schema"] |= {"whole": "int32", "real": "double"}
    functions = {
        "count": len,
        "sum": sum,
        "min": min,
        "max": max,
        "mean": lambda values: sum(values) / len(values),
        "first": lambda values: values[0],
        "last": lambda values: values[-1],
    }
    arguments = {"whole": "whole", "real": "real", "twice": "whole * 2"}
    listed = [f"{f}({text}) AS {f}_{name}" for f in functions for name, text in arguments.items()]
    project.through(builtin("window", time="event", size="4s", aggregate=listed))
    rows = [
        {
            "key": "a",
            "time": time,
            "whole": rng.choice([None, rng.randrange(-99, 99)]),
            "real": rng.choice([None, rng.randrange(-99, 99) / 4]),
        }
        for time in range(400)
    ]
    project.add_file(rows)
    found = sorted(project.run("--drain").rows, key=window_in)

    assert len(found) == 100
    for result, start in zip(found, range(0, 400, 4), strict=True):
        given = {
            name: [row[name] for row in rows[start : start + 4] if row[name] is not None]
            for name in ("whole", "real")
        }
        given["twice"] = [2 * value for value in given["whole"]]
        for name, values in given.items():
            for f, function in functions.items():
                expected = function(values) if values or f == "count" else None
                assert result[f"{f}_{name}"] == expected, (f, name, start)
