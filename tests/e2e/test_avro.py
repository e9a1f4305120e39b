"""Avro in and out, against Confluent's own serializer and deserializer."""

import base64
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
import yaml
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.support.harness import EVERY_TYPE
from tests.support.registry import logical, record
from tests.support.web_server import serving


@pytest.fixture
def topic(project, broker, registry):
    made = broker.new_topic()
    project.read_from(made)
    project.source |= {"format": "avro", "avro": {"registry": registry.url}}
    project.collect("rows.rejected")
    return made


ROW = {
    "key": "k",
    "flag": True,
    "small": -(2**31),
    "big": 9007199254740993,
    "single": 1.5,
    "real": -0.1,
    "price": Decimal("-12345678901234567.89"),
    "text": "café",
    "blob": b"\0\xff",
    "day": date(1969, 12, 31),
    "time": datetime(2024, 2, 29, 12, 0, 0, 123456, UTC),
    "numbers": [1, None, -(2**63)],
    "tags": {"a": ["x"], "": []},
    "place": {"lat": 1.25, "name": None},
}
AS_JSON = ROW | {
    "price": -12345678901234567.89,
    "blob": "AP8=",
    "day": "1969-12-31",
    "time": "2024-02-29T12:00:00.123456Z",
}
WRITTEN = record(
    key="string",
    flag="boolean",
    small="int",
    big="long",
    single="float",
    real="double",
    price=logical("bytes", "decimal", precision=19, scale=2),
    text=["null", "string"],
    blob="bytes",
    day=logical("int", "date"),
    time=logical("long", "timestamp-micros"),
    numbers={"type": "array", "items": ["long", "null"]},
    tags={"type": "map", "values": {"type": "array", "items": "string"}},
    place=record("Place", lat="double", name=["null", "string"]),
)
SIMPLE = record(key="string", amount="long")


@pytest.mark.parametrize("delivery", ["at-least-once", "exactly-once"])
def test_every_type_in_and_out(project, broker, registry, topic, delivery):
    rows = [
        ROW | {"price": Decimal(price)}
        for price in (ROW["price"], "0.00", "1.27", "1.28", "-1.28", "-1.29")
    ]
    topic.send(
        registry.serialize(topic, WRITTEN, rows)
        + registry.serialize(topic, SIMPLE, [{"key": "n", "amount": 0}])
    )
    project.source["schema"] = EVERY_TYPE
    sink = broker.new_topic()
    kafka = {"brokers": broker.address, "topic": sink.name, "delivery": delivery}
    avro = {"format": "avro", "avro": {"registry": registry.url}}
    project.config["sinks"]["copy"] = {"input": "rows", "kafka": kafka, **avro}
    assert project.run().rows[0] == AS_JSON
    read = AvroDeserializer(SchemaRegistryClient({"url": registry.url}))
    context = SerializationContext(sink.name, MessageField.VALUE)
    assert [read(message.value(), context) for message in sink.messages()] == [
        *rows,
        dict.fromkeys(ROW) | {"key": "n"},
    ]
    assert len(registry.subjects[f"{sink.name}-value"]) == 1


def test_writers_schemas_are_resolved_against_the_columns(project, registry, topic):
    renamed = record(total="long", note="bytes", at=logical("long", "timestamp-millis"))
    renamed["fields"][0]["aliases"] = ["amount"]
    unread = record("Tree", children={"type": "array", "items": "shop.Tree"})
    kinds = {"type": "enum", "name": "Kind", "symbols": ["NEW", "PAID"]}
    sixteen = {
        "type": "fixed",
        "name": "Wide",
        "size": 16,
        "logicalType": "decimal",
        "precision": 30,
        "scale": 4,
    }
    writers = [
        (record(amount="int", rate="int"), {"amount": 1, "rate": 2}),
        (renamed, {"total": 2, "note": b"bytes", "at": datetime(2024, 1, 1, tzinfo=UTC)}),
        (
            record(tree=unread, note=kinds, rate="float"),
            {"tree": {"children": [{"children": []}]}, "note": "PAID", "rate": 0.5},
        ),
        (
            record(
                price=sixteen,
                at="long",
                meta=["null", record("Meta", user=logical("string", "uuid"))],
            ),
            {"price": Decimal("-1.5"), "at": 1000, "meta": {"user": UUID(int=1)}},
        ),
        (record(amount="double"), {"amount": 1.5}),
        (record(price=sixteen), {"price": Decimal("0.001")}),
        (record(rate={"type": "array", "items": "int"}), {"rate": []}),
    ]
    for schema, row in writers:
        topic.send(registry.serialize(topic, schema, [row]))
    project.source["schema"] = {
        "amount": "int64",
        "rate": "double",
        "note": "string",
        "at": "timestamp",
        "price": "decimal(9,2)",
    }
    project.source["schema"]["user"] = {"type": "string", "path": "meta.user"}
    assert [
        {name: value for name, value in row.items() if value is not None}
        for row in project.run().rows
    ] == [
        {"amount": 1, "rate": 2.0},
        {"amount": 2, "note": "bytes", "at": "2024-01-01T00:00:00Z"},
        {"note": "PAID", "rate": 0.5},
        {"price": -1.5, "at": "1970-01-01T00:00:01Z", "user": str(UUID(int=1))},
    ]
    assert [row["field"] for row in project.collected("rows.rejected")] == [
        "amount",
        "price",
        "rate",
    ]


