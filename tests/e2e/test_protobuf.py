"""Protobuf in and out, against Confluent's own serializer and deserializer."""

import json

import pytest
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import MessageToDict, ParseDict

from tests.support.harness import EVERY_TYPE, FULL_JSON
from tests.support.protos import compile_proto, serialize

PROTO = """
syntax = "proto3";
package shop;
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Key { string region = 1; sint64 number = 2; }
message Order {
  enum State { NEW = 0; PAID = 1; }
  message Line { string sku = 1; uint32 count = 2; }
  int32 id = 1;
  optional string note = 2;
  uint64 large = 3;
  float share = 4;
  bytes blob = 5;
  State state = 6;
  repeated sint32 marks = 7;
  repeated Line lines = 8;
  map<string, int64> counts = 9;
  oneof payment { string card = 10; bool cash = 11; }
  google.protobuf.Timestamp made_at = 12;
  google.protobuf.Int32Value floor = 13;
  google.protobuf.Struct extra = 14;
  Order parent = 15;
}
"""
FULL = {
    "id": -7,
    "note": "",
    "large": 2**64 - 1,
    "share": 0.5,
    "blob": "AP8=",
    "state": "PAID",
    "marks": [-1, 2],
    "lines": [{"sku": "a", "count": 2**32 - 1}],
    "counts": {"x": 0},
    "cash": False,
    "made_at": "2024-02-29T12:00:00.123456Z",
    "floor": 0,
    "extra": {"a": [True]},
    "parent": {"id": 1},
}
AS_ROW = FULL | {"card": None, "extra": '{"a":[true]}', "parent": '{"id":1}'}
EMPTY = dict.fromkeys(AS_ROW) | {"id": 0, "large": 0, "share": 0, "blob": "", "state": "NEW"}
EMPTY |= {"marks": [], "lines": [], "counts": {}}


@pytest.fixture
def types(project):
    return compile_proto(project.folder, PROTO)


@pytest.fixture
def topic(project, broker, registry):
    made = broker.new_topic()
    project.read_from(made)
    project.source |= {
        "format": "protobuf",
        "protobuf": {"registry": registry.url},
        "schema": "auto",
    }
    project.collect("rows.rejected")
    return made


def deserialize(topic, type_, field=MessageField.VALUE):
    read = ProtobufDeserializer(type_)
    parts = (one.value() if field == MessageField.VALUE else one.key() for one in topic.messages())
    return [read(part, SerializationContext(topic.name, field)) for part in parts]


def test_every_kind_of_field_is_read(project, registry, topic, types):
    order = types["Order"]
    topic.send(serialize(registry, topic, [ParseDict(FULL, order()), order()]))
    assert project.run().rows == [AS_ROW, EMPTY]


def test_a_registry_that_gives_text_and_a_nested_message(project, registry, topic, types):
    options = PROTO.replace(
        "string sku = 1", "string sku = 1 [(confluent.field_meta) = {doc: 'x'}]"
    )
    options = options.replace("package shop;", 'package shop; import "confluent/meta.proto";')
    registry.schemas.append({"schemaType": "PROTOBUF", "schema": options})
    line = types["Order"].Line(sku="a", count=1).SerializeToString()
    topic.send([b"\0\0\0\0\1\4\2\0" + line, b"\0\0\0\0\1\2\x0a" + line, line])
    assert project.run().rows == [{"sku": "a", "count": 1}]
    first, second = (row["reason"] for row in project.collected("rows.rejected"))
    assert "no message at [5]" in first
    assert "does not start with a zero" in second


