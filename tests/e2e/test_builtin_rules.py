"""What the ready handlers do with wrong settings, odd values, late rows and the wall clock."""

import pytest
import yaml

from tests.support.harness import builtin, tailrace


def select(columns):
    return builtin("select", key=None, columns=columns)


def passes(project, *steps):
    project.check()
    (project.folder / "cases.yaml").write_text(yaml.safe_dump({"cases": {"it": list(steps)}}))
    assert tailrace("test", "cases.yaml", cwd=project.folder).stdout.endswith("1 passed\n")


def send(*rows):
    return {"send": {"rows": list(rows)}}


def expect(*rows):
    return {"expect_in_order": {"out": list(rows)}}


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        (select("amount + 1"), "params.columns: column 1 is computed, so it needs AS and a name"),
        (
            select("amuont"),
            "no column 'amuont'. Put a text in single quotes, or choose from: key, amount",
        ),
        (select("key + 1 AS x"), "+ needs a number, not string"),
        (select("key = 1 AS x"), "string and int64 do not go together"),
        (select("cbrt(amount) AS x"), "no function 'cbrt'. Choose from: abs"),
        (select("count(DISTINCT key) AS x"), "belongs to aggregates"),
        (select("rank(key) OVER () AS x"), "there is no OVER"),
        (select("(SELECT 1) AS x"), "no subqueries"),
        (select("INTERVAL 1 DAY AS x"), "only be added to a time"),
        (select("regexp_matches(key, '(') AS x"), "the regular expression is wrong"),
        (select("DATE '2024-01-01' AT TIME ZONE 'Mars' AS x"), "no time zone 'Mars'"),
        (select("key.size"), "string has no fields"),
        (select("* EXCEPT (size)"), "no column 'size' to leave out"),
        (
            builtin("join", {"rows": {}, "b": {"from": "rows"}}, columns="amount"),
            "rows.amount or b.",
        ),
        (
            builtin("join", {"rows": {}, "b": {"from": "rows"}}, columns="b.*", before="1s"),
            "`within`",
        ),
        (builtin("top", n=0, order_by="amount"), "params.n: give a number from 1"),
        (builtin("aggregate", aggregate="sum(amount) / 2 AS x"), "add a `select`"),
        (
            builtin("window", time="processing", gap="1m", every="1s"),
            "sessions have no",
        ),
        (builtin("aggregate", aggregate="round(avg(amount), 2) AS x"), "add a `select`"),
        (builtin("aggregate", aggregate="approx_percentile(amount, 95)"), "from 0 to 1"),
        (builtin("top", n=1, order_by="1"), "Name a column"),
        (builtin("top", n=1, order_by="amount", ties="keep"), "needs `size`"),
        (select("now() AS x"), "there is no now()"),
        (select("round(amount, amount) AS x"), "as a plain number"),
        (select("lower() AS x"), "a value should come at character 7"),
        (select("lower(key, key) AS x"), "lower cannot take 2 arguments"),
        (select("'open AS x"), "the quote at character 1 is not closed"),
        (select("NULL AS x"), "'x' has no type"),
        (select("*, key"), "two columns are named 'key'"),
        (select("CAST(amount AS date) AS x"), "no CAST from int64 to date"),
        (select("CAST(1 AS decimal(2,3)) AS x"), "write decimal(P,S)"),
        (select("DATE '2024-02-30' AS x"), "'2024-02-30' is no date"),
        (select("9223372036854775808 AS x"), "is no int64"),
        (select("(" * 1000 + "1" + ")" * 1000), "nests more than 64"),
        (select("1" + "+1" * 5000), "Split it up"),
        (builtin("filter", where="amount"), "params.where: it needs true or false, not int64"),
        (
            builtin("filter", where="amount > 1 2"),
            "its end should come at character 12, before '2'",
        ),
        (builtin("filter", where=["a", "b"]), "params.where: this needs a single value"),
        (builtin("dedupe", key=None), "Give the operator a `key`"),
        (builtin("dedupe", within="0s"), "params.within: give more than 0"),
        (builtin("dedup"), "Choose from: dedupe, window"),
        (builtin("window", size="1m"), "Give the operator `time: processing`"),
        (builtin("window", time="processing"), "give it `size`"),
        (builtin("window", time="processing", size="1m", gap="1m"), "or else `gap`"),
        (builtin("window", time="processing", size="1m", slide="2m"), "at most `size`"),
        (builtin("window", time="processing", size="1m", aggregate="sum(key)"), "needs a number"),
        (builtin("window", time="processing", size="1m", aggregate="amount"), "count, sum, min"),
        (builtin("timeout", time="processing"), "'after' is missing"),
        (builtin("enrich", lookup="rows"), "it needs two named inputs"),
        (
            builtin("enrich", {"rows": {}, "b": {"from": "rows"}}, lookup="b"),
            "amount AS other_amount",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_wrong_settings(project, op, expected):
    project.through(op)
    assert expected in project.check(code=2).error


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("amount / 0", None),
        ("amount % 0", None),
        ("(-9223372036854775807 - 1) % -1", 0),
        ("CAST(2.5e0 AS int32) * 10 + CAST(-2.5 AS int64)", 27),
        ("CAST(' 1.005 ' AS decimal(5,2))", 1.01),
        ("CAST('NaN' AS double) > 1e308", True),
        ("round(1.005e0, 2) || round(-1e300, 2)", "1.01-1e+300"),
        ("length('é😀') || substr('é😀x', 2, 1) || substr('abc', 0, 2)", "2😀a"),
        ("'é😀' LIKE '__' AND 'aab' LIKE '%ab' AND NOT 'ab' LIKE 'a'", True),
        ("CAST('2024-01-01T01:00:00+02:00' AS timestamp)", "2023-12-31T23:00:00Z"),
        ("CAST(TIMESTAMP '1969-12-31 23:59:59.5' AS date)", "1969-12-31"),
        ("NULL AND FALSE -- a comment\n", False),
    ],
)
def test_values_at_the_edges(project, expression, expected):
    project.through(select(f"{expression} AS x"))
    project.add_file([{"amount": 1}])
    assert project.run().rows == [{"x": expected}]