def test_schema_that_refers_to_another(project, registry, topic):
    money = Schema(json.dumps(record("Money", cents="long")), "AVRO")
    SchemaRegistryClient({"url": registry.url}).register_schema("money", money)
    references = [SchemaReference("shop.Money", "money", 1)]
    topic.send(
        registry.serialize(topic, record(paid="shop.Money"), [{"paid": {"cents": 5}}], references)
    )
    project.source["schema"] = {"cents": {"type": "int64", "path": "paid.cents"}}
    assert project.run().rows == [{"cents": 5}]


def test_registry_trouble_is_waited_out(project, registry, topic):
    rows = [{"key": "k", "amount": amount} for amount in range(3)]
    topic.send(registry.serialize(topic, SIMPLE, rows))
    registry.troubles = [
        (503, "busy"),
        (200, "<html>Sign in</html>"),
        (404, "<html>Not here</html>"),
    ]
    outcome = project.run()
    assert outcome.rows == rows
    assert outcome.log.count("records wait for the schema 1") == 3
    assert project.collected("rows.rejected") == []


def test_batches_commit_and_signals_work_while_records_wait(project, registry, topic):
    topic.send(registry.serialize(topic, SIMPLE, [{"key": "k", "amount": 1}]))
    registry.authorization = "Basic " + base64.b64encode(b"pipeline:open-sesame").decode()
    daemon = project.start()
    daemon.await_log("answered 401.*Check the credentials")
    daemon.await_commit()
    status = daemon.api("status")
    assert (status["condition"], status["sources"][0]["condition"]) == ("failing", "failing")
    assert daemon.stop().rows == []
    project.source["avro"] |= {"username": "pipeline", "password": "open-sesame"}
    assert len(project.run().rows) == 1


def test_registry_behind_tls_and_a_token(project, broker, registry, topic):
    topic.send(registry.serialize(topic, SIMPLE, [{"key": "k", "amount": 1}]))
    registry.authorization = "Bearer let-me-in"
    with serving(registry, broker.authority.issue("registry")) as url:
        project.source["avro"] = {"registry": url, "token": "let-me-in"}
        daemon = project.start()
        daemon.await_log("SSL peer certificate")
        daemon.stop()
        project.source["avro"]["ca_file"] = str(broker.authority.certificate)
        assert len(project.run().rows) == 1


def test_only_faulty_records_are_rejected(project, registry, topic):
    (good,) = registry.serialize(topic, SIMPLE, [{"key": "k", "amount": 1}])
    registry.schemas += [
        {"schema": "syntax = 'proto3';", "schemaType": "PROTOBUF"},
        {"schema": "{"},
    ]
    registry.schemas.append(
        {"schema": json.dumps(record(nulls={"type": "array", "items": "null"}))}
    )
    bad = {
        b'{"key":"k"}': "does not start with a zero",
        good[:-1]: "do not fit",
        good + b"\0": "do not fit",
        b"\0\0\0\0\x63": "the schema 99: the registry does not have it",
        b"\0\0\0\0\x02": "PROTOBUF",
        b"\0\0\0\0\x03": "the schema 3",
        b"\0\0\0\0\x04\xfe\xff\xff\xff\xff\xff\xff\x7f\0": "do not fit",
    }
    topic.send([*bad, good])
    assert project.run().rows == [{"key": "k", "amount": 1}]
    for rejected, cause in zip(project.collected("rows.rejected"), bad.values(), strict=True):
        assert cause in rejected["reason"]


def test_sink_whose_schema_the_registry_refuses(project, broker, registry):
    sink = broker.new_topic()
    project.add_file([{"key": "k", "amount": 1}])
    project.write_to(sink)
    avro = {"registry": registry.url, "subject": "orders", "register": False}
    project.config["sinks"]["out"] |= {"format": "avro", "avro": avro}
    assert "the subject 'orders'" in project.run(code=2).error
    del avro["register"]
    registry.troubles = [(503, "busy"), (409, {"error_code": 409, "message": "Incompatible"})]
    assert "Incompatible. Put the columns back" in project.run(code=2).error
    project.run()
    assert len(sink.messages()) == 1
    project.source["schema"] = {"a b": "string", "a-b": "string"}
    assert "a_b" in project.check(code=2).error


def test_infer_prints_the_writers_schema(project, topic, registry):
    time = {"type": "long", "logicalType": "timestamp-millis"}
    node = record("Node", n="int", next=["null", "Node"])
    schema = record(name=["null", "string"], at=time, node=node, either=["long", "string"])
    row = {"name": "a", "at": 1000, "node": {"n": 1, "next": None}, "either": 2}
    topic.send(registry.serialize(topic, schema, [row]))
    project.source |= yaml.safe_load(project.start(command="infer").wait().stdout)
    assert project.run().rows == [
        {"name": "a", "at": "1970-01-01T00:00:01Z", "node": {"n": 1, "next": None}, "either": "2"}
    ]


def test_check_asks_the_registry_and_registers_nothing(project, broker, registry, topic):
    project.write_to(broker.new_topic())
    project.config["sinks"]["out"] |= {"format": "avro", "avro": {"registry": registry.url}}
    assert "and the schema registry" in project.check("--connect").stdout
    assert registry.schemas == []
    project.run()
    project.source["schema"]["more"] = "string"
    assert "refuses the sink's columns" in project.check("--connect", code=2).stdout
    assert len(registry.schemas) == 1
    registry.authorization = "Bearer other"
    report = project.check("--connect", code=1).stdout
    assert report.count("Check the credentials under `avro`") == 2
