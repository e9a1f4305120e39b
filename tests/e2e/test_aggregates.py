"""The aggregates of `window` and `aggregate`, on rows out of order, against DuckDB."""

import math
import random
import statistics

import pytest

from tests.support.harness import ROOT, builtin, table
from tests.support.questions import data_from


@pytest.fixture(params=[1, 2], ids=["one worker", "two workers"])
def data(request, project):
    project.config["workers"] = request.param
    return data_from("generated", project)


def stored(project, variable):
    return project.tool("state", "--operator", "op", "--variable", variable).rows


RUNNING = """count(*) AS rows, count(DISTINCT label) AS labels, sum(DISTINCT n) AS total,
    count(DISTINCT exact) FILTER (WHERE x > 0) AS prices, min_by(n * 2, n) AS least,
    stddev(n) AS spread, var_pop(exact) AS variance, max(label) AS last"""


@pytest.mark.parametrize("mode", ["real-time", "micro-batch"])
@pytest.mark.parametrize("key", ["site", None])
def test_running_aggregates(data, key, mode):
    data.project.config["mode"] = mode
    data.assert_last_changes_agree(
        builtin("aggregate", key=key, aggregate=RUNNING),
        1 if key else 0,
        f"select {'site,' if key else ''} {RUNNING} from data group by all",
    )


@pytest.mark.parametrize("params", [{}, {"time": "event", "every": "10d"}])
def test_a_running_aggregate_is_emitted_only_when_it_changes_or_is_due(data, params):
    op = builtin("aggregate", key="site", aggregate="max(n)", **params)
    rows = data.assert_last_changes_agree(op, 1, "select site, max(n) from data group by all")
    ((count,),) = data.database.sql("select count(*) from data").fetchall()
    assert len(rows) < count / 5


@pytest.mark.parametrize("key", ["site", None])
@pytest.mark.parametrize("slide", [12, 4])
def test_distinct_in_windows(data, key, slide):
    op = builtin("window", key=key, time="event", size="12h", slide=f"{slide}h", aggregate=RUNNING)
    data.assert_agrees(
        op,
        f"""select {"site," if key else ""} start, start + interval 12 hour, {RUNNING}
            from (select *, time_bucket(interval {slide} hour, ts) - to_hours(back) as start
                  from data, range(0, 12, {slide}) as steps(back)) group by all""",
    )
    assert stored(data.project, "distinct_label") == []


# Each has the params of `window`, and DuckDB's rows with their `start` and `ends`.
WINDOWS = {
    "tumbling": (
        {"size": "6h"},
        """select *, time_bucket(interval 6 hour, ts) as start, start + interval 6 hour as ends
           from data""",
    ),
    "sliding": (
        {"size": "10h", "slide": "4h"},
        """select *, time_bucket(interval 4 hour, ts) - to_hours(back) as start,
               start + interval 10 hour as ends
           from data, range(0, 12, 4) as steps(back) where ts < ends""",
    ),
    "sessions": (
        {"gap": "90m"},
        """select *, min(ts) over own as start, max(ts) over own + interval 90 minute as ends
           from (select *, count(*) filter (pause >= interval 90 minute)
                     over (partition by site order by ts) as session
                 from (select *, ts - lag(ts) over (partition by site order by ts) as pause
                       from data))
           window own as (partition by site, session)""",
    ),
}
NUMBERS = ["n", "x", "exact", "n % 7", "x * n", "coalesce(n, 3)", "length(label)"]
VALUES = [*NUMBERS, "label", "ts", "n > 9", "label || site"]
CONDITIONS = ["n > 7", "x < 0", "label IS NULL", "exact <> 0 AND n < 100", "n > 9999"]


def random_aggregate(rng):
    """As Tailrace and as DuckDB write it."""
    number, value = rng.choice(NUMBERS), rng.choice(VALUES)
    condition = rng.choice(CONDITIONS) if rng.random() < 0.4 else "true"
    narrowed = f" FILTER (WHERE {condition})" * (condition != "true")
    distinct = rng.choice(["", "", "DISTINCT "])
    present = f"filter ({condition} and ({value}) is not null"
    shared = [
        "count(*)",
        *(f"{name}({distinct}{value})" for name in ("count", "count", "min", "max")),
        *(f"{name}({distinct}{number})" for name in ("sum", "avg", "var_pop", "stddev")),
    ]
    ours, theirs = rng.choice(
        [
            *((call, call + narrowed) for call in shared),
            (f"approx_count_distinct({value})", f"count(distinct {value}){narrowed}"),
            (
                f"max_by({value}, {number})",
                f"""first({value} order by {number} desc, {value})
                    {present} and {number} is not null)""",
            ),
        ]
    )
    return ours + narrowed, theirs


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", [*WINDOWS, "running"])
def test_random_aggregates(project, kind, seed):
    project.config["workers"] = 1 + seed % 2
    data, rng = data_from("generated", project), random.Random(f"{kind} {seed}")
    ours, theirs = zip(*(random_aggregate(rng) for _ in range(2 + 5 * seed)), strict=True)
    listed = [f"{call} AS a{number}" for number, call in enumerate(ours)]
    if kind == "running":
        op = builtin("aggregate", key="site", aggregate=listed)
        data.assert_last_changes_agree(
            op, 1, f"select site, {', '.join(theirs)} from data group by 1"
        )
    else:
        params, rows = WINDOWS[kind]
        data.assert_agrees(
            builtin("window", key="site", time="event", aggregate=listed, **params),
            f"select site, start, ends, {', '.join(theirs)} from ({rows}) group by 1, 2, 3",
        )