def test_a_file_reads_bare_records_as_libprotobuf_merges_them(project, topic, types):
    project.source["protobuf"] = {"schema": "row.proto", "message": "Order"}
    project.source["schema"] = {
        "id": "int64",
        "marks": "list<int32>",
        "card": "string",
        "cash": "bool",
        "sku": {"type": "string", "path": "lines[1].sku"},
        "madeAt": "timestamp",
    }
    order = types["Order"]
    first = order(id=1, marks=[1], card="c", lines=[{"sku": "a"}], made_at={"seconds": 60})
    second = order(id=2, marks=[2], cash=True, lines=[{"sku": "b"}], made_at={"nanos": 1000})
    topic.send([first.SerializeToString() + second.SerializeToString(), b"\x08", b"\xf8\x07\x01"])
    outcome = project.run()
    merged = {"id": 2, "marks": [1, 2], "card": None, "cash": True, "sku": "b"}
    assert outcome.rows[0] == merged | {"madeAt": "1970-01-01T00:01:00.000001Z"}
    assert "do not fit" in project.collected("rows.rejected")[0]["reason"]
    assert all(f"the field '{name}'" in outcome.log for name in ("note", "#127"))


def test_auto_rejects_a_field_that_its_file_lacks(project, topic, types):
    project.source["protobuf"] = {"schema": "row.proto", "message": "shop.Key"}
    topic.send([types["Key"](region="eu").SerializeToString() + b"\x18\x01"])
    assert project.run().rows == []
    assert project.collected("rows.rejected")[0]["field"] == "#3"


def test_rest_and_the_fields_of_a_key(project, registry, topic, types):
    project.source["key_format"] = "protobuf"
    project.source["schema"] = {
        "region": "string",
        "of_key": {"type": "int64", "from": "key", "path": "number"},
        "rest": {"from": "rest"},
    }
    (key,) = serialize(registry, topic, [types["Key"](number=-5)], MessageField.KEY)
    (value,) = serialize(registry, topic, [types["Key"](region="eu", number=3)])
    topic.send_record(value, key=key)
    assert project.run().rows == [{"region": "eu", "of_key": -5, "rest": '{"number":3}'}]


@pytest.mark.parametrize("schema", ["row.proto", "latest"])
def test_a_sink_writes_a_given_message(project, broker, registry, topic, types, schema):
    orders = [ParseDict(FULL, types["Order"]()), types["Order"](card="c")]
    topic.send(serialize(registry, topic, orders))
    out = broker.new_topic()
    if schema == "latest":
        serialize(registry, out, orders)
    project.write_to(out)
    settings = {"registry": registry.url, "schema": schema, "message": "Order"}
    project.config["sinks"]["out"] |= {"format": "protobuf", "protobuf": settings}
    project.run()
    assert deserialize(out, types["Order"]) == orders


def test_a_sinks_own_schema_compiles_and_holds_every_type(project, broker, registry):
    out = broker.new_topic()
    project.source["schema"] = EVERY_TYPE
    full = json.loads(FULL_JSON)
    project.add_file([full | {"numbers": [1, 2]}, {"key": "b", "numbers": [None]}])
    columns = [name for name in EVERY_TYPE if name != "tags"]
    project.write_to(out, key=["key", "small"], key_format="protobuf", columns=columns)
    settings = {"registry": registry.url, "message": "shop.Sale"}
    project.config["sinks"]["out"] |= {"format": "protobuf", "protobuf": settings}
    project.collect("out.rejected")
    project.run()
    sale, key = (
        compile_proto(project.folder, registry.subjects[f"{out.name}-{part}"][0]["schema"])[name]
        for part, name in (("value", "Sale"), ("key", "Row"))
    )
    (found,) = map(MessageToDict, deserialize(out, sale))
    assert (found["big"], found["day"]) == (
        str(full["big"]),
        full["day"],
    )
    assert set(found) == set(columns)
    assert deserialize(out, key, MessageField.KEY) == [key(key=full["key"], small=full["small"])]
    (rejected,) = project.collected("out.rejected")
    assert (rejected["field"], json.loads(rejected["raw"])["key"]) == ("numbers", "b")

    del project.config["sinks"]["out"]["kafka"]["columns"]
    assert "'tags'" in project.check(code=2).error
