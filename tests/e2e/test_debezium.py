"""Debezium's change events, as its converters write them. tests/cdc has the real connector."""

import base64
import json

import pytest

from tests.support.harness import builtin, table
from tests.support.registry import Registry
from tests.support.web_server import serving

UNAVAILABLE = "__debezium_unavailable_value"
COLUMNS = {
    "id": "int64",
    "total": "decimal(10,2)",
    "exact": "decimal(20,4)",
    "due": "date",
    "made": "timestamp",
    "seen": "timestamp",
    "op": {"type": "string", "from": "change"},
    "lsn": {"type": "int64", "from": "change", "path": "source.lsn"},
}
STORED = {
    "id": 1,
    "total": "+y4=",
    "exact": {"scale": 3, "value": "MDk="},
    "due": 19800,
    "made": 1710720000123456,
    "seen": "2024-03-18T01:00:00.5+01:00",
}
SHOWN = {
    "id": 1,
    "total": -12.34,
    "exact": 12.345,
    "due": "2024-03-18",
    "made": "2024-03-18T00:00:00.123456Z",
    "seen": "2024-03-18T00:00:00.500Z",
    "op": "c",
    "lsn": 7,
}


def event(op, after=None, before=None):
    return {"before": before, "after": after, "source": {"lsn": 7}, "op": op}


def with_schema(payload, *fields):
    rows = [{"type": "struct", "fields": fields, "field": name} for name in ("before", "after")]
    return {"schema": {"type": "struct", "fields": rows}, "payload": payload}


def decimal(scale):
    name = "org.apache.kafka.connect.data.Decimal"
    return {"field": "total", "type": "bytes", "name": name, "parameters": {"scale": str(scale)}}


def timestamp(kind):
    return {"field": "made", "type": "int64", "name": f"io.debezium.time.{kind}"}


@pytest.fixture(autouse=True)
def envelope(project):
    project.source |= {"envelope": "debezium", "schema": dict(COLUMNS)}


def test_the_schema_gives_scales_and_units(project):
    first = with_schema(event("c", STORED), decimal(2), timestamp("MicroTimestamp"))
    other = STORED | {"total": "ew==", "made": 1710720000123}
    project.add_file(
        [
            first,
            first,
            with_schema(event("c", other), decimal(1), timestamp("Timestamp")),
            json.dumps(first, sort_keys=True).encode(),
            with_schema(event("c", {"total": "1234"}), {"field": "total", "type": "string"}),
            {"schema": None, "payload": None},
        ]
    )
    assert project.run().rows == [
        SHOWN,
        SHOWN,
        SHOWN | {"total": 12.3, "made": "2024-03-18T00:00:00.123Z"},
        SHOWN,
        dict.fromkeys(SHOWN) | {"total": 1234, "op": "c", "lsn": 7},
    ]


def test_without_a_schema_nothing_is_guessed(project):
    project.add_file([event("c", STORED)])
    assert "field made: no schema says what this number counts" in project.run(code=1).error
    project.source["schema"]["made"] = {"type": "timestamp", "unit": "us"}
    assert project.run().rows == [SHOWN]
    project.add_file([event("c", {"total": "12.34"})])
    assert "`decimal.handling.mode`" in project.run(code=1).error


def test_one_source_feeds_a_history_and_a_current_state(project):
    project.source["schema"] = {"id": "int64", "name": "string", "op": COLUMNS["op"]}
    project.config["sinks"]["current"] = {"input": "rows", "table": table(primary_key="id")}
    project.add_file(
        [
            event("r", {"id": 1, "name": "one"}),
            event("r", {"id": 2, "name": "two"}),
            event("u", {"id": 1, "name": "uno"}),
            event("d", before={"id": 2, "name": UNAVAILABLE}),
            b"null",
            event("c", {"id": 3, "name": "two"}),
            {"op": "m", "message": {"prefix": "note"}},
        ]
    )
    assert [tuple(row.values()) for row in project.run().rows] == [
        (1, "one", "r"),
        (2, "two", "r"),
        (1, "uno", "u"),
        (2, None, "d"),
        (3, "two", "c"),
    ]
    assert {row["id"]: row["name"] for row in project.read("hudi")} == {1: "uno", 3: "two"}