@pytest.mark.parametrize("kind", WINDOWS)
def test_array_agg_goes_by_event_time(data, kind):
    params, rows = WINDOWS[kind]
    aggregate = (
        "array_agg(unix_micros(ts)) AS every, array_agg(hour(ts), 3) FILTER (WHERE n > 7) AS last"
    )
    data.assert_agrees(
        builtin("window", key="site", time="event", aggregate=aggregate, **params),
        f"""select site, start, ends, list(epoch_us(ts) order by ts),
                (list(hour(ts) order by ts) filter (n > 7))[-3:]
            from ({rows}) group by 1, 2, 3""",
    )


def last_results(project, aggregate, rows):
    """By key. The rows come in two runs."""
    project.with_event_time()
    project.source["schema"]["amount"] = "double"
    project.through(builtin("aggregate", time="event", every="1h", aggregate=aggregate))
    for half in (rows[::2], rows[1::2]):
        project.add_file(row | {"time": 0} for row in half)
        project.run()
    return {row["key"]: row for row in project.run("--drain").rows}


def test_approx_count_distinct_has_its_stated_error(project):
    counts = {f"k{number}": round(30 * 1.17**number) for number in range(48)}
    rows = [
        {"key": key, "amount": 1e6 * number + value}
        for number, (key, count) in enumerate(counts.items())
        for value in [*range(count), *range(10)]
    ]
    found = last_results(project, "approx_count_distinct(amount) AS n", rows)
    errors = {count: found[key]["n"] / count - 1 for key, count in counts.items()}
    assert {error for count, error in errors.items() if count < 500} == {0}
    large = [error for count, error in errors.items() if count >= 1024]
    assert 0 < math.sqrt(statistics.fmean(error**2 for error in large)) < 0.02


def test_approx_percentile_is_within_one_percent(project):
    rng, shares = random.Random(5), [0, 0.07, 0.5, 0.95, 0.999, 1]
    samples = {
        "skewed": [rng.lognormvariate(3, 4) for _ in range(20_000)],
        "signed": [rng.randrange(-50, 50) for _ in range(100)],
        "extreme": [5e-300, -1.7e308, 1.7e308, 0],
        "one": [42],
    }
    rows = [{"key": key, "amount": value} for key, values in samples.items() for value in values]
    listed = [f"approx_percentile(amount, {share}) AS p{i}" for i, share in enumerate(shares)]
    for key, row in last_results(project, listed, rows).items():
        values = sorted(samples.pop(key))
        places = (max(math.ceil(round(share * len(values), 6)), 1) for share in shares)
        exact = [values[place - 1] for place in places]
        assert list(row.values())[1:] == pytest.approx(exact, rel=0.010001, abs=0)
    assert not samples


@pytest.mark.parametrize("params", [{}, {"every": "1h"}])
def test_a_key_expires_after_its_last_row(project, params):
    project.with_event_time()
    project.through(
        builtin("aggregate", time="event", aggregate="count(DISTINCT time)", ttl="10s", **params)
    )
    project.add_file({"key": "a", "time": time} for time in (0, 9, 18, 28, 29))
    counts = [row["count_distinct_time"] for row in project.run("--drain").rows]
    assert counts == ([3, 2] if params else [1, 2, 3, 1, 2])
    assert stored(project, "partial") == stored(project, "distinct_time") == []


def test_every_emits_a_backlog_once(project):
    project.with_event_time()
    project.source["event_time"]["delay"] = "1d"
    project.through(builtin("aggregate", time="event", every="1m"))
    project.add_file({"key": "a", "time": time} for time in (1, 30, 200, 400, 8000))
    assert project.run("--drain").rows == [{"key": "a", "count": 5}]


