"""The ready handlers on generated and public data, across a restart, against DuckDB's answers."""

import json

import pytest

from tests.support.harness import builtin
from tests.support.questions import SCHEMA, SOURCES, data_from

AGGREGATES = [
    "count(*)",
    "count(n)",
    "sum(n)",
    "sum(exact) AS total",
    "min(x)",
    "max(label)",
    "mean(x * 2) AS doubled",
    "first(n)",
    "last(x)",
    "count(*) FILTER (WHERE n > 50) AS many",
    "max_by(site || n, n) AS most",
]
# Of rows with the same time, `first` takes the first to arrive, and `last` the last.
IN_SQL = """count(*), count(n), sum(n), sum(exact), min(x), max(label), avg(x * 2),
            arg_min(n, (ts, arrival)), arg_max(x, (ts, arrival)),
            count(*) filter (n > 50), arg_max(site || n, n)"""


@pytest.fixture(params=SOURCES)
def data(request, project):
    return data_from(request.param, project)


def window(**params):
    return builtin("window", key="site", time="event", aggregate=AGGREGATES, **params)


@pytest.mark.parametrize("mode", ["real-time", "micro-batch"])
def test_tumbling_windows(data, mode):
    data.project.config["mode"] = mode
    data.assert_agrees(
        window(size="1d", offset="5h"),
        f"""select site, time_bucket(interval 1 day, ts, interval 5 hour) as start,
                start + interval 1 day, {IN_SQL} from data group by all""",
    )


def test_sliding_windows(data):
    data.assert_agrees(
        window(size="10h", slide="4h"),
        f"""select site, start, start + interval 10 hour, {IN_SQL}
            from (select *, time_bucket(interval 4 hour, ts) - to_hours(back) as start
                  from data, range(0, 12, 4) as steps(back))
            where ts < start + interval 10 hour group by all""",
    )


SPELLS = """(select *, sum(starts::int) over (partition by site order by ts) as spell
             from (select *, coalesce(ts - lag(ts) over (partition by site order by ts)
                                      >= interval 2 hour, true) as starts from data))"""


def test_session_windows(data):
    data.assert_agrees(
        window(gap="2h"),
        f"""select site, min(ts), max(ts) + interval 2 hour, {IN_SQL}
            from {SPELLS} group by site, spell""",
    )


def test_timeout(data):
    data.assert_agrees(
        builtin("timeout", key="site", time="event", after="2h"),
        """with pauses as (select site, ts, lead(ts) over (partition by site order by ts) as back
                           from data qualify coalesce(back - ts >= interval 2 hour, true))
           select site, 'silent', ts + interval 2 hour, ts from pauses
           union all select site, 'back', back, ts from pauses where back is not null""",
    )


def test_dedupe(data):
    data.assert_agrees(
        builtin("dedupe", key=["site", "x"]) | {"null_keys": "keep"},
        """select * exclude arrival from data
           qualify row_number() over (partition by site, x order by arrival) = 1""",
    )


def test_dedupe_within_event_time(data):
    data.assert_agrees(
        builtin("dedupe", key="site", time="event", within="20h"),
        """with recursive passed(site, ts, arrival) as (
               select site, arg_min(ts, arrival), min(arrival) from data group by site
               union all
               select site, arg_min(data.ts, data.arrival), min(data.arrival)
               from passed join data using (site)
               where data.ts >= passed.ts + interval 20 hour group by site)
           select * exclude arrival from data where arrival in (select arrival from passed)""",
    )


@pytest.mark.parametrize(("unmatched", "join"), [("keep", "left join"), ("drop", "join")])
def test_enrich(data, unmatched, join):
    known = "arrival % 7 = 0 and site != (select min(site) from data)"
    data.write("lookup.jsonl", known)
    data.project.config["sources"]["lookup"] = {"file": {"path": "lookup.jsonl"}, "schema": SCHEMA}
    inputs = {"rows": {}, "lookup": {"load_first": True}}
    columns = "ts AS seen, n + 1 AS more"
    data.assert_agrees(
        builtin("enrich", inputs, "site", lookup="lookup", columns=columns, unmatched=unmatched),
        f"""select data.* exclude arrival, seen, more from data {join}
            (select site, ts as seen, n + 1 as more from data where {known}
             qualify arrival = max(arrival) over (partition by site)) using (site)""",
    )


@pytest.mark.parametrize(
    "where",
    [
        "x > 2.5 AND (n IS NULL OR n NOT BETWEEN 10 AND 200)",
        "NOT (n IN (7, 10, 20, 270) OR exact >= 0.2) OR label LIKE '%r_'",
        "coalesce(n NOT IN (0, NULL), ts < '2018-02-02') AND label NOT LIKE '%m % of%, CA'",
    ],
)
def test_filter(data, where):
    data.assert_agrees(
        builtin("filter", key=None, where=where),
        f"select * exclude arrival from data where {where}",
    )


def test_select(data):
    columns = [
        "SITE || '/' || n || '/' || exact AS joined",
        "-n * 2 + n % 7 - 1 AS whole",
        "n / 8 + x * 1e-1 AS fraction",
        "exact * 1.5 - n + exact % 0.03 AS money",
        "round(x + 0.001, 1) + round(exact, 1) AS rounded",
        "floor(x) + ceil(-exact) + floor(exact * 3) AS cut",
        "abs(2 - x) + abs(10 - n) AS distance",
        "upper(substr(label, 2, 4)) || lower(substr(site, -2)) || trim('  it''s ') AS text",
        "length(label) AS letters",
        "CASE WHEN n > 100 THEN 'many' WHEN n <> 0 THEN 'few' END AS amount",
        "coalesce(nullif(n, 0), x, -1) AS fallback",
        "CAST(exact * 10 AS INTEGER) + CAST(CAST(n AS VARCHAR) AS DOUBLE) AS converted",
        "CAST(ts AS DATE) AS day",
        "CAST(ts AS VARCHAR) AS spelt",
        "date_trunc('hour', ts) AS hour",
        "date_trunc('month', ts) = DATE '2018-02-01' AS in_february",
        "ts <= TIMESTAMP '2013-03-01 12:00:00' AS early",
        '"label"',
    ]
    data.assert_agrees(
        builtin("select", key=None, columns=columns, where="x != 0"),
        f"select {', '.join(columns)} from data where x != 0",
    )


def test_event_time_passes_through_operators_without_a_key(data):
    data.project.config["operators"] = {
        "some": builtin("filter", key=None, where="n > 9"),
        "few": builtin("select", "some", key=None, columns="site, x"),
    }
    data.assert_agrees(
        builtin("window", "few", "site", "event", size="1d", aggregate="max(x)"),
        """select site, date_trunc('day', ts)::timestamp as start, start + interval 1 day, max(x)
           from data where n > 9 group by all""",
    )
    assert json.loads(data.project.tool("checkpoint").stdout)["operators"]["few"]