def test_a_truncate_stops_it_even_with_a_sink_for_rejected_records(project):
    project.collect("rows.rejected")
    project.add_file([event("t"), event("c", {"id": 1})])
    assert "line 1: the database's table was truncated" in project.run(code=1).error
    project.source["debezium"] = {"on_truncate": "skip"}
    assert [row["id"] for row in project.run().rows] == [1]
    assert project.collected("rows.rejected") == []


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("string", UNAVAILABLE),
        ("binary", base64.b64encode(UNAVAILABLE.encode()).decode()),
        ("decimal(38,0)", base64.b64encode(UNAVAILABLE.encode()).decode()),
        ("list<string>", [UNAVAILABLE]),
        ("list<int32>", list(UNAVAILABLE.encode())),
        ("map<string,string>", {UNAVAILABLE: UNAVAILABLE}),
    ],
)
def test_an_unavailable_value_is_never_stored(project, type_, value):
    project.source["schema"] = {"id": "int64", "big": type_}
    project.collect("rows.rejected")
    project.add_file([event("u", {"id": 1, "big": value}), event("c", {"id": 2})])
    assert "REPLICA IDENTITY FULL" in project.run(code=1).error
    project.source["debezium"] = {"on_unavailable": "reject"}
    assert project.run().rows == [{"id": 2, "big": None}]
    assert len(project.collected("rows.rejected")) == 1


def test_records_that_are_no_change_events(project):
    project.collect("rows.rejected")
    project.add_file([{"id": 1}, event("x"), b'{"schema":{},"payload":', b"[]", {"schema": 1}])
    assert project.run().rows == []
    assert len(project.collected("rows.rejected")) == 5
    assert "remove `envelope`" in project.collected("rows.rejected")[0]["reason"]


def test_wrong_settings(project):
    project.to(table=table(primary_key="id", order_by="made"))
    assert "could be dropped as old" in project.check(code=2).error
    project.to(table=table(primary_key="id", order_by="lsn"))
    project.check()
    project.source["format"] = "csv"
    assert "JSON, Avro or Protobuf" in project.check(code=2).error
    del project.source["envelope"]
    assert "Add `envelope: debezium`" in project.check(code=2).error


def test_avro(project, broker):
    def named(type_, name):
        return {"type": type_, "connect.name": f"io.debezium.{name}"}

    def record(name, **fields):
        listed = [{"name": field, "type": type_} for field, type_ in fields.items()]
        return {"type": "record", "name": name, "fields": listed}

    scaled = record("Scaled", scale="int", value="bytes") | named(
        "record", "data.VariableScaleDecimal"
    )
    row = record(
        "Value",
        id="long",
        total={"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": 2},
        exact=["null", scaled],
        due=named("int", "time.Date"),
        made=named("long", "time.MicroTimestamp"),
        seen=named("string", "time.ZonedTimestamp"),
    )
    source = record("Source", lsn="long")
    schema = record(
        "Envelope", before=["null", row], after=["null", "Value"], source=source, op="string"
    )
    stored = STORED | {"total": b"\xfb\x2e", "exact": {"scale": 3, "value": b"09"}}
    events = [event("c", stored), event("c", stored | {"id": 2}), event("d", before=stored)]
    topic, registry = broker.new_topic(), Registry()
    with serving(registry) as registry.url:
        topic.send([*registry.serialize(topic, schema, events), None])
        project.read_from(topic)
        project.source |= {"format": "avro", "avro": {"registry": registry.url}}
        project.config["sinks"]["current"] = {"input": "rows", "table": table(primary_key="id")}
        assert project.run().rows == [SHOWN, SHOWN | {"id": 2}, SHOWN | {"op": "d"}]
    assert [row["id"] for row in project.read("delta")] == [2]


def test_order_by_a_column_of_the_row_is_refused_behind_an_operator(project):
    project.through(
        builtin("select", key=None, columns="*"), table=table(primary_key="id", order_by="made")
    )
    assert "could be dropped as old" in project.check(code=2).error


def test_an_unavailable_hstore_is_not_stored(project):
    project.source["schema"] = {"tags": "string"}
    hstore = json.dumps({UNAVAILABLE: UNAVAILABLE}, separators=(",", ":"))
    project.add_file([event("u", {"tags": hstore})])
    assert "REPLICA IDENTITY FULL" in project.run(code=1).error
