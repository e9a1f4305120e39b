"""A schema registry as its servers and serializers behave, and Avro to and from given schemas."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import parse_qs

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.support.registry import logical, record
from tests.support.web_server import serving

ROW = {"key": "k", "amount": 1}
SCHEMA = record(key="string", amount="long")


@pytest.fixture
def topic(project, broker, registry):
    made = broker.new_topic()
    project.read_from(made)
    project.source |= {"format": "avro", "avro": {"registry": registry.url}}
    project.collect("rows.rejected")
    return made


def test_a_header_may_name_the_schema(project, registry, topic):
    settings = {"schema.id.serializer": header_schema_id_serializer}
    serializer = AvroSerializer(registry.client(), json.dumps(SCHEMA), conf=settings)
    context = SerializationContext(topic.name, MessageField.VALUE, {})
    topic.send_record(serializer(ROW, context), headers=context.headers)
    assert "__value_schema_id" in context.headers
    topic.send(registry.serialize(topic, SCHEMA, [ROW]))
    assert project.run().rows == [ROW, ROW]


@pytest.mark.parametrize("context", ["team", None])
def test_a_schema_is_found_in_its_context(project, registry, topic, context):
    topic.send(registry.serialize(topic, SCHEMA, [ROW]))
    registry.hidden_in = ":.team:" if context else f"{topic.name}-value"
    project.source["avro"] |= {"context": context} if context else {}
    assert project.run().rows == [ROW]


def test_a_forbidden_unknown_id_does_not_block_the_partition(project, registry, topic):
    registry.unknown_id = 403, {"error_code": 403, "message": "Forbidden"}
    topic.send([b"\0\0\0\0\x09", *registry.serialize(topic, SCHEMA, [ROW])])
    assert project.run().rows == [ROW]
    assert "will not show it" in project.collected("rows.rejected")[0]["reason"]


def test_oauth_gets_a_new_token_when_one_is_refused(project, registry, topic):
    topic.send(registry.serialize(topic, SCHEMA, [ROW]))
    registry.authorization = "Bearer second"
    tokens = ["second", "first"]

    def grant(_path, _headers, body):
        assert parse_qs(body.decode())["client_secret"] == ["s3cret"]
        return 200, {"access_token": tokens.pop(), "expires_in": 3600}

    with serving(grant) as url:
        project.source["avro"] |= {"token_uri": url, "client_id": "me", "client_secret": "s3cret"}
        assert project.run().rows == [ROW]


@pytest.mark.parametrize("schema", ["latest", "reader.avsc"])
def test_the_readers_aliases_and_defaults_apply(project, registry, topic, schema):
    reader = record(key="string", total="long", since=logical("int", "date"))
    reader["fields"][1]["aliases"] = ["amount"]
    reader["fields"][2]["default"] = 1
    (project.folder / "reader.avsc").write_text(json.dumps(reader))
    topic.send(registry.serialize(topic, SCHEMA, [ROW]))
    topic.send(registry.serialize(topic, reader, [{"key": "new", "total": 2, "since": 2}]))
    project.source["avro"]["schema"] = schema
    project.source["schema"] = "auto"
    assert project.run().rows == [
        {"key": "k", "total": 1, "since": "1970-01-02"},
        {"key": "new", "total": 2, "since": "1970-01-03"},
    ]


def test_auto_keeps_unions_and_records_within_themselves(project, registry, topic):
    door, timer = record("Door", door="string"), record("Timer", seconds="int")
    schema = record(event=[door, timer], either=["long", door["name"]], next=["null", "Row"])
    inner = {"event": ("shop.Timer", {"seconds": 4}), "either": 1, "next": None}
    row = {"event": ("shop.Door", {"door": "a"}), "either": {"door": "b"}, "next": inner}
    topic.send(registry.serialize(topic, schema, [row]))
    project.source["schema"] = "auto"
    assert project.run().rows == [
        {
            "event": {"door": "a", "seconds": None},
            "either": '{"door":"b"}',
            "next": '{"event":{"seconds":4},"either":1,"next":null}',
        }
    ]


def test_plain_bytes_are_no_decimal(project, registry, topic):
    topic.send(registry.serialize(topic, record(amount="bytes"), [{"amount": b"12"}]))
    project.source["schema"] = {"amount": "decimal(9,2)"}
    assert project.run().rows == []
    assert "no scale" in project.collected("rows.rejected")[0]["reason"]


def test_keys_in_avro_and_json_behind_the_registrys_prefix(project, registry, topic):
    context = SerializationContext(topic.name, MessageField.VALUE)
    value = JSONSerializer('{"type": "object", "title": "Row"}', registry.client())(ROW, context)
    for schema, key in ((record(id="long"), {"id": 7}), ({"type": "string"}, "whole")):
        (written,) = registry.serialize(topic, schema, [key], field=MessageField.KEY)
        topic.send_record(value, key=written)
    project.source |= {"format": "json", "key_format": "avro"}
    project.source["schema"] = {"amount": "int64", "id": {"type": "string", "from": "key"}}
    assert [row["id"] for row in project.run().rows] == ['{"id":7}', "whole"]

    project.delete("checkpoint")
    project.source["schema"]["id"] = {"type": "int32", "from": "key", "path": "id"}
    assert project.run().rows == [{"amount": 1, "id": 7}]


def test_a_sink_writes_to_the_subjects_own_schema(project, broker, registry):
    out = broker.new_topic()
    state = {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}
    price = {"name": "Price", "size": 4, **logical("fixed", "decimal", precision=8, scale=3)}
    schema = record(
        id="int", state=state, price=[price, "null"], at=logical("long", "timestamp-millis")
    )
    schema["fields"].append({"name": "origin", "type": "string", "default": "web"})
    row = {"id": 1, "state": "PAID", "price": Decimal("-1.5"), "origin": "web"}
    row["at"] = datetime(2024, 1, 1, tzinfo=UTC)
    registry.serialize(out, schema, [row])
    project.source["schema"] = {
        "at": "timestamp",
        "id": "int64",
        "state": "string",
        "price": "decimal(9,1)",
    }
    good = {"id": 1, "state": "PAID", "price": -1.5, "at": "2024-01-01"}
    project.add_file([good, good | {"id": 2**31}, good | {"state": "LOST"}, good | {"at": None}])
    project.write_to(out, key="id", key_format="avro")
    settings = {"registry": registry.url, "schema": "latest", "key_record": "shop.Key"}
    project.config["sinks"]["out"] |= {"format": "avro", "avro": settings}
    project.collect("out.rejected")
    project.run()
    (message,) = out.messages()
    read = AvroDeserializer(registry.client())
    assert read(message.value(), SerializationContext(out.name, MessageField.VALUE)) == row
    assert read(message.key(), SerializationContext(out.name, MessageField.KEY)) == {"id": 1}
    assert json.loads(registry.subjects[f"{out.name}-key"][0]["schema"])["name"] == "Key"
    assert len(registry.subjects[f"{out.name}-value"]) == 1
    assert [one["field"] for one in project.collected("out.rejected")] == ["id", "state", "at"]

    project.source["schema"]["more"] = "bool"
    assert "no field 'more'" in project.run(code=2).error