@pytest.mark.parametrize("slide", [60, 20])
def test_early_results_are_replaced_by_the_final_ones(project, slide):
    project.with_event_time()
    project.source["event_time"]["delay"] = "1h"
    op = builtin("window", time="event", size="1m", slide=f"{slide}s", every="20ms")
    project.through(op, table=table(primary_key=["key", "window_start"]))
    project.collect("op")
    times = []

    def expected():
        starts = {
            start for time in times for start in range(-60, 300, slide) if 0 <= time - start < 60
        }
        return [sum(0 <= time - start < 60 for time in times) for start in sorted(starts)]

    def latest():
        by_start = {row["window_start"]: row for row in project.collected("op")}
        return [row for _, row in sorted(by_start.items())]

    project.config["sinks"]["op"]["file"]["roll_interval"] = "20ms"
    daemon = project.start()
    for more in ([5, 70, 25], [26, 200]):
        times += more
        project.add_file({"key": "a", "time": time} for time in more)
        daemon.until(lambda: [row["count"] for row in latest()] == expected(), "early results")
    assert not any(row["is_final"] for row in latest())
    daemon.kill()
    project.run("--drain")
    rows = sorted(project.read("delta"), key=lambda row: row["window_start"])
    assert [(row["count"], row["is_final"]) for row in rows] == [(n, True) for n in expected()]


WEIGHTED_MEAN = {
    "C++": {"library": "libexamples.so", "name": "weighted_mean"},
    "Python": {"python": str(ROOT / "examples/python/weighted_mean.py"), "name": "WeightedMean"},
}


@pytest.mark.parametrize("language", WEIGHTED_MEAN)
@pytest.mark.parametrize("kind", WINDOWS)
def test_a_users_aggregate(data, kind, language):
    params, rows = WINDOWS[kind]
    aggregate = "weighted(x, n), weighted(exact, 1) FILTER (WHERE n > 7) AS plain"
    data.assert_agrees(
        builtin("window", key="site", time="event", aggregate=aggregate, **params)
        | {"functions": {"Weighted": WEIGHTED_MEAN[language]}},
        f"""select site, start, ends, sum(x * n) / nullif(sum(n) filter (x is not null), 0),
                avg(exact) filter (n > 7)
            from ({rows}) group by 1, 2, 3""",
    )


def test_an_aggregate_goes_on_in_the_other_language(project):
    op = builtin("aggregate", aggregate="mine(amount, amount) AS mean")
    for amount, mean, code in zip((1, 3), (1, 2.5), WEIGHTED_MEAN.values(), strict=True):
        project.through(op | {"functions": {"mine": code}})
        project.add_file([{"key": "a", "amount": amount}])
        assert project.run().rows == [{"key": "a", "mean": mean}]


PICKY = """
import tailrace

class Untyped(tailrace.Aggregate):
    start = merge = finish = None

class Unfinished(tailrace.Aggregate[int, int, int]):
    start = merge = None

class Picky(tailrace.Aggregate[int, int, int]):
    def start(self, value): return value
    def merge(self, earlier, later): return earlier // later
    def finish(self, partial): return partial
"""


def test_a_failing_aggregate_fails_its_row_alone(project):
    (project.folder / "mine.py").write_text(PICKY)
    op = builtin("aggregate", aggregate="count(*), mine(amount)")
    project.through(op | {"functions": {"mine": {"python": "mine.py", "name": "Picky"}}})
    project.collect("op.failed")
    project.add_file({"key": "a", "amount": amount} for amount in (8, 0, 2))
    assert [(row["count"], row["mine_amount"]) for row in project.run().rows] == [(1, 8), (2, 4)]
    (failed,) = project.collected("op.failed")
    assert "the aggregate mine failed: ZeroDivisionError" in failed["reason"]


@pytest.mark.parametrize(
    ("code", "call", "message"),
    [
        ({"python": "mine.py", "name": "Untyped"}, "mine(amount)", "[VALUE, PARTIAL, RESULT]"),
        ({"python": "mine.py", "name": "Unfinished"}, "mine(amount)", "finish"),
        ({"python": "mine.py", "name": "Picky"}, "mine(key)", "mine takes int64, not string"),
        ({"python": "mine.py", "name": "Picky"}, "mine(amount * 0.5) AS a", "Add a CAST"),
        (WEIGHTED_MEAN["C++"], "mine(amount)", "mine cannot take 1 arguments"),
        ({"library": "libexamples.so", "name": "totals"}, "mine(amount)", "is a handler"),
    ],
)
def test_an_aggregate_that_does_not_fit_is_refused(project, code, call, message):
    (project.folder / "mine.py").write_text(PICKY)
    project.through(builtin("aggregate", aggregate=call) | {"functions": {"mine": code}})
    assert message in project.check(code=2).error


@pytest.mark.parametrize("language", WEIGHTED_MEAN)
def test_an_aggregate_is_no_handler(project, language):
    project.through({"input": "rows", "key": "key", "handler": WEIGHTED_MEAN[language]})
    assert "is an aggregate" in project.check(code=2).error