def test_a_value_that_does_not_fit_fails_its_row_alone(project):
    project.through(select("amount * 2 AS x, CAST(key AS int32) AS y"))
    project.collect("op.failed")
    project.add_file([{"amount": 2**62}, {"key": "one"}, {"key": "1", "amount": 1}])
    assert project.run().rows == [{"x": 2, "y": 1}]
    assert [(row["key"], row["reason"]) for row in project.collected("op.failed")] == [
        (None, f"{2**62} * 2 does not fit int64"),
        (None, "'one' is no int32"),
    ]


def test_a_list_that_yaml_cut_at_a_comma_is_whole_again(project):
    project.through(select(yaml.safe_load("[coalesce(amount, 0) AS x, key]")))
    passes(project, send({"key": "a"}), expect({"x": 0, "key": "a"}))


@pytest.mark.parametrize("workers", [1, 3])
def test_without_a_key_rows_keep_their_order_and_the_operator_may_go(project, workers):
    project.config["workers"] = workers
    project.through(builtin("filter", key=None, where="amount % 2 = 0"))
    project.add_file({"amount": amount} for amount in range(20_000))
    assert [row["amount"] for row in project.run().rows] == list(range(0, 20_000, 2))
    assert "has no key" in project.tool("state", "--operator", "op", "--timers", code=2).error
    del project.config["operators"]
    project.config["sinks"]["out"]["input"] = "rows"
    assert project.run().rows == []


def test_a_late_row_passes_a_filter_but_not_the_window_behind_it(project):
    project.with_event_time()
    project.through(builtin("window", "all", time="event", size="10s"))
    project.config["operators"]["all"] = builtin("filter", key=None, where="TRUE")
    project.collect("all")
    project.add_file({"key": "a", "time": time} for time in (5, 12, 3))
    outcome = project.run("--drain")
    assert [row["count"] for row in outcome.rows] == [1, 1]
    assert len(project.collected("all")) == 3
    assert "1 late rows were left out" in outcome.log


def test_a_deletion_passes_select_and_filter_to_reach_enrich(project):
    schema = {"key": "string", "name": "string"}
    project.config["sources"]["names"] = {"file": {"path": "in"}, "schema": schema}
    project.through(builtin("enrich", {"rows": {}, "upper": {}}, lookup="upper", ttl="1h"))
    project.config["operators"] |= {
        "named": builtin("filter", "names", None, where="name IS NOT NULL"),
        "upper": builtin("select", "named", None, columns="key, upper(name) AS name"),
    }
    passes(
        project,
        {"send": {"names": [{"key": "a", "name": "x"}, {"key": "b", "name": "y"}]}},
        {"delete": {"names": [{"key": "a"}]}},
        send({"key": "a"}, {"key": "b"}),
        {"advance": "1h"},
        send({"key": "b"}),
        expect({"name": None}, {"name": "Y"}, {"name": None}),
    )


def test_timeout_on_the_wall_clock(project):
    project.through(builtin("timeout", time="processing", after="1m", forget_after="1d"))
    passes(
        project,
        {"clock": "2024-01-01T00:00:00Z"},
        send({"key": "a"}),
        {"advance": "59s"},
        send({"key": "a"}),
        {"advance": "59s"},
        expect(),
        {"advance": "1h"},
        expect({"status": "silent", "at": "2024-01-01T00:01:59Z"}),
        send({"key": "a"}, {"key": "a"}),
        expect({"status": "back", "last_seen": "2024-01-01T00:00:59Z"}),
        {"advance": "1m"},
        {"advance": "1d"},
        send({"key": "a"}),
        expect({"status": "silent"}),
    )


def test_an_open_window_takes_a_new_aggregate_at_a_restart(project):
    project.through(
        builtin("window", time="processing", size="1h", aggregate="count(*), last(amount)")
    )
    project.check()
    (project.folder / "pipeline.yaml").rename(project.folder / "changed.yaml")
    project.config["operators"]["op"]["params"]["aggregate"] = "count(*)"
    passes(
        project,
        {"clock": "1969-12-31T22:30:00Z"},
        send({"key": "a", "amount": 1}),
        {"restart": "changed.yaml"},
        send({"key": "a", "amount": 2}, {"key": "a", "amount": 3}, {"key": "a"}),
        {"advance": "30m"},
        expect({"window_start": "1969-12-31T22:00:00Z", "count": 4, "last_amount": 3}),
    )
