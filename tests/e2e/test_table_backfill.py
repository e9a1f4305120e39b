"""A table as the past of a topic."""

import signal

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from tests.support.harness import FORMATS, Project, final_totals, scripts, table, totals
from tests.support.lake import bag

ROWS = [{"key": f"k{i % 7}", "amount": i} for i in range(3000)]


def start_from(project, topic, path, own="delta"):
    project.read_from(topic)
    project.source["backfill"] = {"path": str(path), "format": own}


def write_table(writer, topic, **config):
    writer.read_from(topic)
    writer.to(table=table(targets=[]))
    writer.config |= {"name": topic.name, **config}


@pytest.mark.parametrize("own", FORMATS)
def test_a_backfill_goes_on_from_kafka_without_a_gap_or_a_repeat(project, writer, broker, own):
    topic = broker.new_topic(3)
    topic.send(ROWS[:2000])
    writer.read_from(topic)
    writer.to(table=table(own))
    writer.run()
    topic.send(ROWS[2000:])
    project.read_from(topic)
    project.source["backfill"] = {"path": str(writer.folder / "table"), "format": own}
    project.through(totals())
    project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="offsets-written:2")
    writer.run()
    project.run()
    writer.delete("table")
    topic.send(ROWS[:5])
    assert len(project.run().rows) == 5
    assert project.totals_in_state() == final_totals(ROWS + ROWS[:5])


def test_a_backfill_needs_a_marker_of_its_topic(project, broker):
    write_deltalake(project.folder / "theirs", pa.Table.from_pylist(ROWS[:2]))
    project.read_from(broker.new_topic())
    project.source["backfill"] = {"path": "theirs", "format": "delta"}
    assert "no marker" in project.run(code=2).error


def test_from_a_table_whose_writer_was_rescaled(project, writer, broker):
    topic = broker.new_topic(6)
    write_table(writer, topic, shards=3)
    topic.send(ROWS[:1000])
    writer.run()
    writer.rescale(2)
    topic.send(ROWS[1000:2000])
    writer.run()
    topic.send(ROWS[2000:])
    start_from(project, topic, writer.folder / "table")
    assert bag(project.run().rows) == bag(ROWS)


def test_only_a_table_behind_a_shuffle_is_refused(project, writer, broker):
    topic = broker.new_topic(2)
    write_table(writer, topic, shards=2)
    writer.config["sinks"]["keyed"] = {
        "input": "rows",
        "table": table(path="keyed", primary_key="amount"),
    }
    topic.send(ROWS[:2000])
    writer.run()
    topic.send(ROWS[2000:])
    start_from(project, topic, writer.folder / "keyed")
    assert "came through a shuffle" in project.run(code=2).error
    project.source["backfill"]["path"] = str(writer.folder / "table")
    assert bag(project.run().rows) == bag(ROWS)


def test_an_unfinished_backfill_never_counts_as_ended(project, writer, broker, tmp_path, request):
    # The pauses make the backfill last many batches on any machine.
    rows = scripts("sleep 100", *["sleep 0"] * 999) * 30
    topic = broker.new_topic()
    topic.send(rows)
    write_table(writer, topic)
    writer.source["schema"] = {"key": "string", "script": "string"}
    writer.run()
    start_from(project.with_scripts(), topic, writer.folder / "table")
    project.config["sinks"] = {
        "out": {"input": "rows", "table": table(targets=[])},
        "nothing": {"input": "op", "discard": {}},
    }
    project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="plan-done:1")
    assert 0 < len(project.read("delta")) < len(rows)

    backfill = project.source.pop("backfill")
    assert "backfill has not ended" in project.run(code=2).error
    assert "backfill has not ended" in project.rescale(2, code=2).error
    del project.config["shards"]
    project.source["backfill"] = backfill

    other = Project(tmp_path / "other")
    request.addfinalizer(other.close)
    other.source["schema"] = project.source["schema"]
    start_from(other, topic, project.folder / "table")
    assert "let that end first" in other.run(code=2).error
    other.config["sinks"] = {
        "out": {
            "input": "rows",
            "on_other_checkpoint": "resume",
            "table": table(path=str(project.folder / "table"), targets=[]),
        }
    }
    assert "its backfill had not ended" in other.run(code=2).error

    assert "the backfill from" in project.run().log
    del project.source["backfill"]
    topic.send(rows[:1])
    project.run()
    assert bag(project.read("delta")) == bag(rows + rows[:1])
