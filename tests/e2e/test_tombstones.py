"""Rows that delete, from sources and handlers to sinks."""

import json

import pytest

from tests.support.harness import builtin, helper, in_python, table


def send_tombstone(topic, key):
    topic.producer.produce(topic.name, None, key=key)
    assert topic.producer.flush(30) == 0


def records(topic):
    found = ((message.key(), message.value()) for message in topic.messages())
    return [(key and key.decode(), value and json.loads(value)) for key, value in found]


@pytest.fixture
def topic(project, broker):
    made = broker.new_topic()
    project.read_from(made, tombstones="deliver")
    project.source["schema"] = {"key": {"type": "string", "from": "key"}, "amount": "int64"}
    made.send([{"key": "a", "amount": 1}, {"key": "b", "amount": 2}])
    send_tombstone(made, "a")
    project.config["workers"] = 1
    return made


@pytest.mark.parametrize("delivery", ["at-least-once", "exactly-once"])
@pytest.mark.parametrize(
    "op",
    [
        None,
        builtin("filter", key=None, where="amount > 0"),
        builtin("filter", where="amount > 0"),
        builtin("select", columns="amount"),
    ],
)
def test_tombstone_is_a_null_value_in_a_topic_with_keys(project, broker, topic, op, delivery):
    out = broker.new_topic()
    if op:
        project.through(op)
    project.write_to(out, key="key", delivery=delivery, headers={"of": "key"})
    project.run()
    assert records(out) == [
        ("a", {"key": "a", "amount": 1}),
        ("b", {"key": "b", "amount": 2}),
        ("a", None),
    ]


def test_sinks_without_keys_take_it_as_a_row(project, broker, topic):
    out = broker.new_topic()
    project.write_to(out)
    project.config["sinks"]["history"] = {"input": "rows", "table": table(path="history")}
    project.config["sinks"]["current"] = {"input": "rows", "table": table(primary_key="key")}
    project.run()
    assert records(out)[-1] == (None, {"key": "a", "amount": None})
    assert len(project.read("delta", "history")) == 3
    assert [row["key"] for row in project.read("delta")] == ["b"]


@pytest.mark.parametrize("language", [dict, in_python])
def test_handler_deletes_its_key_or_a_given_row(project, broker, language):
    project.config["workers"] = 1
    project.add_file(
        {"key": key, "amount": n} for key, n in zip("abcab", [1, 2, 3, 0, -5], strict=True)
    )
    project.through(language(helper("deleter")), table=table(primary_key="key"))
    project.collect("op")
    project.collect("op.rows")
    out = broker.new_topic()
    kafka = {"brokers": out.brokers, "topic": out.name, "key": "key"}
    project.config["sinks"]["topic"] = {"input": "op.rows", "kafka": kafka}
    project.run()
    deleted = [{"key": "a", "amount": None}, {"key": "b", "amount": -5}]
    assert project.collected("op")[3:] == project.collected("op.rows")[3:] == deleted
    assert [row["key"] for row in project.read("iceberg")] == ["c"]
    assert records(out)[3:] == [("a", None), ("b", None)]


def test_dedupe_passes_a_tombstone_on_to_a_keyed_table(project, topic):
    project.through(builtin("dedupe"), table=table(primary_key="key"))
    project.run()
    assert [row["key"] for row in project.read("delta")] == ["b"]
