"""Tables that a topic or a column chooses."""

import json
import random
import signal
import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from google.protobuf.json_format import ParseDict

from tests.support.harness import FORMATS, table
from tests.support.lake import assert_rows, bag, read_target
from tests.support.protos import compile_proto, serialize
from tests.support.registry import logical, record

PIPELINE = """\
name: {name}
checkpoint: checkpoint
state_dir: state
sources:
  events:
    kafka: {{brokers: "{brokers}", topic_pattern: "{name}.*"}}
    schema: auto{format}
sinks:
  lake:
    input: events
    table: {{path: "w/{{topic}}", format: delta, targets: [iceberg, hudi],
            partition_by: [{{day: at}}]}}
"""
START = datetime(2024, 1, 1, tzinfo=UTC)
GROUPS = [f"group{number}" for number in range(4)]


def fields_of(topic, version):
    """Each group's fields with their Avro types: 60 in all, and more with each version."""
    kinds = ["string", "long", "boolean", "double"]
    fields = {f"f{topic}_{number}": kinds[number % 4] for number in range(13 + version)}
    return fields | {"n": "long" if version else "int", "x": "double" if version > 1 else "float"}


def draw_event(rng, number, fields):
    draw = {
        "string": lambda: f"text {rng.random()}",
        "int": lambda: rng.randrange(1, 2**31),
        "long": lambda: rng.randrange(2**40, 2**62),
        "boolean": lambda: True,
        "float": lambda: rng.randrange(1000) + 0.5,
        "double": rng.random,
    }
    groups = {group: {name: draw[kind]() for name, kind in fields.items()} for group in GROUPS}
    return {"id": number + 1, "at": START + timedelta(minutes=number), **groups}


def as_json(_registry, _topic, _folder, _fields, events):
    return [json.dumps(event, default=datetime.isoformat) for event in events]


def as_avro(registry, topic, _folder, fields, events):
    groups = {group: record(group, **fields) for group in GROUPS}
    schema = record(id="long", at=logical("long", "timestamp-micros"), **groups)
    return registry.serialize(topic, schema, events)


def as_protobuf(registry, topic, folder, fields, events):
    names = {"long": "int64", "int": "int32", "boolean": "bool"}
    lines = (
        f"{names.get(kind, kind)} {name} = {n};" for n, (name, kind) in enumerate(fields.items(), 1)
    )
    groups = (f"Group {group} = {number};" for number, group in enumerate(GROUPS, 3))
    text = f"""syntax = "proto3"; import "google/protobuf/timestamp.proto";
        message Group {{ {" ".join(lines)} }}
        message Event {{ int64 id = 1; google.protobuf.Timestamp at = 2; {" ".join(groups)} }}"""
    type_ = compile_proto(folder, text)["Event"]
    messages = [ParseDict(event | {"at": event["at"].isoformat()}, type_()) for event in events]
    return serialize(registry, topic, messages)


def without_nulls(row):
    kept = {name: value for name, value in row.items() if value is not None and name != "at_day"}
    return kept | {group: without_nulls(row[group]) for group in GROUPS if group in row}


@pytest.mark.long
@pytest.mark.parametrize("encode", [as_json, as_avro, as_protobuf])
def test_five_growing_topics_reach_five_tables_through_kills(project, broker, registry, encode):
    name, kind = f"t{uuid.uuid4().hex[:8]}", encode.__name__.removeprefix("as_")
    settings = f"\n    format: {kind}\n    {kind}: {{registry: '{registry.url}'}}"
    project.text = PIPELINE.format(
        name=name, brokers=broker.address, format="" if kind == "json" else settings
    )
    assert project.text.count("\n") <= 15
    rng = random.Random(kind)
    topics = [broker.new_topic(2, f"{name}.{number}") for number in range(4)]
    sent = {}
    for version in range(3):
        daemon = project.start()
        daemon.await_log("running")
        if version == 1:
            topics.append(broker.new_topic(2, f"{name}.4"))
        for number, topic in enumerate(topics):
            fields, events = fields_of(number, version), sent.setdefault(topic.name, [])
            new = [draw_event(rng, len(events) + i, fields) for i in range(600)]
            topic.send(encode(registry, topic, project.folder, fields, new))
            events += new
        daemon.await_log("its records have" if version == 0 else "new column")
        time.sleep(rng.random())
        daemon.kill()
    project.run()
    for topic, events in sent.items():
        path = project.folder / "w" / topic
        assert len(list(path.glob("at_day=*"))) > 0
        for own in FORMATS:
            assert bag(map(without_nulls, read_target(path, own))) == bag(events), (topic, own)


def test_a_topic_that_comes_later_gets_its_table_and_shares_the_rejected_stream(project, broker):
    name = f"t{uuid.uuid4().hex[:8]}"
    first = broker.new_topic(name=f"{name}-a")
    first.send([{"key": "before", "amount": 0}])
    project.source.pop("file")
    project.source["kafka"] = {
        "brokers": broker.address,
        "topic_pattern": f"{name}-.*",
        "start": "latest",
    }
    project.to(table=table(path="w/{topic}", primary_key="key"))
    project.collect("rows.rejected")
    daemon = project.start()
    daemon.await_ready()
    second = broker.new_topic(name=f"{name}-b")
    first.send([{"key": "a", "amount": 1}, b"no JSON"])
    second.send([{"key": "b", "amount": 1}, {"key": "b", "amount": 2}, b"nor this"])
    daemon.until(lambda: len(project.collected("rows.rejected")) == 2, "both topics")
    daemon.stop()
    for topic, row in ((first, ("a", 1)), (second, ("b", 2))):
        found = project.read("iceberg", f"w/{topic.name}")
        assert [(one["key"], one["amount"]) for one in found] == [row]

    broker.delete_topic(second.name)
    project.config["dropped"] = [f"rows-{second.name}"]
    project.run()


@pytest.mark.parametrize("own", FORMATS)
def test_a_column_chooses_the_table_exactly_once(project, own):
    project.to(table=table(own, path="w/by_{key}"))
    project.collect("out.rejected")
    rows = [{"key": key, "amount": i} for i, key in enumerate(["eu", "us", "a/b"] * 10)]
    project.add_file([*rows[:15], {"amount": -1}])
    project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="routed-table-committed:2")
    project.add_file(rows[15:])
    project.run()
    for key, folder in (("eu", "by_eu"), ("us", "by_us"), ("a/b", "by_a_b")):
        assert_rows(project.folder / "w" / folder, [row for row in rows if row["key"] == key])
    assert [row["field"] for row in project.collected("out.rejected")] == ["key"]

    project.delete("checkpoint")
    assert "another checkpoint" in project.run(code=2).error


def test_tables_that_a_column_chooses_are_compacted(project):
    project.to(table=table(path="w/{key}"))
    daemon = project.start()
    rows = []
    for commit in range(1, 12):
        rows += [{"key": key, "amount": commit} for key in "ab"]
        project.add_file(rows[-2:])
        daemon.await_metric("sink_commits_total", commit)
    daemon.await_metric("sink_compactions_total", 2)
    daemon.stop()
    assert_rows(project.folder / "w/b", rows[1::2])
