"""Expressions against DuckDB's: random ones, and those that DuckDB spells in another way."""

import random

import pytest

from tests.support.harness import builtin
from tests.support.questions import data_from

# By type: the leaves, and the forms whose braces name their operands' types.
LEAVES = {
    "int": ["CAST(n AS BIGINT)", "3", "(-2)", "0", "CAST(NULL AS BIGINT)"],
    "exact": ["exact", "1.25", "(-0.5)"],
    "real": ["x", "2e0", "(-0.25e0)"],
    "text": ["label", "site", "'a'", "''", "' Éa😀 b '"],
    "time": ["ts", "TIMESTAMP '2024-01-31 23:59:59.5'", "TIMESTAMP '1969-12-28 01:02:03'"],
    "bool": ["TRUE", "(n > 20)", "(x IS NULL)"],
}
ANY = ["CASE WHEN {bool} THEN {T} ELSE {T} END", "coalesce({T}, {T})", "nullif({T}, {T})"]
ANY += ["greatest({T}, {T})", "least({T}, {T})", "CASE {int} WHEN 3 THEN {T} END"]
UNITS = ["second", "minute", "hour", "day", "month", "quarter", "year"]
PARTS = [*UNITS, "week", "isodow", "dayofyear"]
FORMS = {
    "int": [
        *("({int} + {int})", "({int} - {int})", "({int} % 7 * 5)", "abs({int})", "length({text})"),
        *("strpos({text}, {text})", "CAST({exact} AS BIGINT)", "extract({part} FROM {time})"),
        "date_diff('{long}', {time}, {time})",
    ],
    "exact": [
        "({exact} + {int})",
        "({exact} - {exact})",
        "round({exact}, 1)",
        "floor({exact})",
        "ceil({exact})",
    ],
    "real": [
        "({real} * {real})",
        "({real} + {int})",
        "({int} / 8)",
        "sqrt(abs({real}))",
        "floor({real})",
    ],
    "text": [
        *("({text} || {int})", "concat({text}, {int}, {text})", "upper({text})", "lower({text})"),
        *("trim({text})", "ltrim({text}, 'a ')", "rtrim({text}, {text})", "md5({text})"),
        *(
            "left({text}, {int} % 5)",
            "right({text}, {int} % 5)",
            "substr({text}, 2, abs({int} % 9))",
        ),
        *("replace({text}, {text}, {text})", "lpad({text}, 7, 'é-')", "rpad({text}, 3, '.')"),
        *("strftime({time}, '%Y/%m/%d %H:%M:%S.%f %j %a %b')", "sha256({text})", "{time}::VARCHAR"),
    ],
    "time": [
        *("date_trunc('{unit}', {time})::TIMESTAMP", "date_trunc('week', {time})::TIMESTAMP"),
        *("({time} + INTERVAL ({int} % 40) {unit})", "({time} - INTERVAL '13 {unit}s')"),
    ],
    "bool": [
        *("({bool} AND {bool})", "({bool} OR {bool})", "(NOT {bool})", "({int} < {exact})"),
        *("({text} >= {text})", "({time} <> {time})", "({int} IS DISTINCT FROM {int})"),
        *("({int} NOT IN ({int}, {int}))", "({real} BETWEEN {real} AND {int})"),
        *("({text} LIKE '%a_%')", "({text} ILIKE '%é%')", "regexp_matches({text}, '^[a-m].')"),
        *("contains({text}, {text})", "starts_with({text}, {text})", "ends_with({text}, {text})"),
    ],
}


def draw(rng, kind, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[kind])
    words = {"unit": UNITS, "long": UNITS[3:], "part": PARTS}

    class Operands(dict):
        def __missing__(self, name):
            if name in words:
                return rng.choice(words[name])
            return draw(rng, kind if name == "T" else name, depth - 1)

    return rng.choice(FORMS[kind] * 2 + ANY).format_map(Operands())


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions(project, seed):
    data, rng = data_from("generated", project), random.Random(seed)
    data.database.sql("delete from data where arrival > 100")
    columns = [f"{draw(rng, kind, 3)} AS c{i}" for i, kind in enumerate([*FORMS] * 8)]
    columns = ["ts", "site", *columns]
    data.assert_agrees(
        builtin("select", key=None, columns=columns), f"select {', '.join(columns)} from data"
    )


SCHEMA = {
    "o": "struct<a:int64,`b,:``>`:struct<c:decimal(3,1)>>",
    "items": "list<struct<sku:string>>",
    "marks": "list<int32>",
    "tags": "map<string,int64>",
    "at": "timestamp",
}
ROW = {
    "o": {"a": 1, "b,:`>": {"c": 2.5}},
    "items": [{"sku": "x"}, {"sku": "y"}],
    "marks": [5],
    "tags": {"k": 3},
    "at": "2024-03-31T01:30:00Z",
}


def test_forms_of_our_own(project):
    expected = {
        """o.A + o."b,:`>".c""": 3.5,
        "items[1].sku || items[-1].sku || cardinality(items) || tags['k']": "xy23",
        "coalesce(marks[0], marks[2], tags['none'], -1)": -1,
        "array_contains(marks, 5.0) AND NOT array_contains(split('a,b', ','), 'c')": True,
        "at AT TIME ZONE 'Europe/Berlin'": "2024-03-31T03:30:00Z",
        "date_trunc('day', at, 'Europe/Berlin')": "2024-03-30T23:00:00Z",
        "to_utc_timestamp('2024-10-27 02:30', 'Europe/Berlin')": "2024-10-27T00:30:00Z",
        "unix_millis(timestamp_seconds(-2) + INTERVAL 500 MICROSECOND)": -2000,
        "strptime('31.01.2024 07', '%d.%m.%Y %H')": "2024-01-31T07:00:00Z",
        "upper('straße')": "STRASSE",
        "split_part('a/b/c', '/', -1) || split_part('a/b', '/', 3)": "c",
        r"regexp_replace('a1b22', '(\d+)', '<\1>')": "a<1>b<22>",
        "regexp_replace(rpad('', 40, 'ab'), 'a', '')": "b" * 20,
        "coalesce(regexp_extract('a', 'b'), regexp_extract('k=v', '=(.*)', 1))": "v",
        """json_extract_string('{"a": [1, "\\u00e9"]}', '$.a[1]')""": "é",
        """json_extract('{"a": {"b": null} }', '$.a')""": '{"b": null}',
        "json_extract('no JSON', '$.a')": None,
        "try_cast('x' AS int32)": None,
        "div(-7, 2)": -3,
        "xxhash64('')": 0xEF46DB3751D8E999 - 2**64,
    }
    project.source["schema"] = SCHEMA
    columns = [f"{text} AS c{number}" for number, text in enumerate(expected)]
    project.through(builtin("select", key=None, columns=columns))
    project.add_file([ROW])
    (row,) = project.run().rows
    assert dict(zip(expected, row.values(), strict=True)) == expected


def test_stars_and_unnesting(project):
    project.source["schema"] = SCHEMA
    columns = 'o.* EXCEPT ("b,:`>"), unnest(items).sku, unnest(marks) * 2 AS mark'
    project.through(builtin("select", key=None, columns=columns))
    project.add_file([ROW, {"items": []}])
    assert project.run().rows == [
        {"a": 1, "sku": "x", "mark": 10},
        {"a": 1, "sku": "y", "mark": None},
    ]
