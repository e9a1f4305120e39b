"""Puts one question to an operator and to DuckDB, on the same rows."""

from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.generated import measurements
from tests.support.paths import PUBLIC_DATA

# The public data gets the columns of the generated rows, so that each question is asked of all.
PUBLIC_QUERIES = {
    "weather": """select origin as site, time_hour::timestamp as ts, temp as x, wind_dir as n,
                      precip::decimal(5, 2) as exact, strftime(time_hour::timestamp, '%B') as label
                  from read_csv('{}/weather.csv', nullstr = 'NA', sample_size = -1)""",
    "earthquakes": """select p.net as site, make_timestamp(p.time * 1000) as ts, p.mag as x,
                          p.nst as n, p.rms::decimal(5, 2) as exact, p.place as label
                      from (select unnest(features).properties as p from '{}/earthquakes.json')""",
}
SCHEMA = {
    "site": "string",
    "ts": "timestamp",
    "x": "double",
    "n": "int32",
    "exact": "decimal(5,2)",
    "label": "string",
}


def in_order(rows):
    def plain(value):
        if isinstance(value, datetime):
            text = value.replace(tzinfo=None).isoformat()
            return (text.rstrip("0") if "." in text else text) + "Z"
        if isinstance(value, date):
            return value.isoformat()
        if isinstance(value, float | Decimal) or type(value) is int:
            return float(f"{value:.11g}") + 0.0
        return value

    rows = (row.values() if isinstance(row, dict) else row for row in rows)
    return sorted(([plain(value) for value in row] for row in rows), key=repr)


def assert_same_rows(found, expected):
    found, expected = in_order(found), in_order(expected)
    for ours, theirs in zip(found, expected, strict=False):
        if ours != theirs:
            # A sum of doubles may round the other way.
            assert ours == [pytest.approx(v, rel=1e-9) if type(v) is float else v for v in theirs]
    assert len(found) == len(expected)


def with_times(rows):
    """Fractions of a second are spelt one way."""

    def parsed(value):
        is_time = isinstance(value, str) and value[10:11] == "T" and value.endswith("Z")
        return datetime.fromisoformat(value).astimezone(UTC) if is_time else value

    return [[parsed(value) for value in row.values()] for row in rows]


class Data:
    """The table `data` has the rows as they arrive: by time, give or take an hour."""

    def __init__(self, project, query):
        self.project, self.database = project, duckdb.connect()
        self.database.sql("set timezone = 'UTC'; set threads = 1")
        # DuckDB has a capital of its own for that letter.
        self.database.sql("create macro upper(text) as ucase(replace(text, 'ß', 'ss'))")
        self.database.sql(
            f"""create table data as
                select *, row_number() over (
                    order by ts + to_minutes((hash(site, ts, n) % 120)::int), site) as arrival
                from ({query}) order by arrival"""
        )
        project.source |= {"schema": SCHEMA, "event_time": {"column": "ts", "delay": "2h"}}

    def write(self, path, where):
        query = f"select * exclude arrival from data where {where} order by arrival"
        self.database.sql(f"copy ({query}) to '{self.project.folder / path}' (format json)")

    def run(self, op):
        """Half of the rows in each of two runs, with the local state lost between them."""
        self.project.config.setdefault("operators", {})["op"] = op
        self.project.config["sinks"]["out"]["input"] = "op"
        half = "(select max(arrival) // 2 from data)"
        self.write("in/1.jsonl", f"arrival <= {half}")
        first = self.project.run().rows
        self.project.delete("state")
        self.write("in/2.jsonl", f"arrival > {half}")
        return first + self.project.run("--drain").rows

    def assert_agrees(self, op, question, least=20):
        expected = self.database.sql(question).fetchall()
        assert len(expected) >= least
        assert_same_rows(with_times(self.run(op)), expected)

    def assert_last_changes_agree(self, op, key_width, question):
        rows = with_times(self.run(op))
        last = {tuple(row[:key_width]): row for row in rows}
        assert_same_rows(last.values(), self.database.sql(question).fetchall())
        return rows


SOURCES = ["generated", *(PUBLIC_QUERIES if PUBLIC_DATA else [])]


def data_from(source, project):
    if source in PUBLIC_QUERIES:
        return Data(project, PUBLIC_QUERIES[source].format(PUBLIC_DATA))
    path = project.folder / "generated.parquet"
    pq.write_table(pa.Table.from_pylist(measurements()), path)
    return Data(project, f"select * replace (exact::decimal(5, 2) as exact) from '{path}'")
