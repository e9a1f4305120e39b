"""Records as other programs write them, and the forms that sinks can give them."""

import io
import json
import signal
import uuid

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.harness import EVERY_TYPE, FULL_JSON
from tests.support.registry import record

CONNECT = {
    "schema": {
        "type": "struct",
        "fields": [
            {"field": "total", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
            | {"parameters": {"scale": "2", "connect.decimal.precision": "5"}},
            {"field": "due", "type": "int32", "name": "org.apache.kafka.connect.data.Date"},
            {"field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        ],
    },
    "payload": {"total": "/zg=", "due": 1, "at": 1},
}
TYPES = {"total": "decimal(5,2)", "due": "date", "at": "timestamp"}


@pytest.mark.parametrize(
    "schema",
    [
        "auto",
        TYPES,
        {name: {"type": type_, "path": f"payload.{name}"} for name, type_ in TYPES.items()},
    ],
)
def test_connects_json_is_read_by_its_schema(project, schema):
    project.source["schema"] = schema
    project.add_file([CONNECT] * 2)
    row = {"total": -2.0, "due": "1970-01-02", "at": "1970-01-01T00:00:00.000001Z"}
    assert project.run().rows == [row] * 2


def test_a_broken_wrapper_does_not_stop_the_run(project):
    project.collect("rows.rejected")
    project.add_file(
        [b'{"schema": {[{"a": 1}]}, "payloZd": {"da:  ,"2y"list": ["YQ=="]}}', {"key": "a"}]
    )
    assert project.run().rows[-1]["key"] == "a"


def test_debezium_events_need_no_schema(project):
    project.source |= {"schema": "auto", "envelope": "debezium"}
    row = CONNECT["schema"] | {"field": "after"}
    envelope = {"type": "struct", "fields": [row, {"field": "op", "type": "string"}]}
    project.add_file([{"schema": envelope, "payload": {"op": "c", "after": CONNECT["payload"]}}])
    assert [set(row) for row in project.run().rows] == [set(TYPES)]
    project.add_file([{"op": "u", "source": {"lsn": 1}, "after": {"more": "x"}}])
    assert project.run().rows == [dict.fromkeys(TYPES) | {"more": "x"}]


def test_paths_take_dotted_names_and_elements(project):
    project.source["schema"] = {
        "level": {"type": "string", "path": "log.level"},
        "sku": {"type": "string", "path": "items[1].sku"},
        "day": {"type": "date", "unit": "days"},
        "real": "double",
    }
    rows = [
        {"log.level": "flat", "day": -1, "real": float("nan")},
        {"log": {"level": "nested"}, "log.level": "flat", "real": float("-inf")},
        {"items": [{"sku": "a"}, {"sku": "b"}], "day": "2024-01-31", "real": float("inf")},
    ]
    project.add_file(rows)
    assert [tuple(row.values()) for row in project.run().rows] == [
        ("flat", None, "1969-12-31", "NaN"),
        ("nested", None, None, "-Infinity"),
        (None, "b", "2024-01-31", "Infinity"),
    ]


def test_parquet_has_folders_dotted_names_and_annotated_types(project):
    project.source = project.config["sources"]["rows"] = {"file": {"path": "in/*/*.parquet"}}
    project.source["schema"] = {
        "region": "string",
        "level": {"type": "string", "path": "log.level"},
        "first": {"type": "int32", "path": "marks[0]"},
        "token": "binary",
    }
    columns = {"region": ["a b", None], "log.level": ["x", "y"], "marks": [[1], []]}
    columns["token"] = pa.array([uuid.UUID(int=0).bytes] * 2, pa.uuid())
    pq.write_to_dataset(pa.table(columns), project.folder / "in", partition_cols=["region"])
    found = sorted((row["level"], row["region"], row["first"]) for row in project.run().rows)
    assert found == [("x", "a b", 1), ("y", None, None)]


@pytest.mark.parametrize("codec", ["null", "deflate"])
def test_an_avro_container_is_read_as_it_grows(project, codec):
    project.source |= {"file": {"path": "in/*.avro"}, "schema": "auto"}
    rows = [{"key": f"k{i}", "amount": i} for i in range(3000)]
    whole = io.BytesIO()
    fastavro.writer(whole, record(key="string", amount="long"), rows, codec, sync_interval=1000)
    file = project.folder / "in/rows.avro"
    file.write_bytes(whole.getvalue()[:5000])
    daemon = project.start()
    daemon.await_rows(1)
    first = daemon.stop().rows
    file.write_bytes(whole.getvalue())
    assert first + project.run().rows == rows


def test_a_file_sink_writes_parquet(project):
    project.source["schema"] = EVERY_TYPE
    project.add_file([json.loads(FULL_JSON), {"key": "nulls"}])
    printed = project.run().rows
    project.delete("checkpoint")
    project.to(file={"path": "parquet"}, format="parquet")
    project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="file-hidden")
    project.run()
    assert pq.read_table(project.folder / "parquet").column_names == list(EVERY_TYPE)
    project.delete("checkpoint")
    project.source["file"] = {"path": "parquet/*.parquet"}
    project.to(console={})
    assert project.run().rows == printed


def test_raw_copies_a_topic_byte_for_byte(project, broker):
    source, copy = broker.new_topic(), broker.new_topic()
    source.send_record(b"\xff\0", key=b"\xfe", headers={"trace": b"\x80"})
    project.read_from(source)
    project.source["format"] = "raw"
    del project.source["schema"]
    project.write_to(copy, key="key", headers=["headers"], columns="value")
    project.config["sinks"]["out"]["format"] = "raw"
    project.run()
    (found,) = copy.messages()
    assert (found.key(), found.value(), found.headers()) == (
        b"\xfe",
        b"\xff\0",
        [("trace", b"\x80")],
    )


@pytest.mark.parametrize("delivery", ["at-least-once", "exactly-once"])
def test_a_column_chooses_the_topic(project, broker, delivery):
    prefix = f"t{uuid.uuid4().hex[:8]}-"
    topics = {key: broker.new_topic(name=prefix + key) for key in "ab"}
    project.add_file([{"key": key, "amount": i} for i, key in enumerate([*"aabab", None, "a b"])])
    settings = {"topic": {"column": "key", "prefix": prefix}, "delivery": delivery}
    project.write_to(topics["a"], key=["key", "amount"], columns=["amount"], **settings)
    project.config["name"] = prefix
    project.collect("out.rejected")
    if delivery == "exactly-once":
        project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="records-sent")
    project.run()
    assert topics["a"].rows() == [{"amount": amount} for amount in (0, 1, 3)]
    keys = [json.loads(message.key()) for message in topics["b"].messages()]
    assert keys == [{"key": "b", "amount": 2}, {"key": "b", "amount": 4}]
    assert len(project.collected("out.rejected")) == 2


def test_merge_keys_work_and_check_lists_every_fault(project):
    project.text = """\
name: merged
checkpoint: checkpoint
x-common: &common {file: {path: in}, schema: {key: string}}
sources:
  a: *common
  b: {<<: *common, schema: {amount: int64}}
sinks:
  one: {input: a, console: {}}
  two: {input: b, console: {}}
"""
    assert "b (amount int64)" in project.check().stdout
    project.text = project.text.replace("int64", "long, other: text").replace("console", "consol")
    faults = project.check(code=2).log
    assert all(f"{part}:" in faults for part in ("amount", "other", "one.consol", "two.consol"))
