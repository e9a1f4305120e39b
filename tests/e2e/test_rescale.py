"""`tailrace rescale`, and `resume` with shards."""

import json
import signal

import pytest
from confluent_kafka import Producer

from tests.support.byte_search import places_of
from tests.support.changes import SCHEMA, Changes, by_key, keyed
from tests.support.harness import (
    FORMATS,
    as_totals,
    await_shares,
    builtin,
    final_totals,
    helper,
    running_totals,
    scripts,
    table,
    totals,
)
from tests.support.orders import Orders
from tests.support.paths import SLOWDOWN

ROWS = [{"key": f"k{i % 60}", "amount": i} for i in range(240)]


@pytest.fixture
def topic(project, broker):
    made = broker.new_topic(6)
    project.read_from(made)
    project.source["partitioned_by"] = "key"
    project.through(totals(), table=table())
    project.config |= {"name": made.name, "shards": 2}
    return made


def is_shuffled(project, broker):
    return bool(broker.shuffle_topics(project.config["name"]))


def test_up_and_down_from_one_shard_with_rows_on_their_way(project, broker):
    job = Orders(project, broker, "hudi")
    job.send(600)
    project.run()
    for shards in (3, 7, 2):
        assert f"to {shards}" in project.rescale(shards).stdout
        project.tool("checkpoint", "--verify")
        job.send(600)
        killed = project.start("--available-now", TAILRACE_CRASH_AT=f"rows-shuffled:{5 * shards}")
        killed.wait(-signal.SIGKILL)
    project.rescale(1)
    assert not is_shuffled(project, broker)
    job.send(600)
    project.run("--drain")
    job.assert_drained()


@pytest.mark.parametrize("partitioner", ["murmur2_random", "consistent_random", "fnv1a_random"])
def test_keys_follow_their_producers(project, broker, topic, partitioner):
    topic.producer = Producer(broker.settings | {"partitioner": partitioner})
    project.config["shards"] = 1
    for round_, shards in enumerate((4, 3), 1):
        topic.send(ROWS)
        project.run()
        project.rescale(shards)
        assert project.totals_in_state() == final_totals(ROWS * round_)
    assert "nothing to do" in project.rescale(3).stdout
    topic.send(ROWS)
    daemon = project.start()
    await_shares([daemon], 3)
    daemon.await_metric("source_records_total", len(ROWS))
    daemon.stop()
    project.assert_table_totals(ROWS * 3)
    assert not is_shuffled(project, broker)


@pytest.mark.parametrize(
    "point",
    [
        *("rescale-requested:1", "fence-committed:3", "snapshot-written:2", "shard-rescaled:3"),
        *("rescale-decided:1", "old-shard-deleted:1"),
    ],
)
def test_after_a_kill_either_the_old_or_the_new_shards_run(project, topic, point):
    topic.send(ROWS)
    project.run()
    project.rescale(3, code=-signal.SIGKILL, TAILRACE_CRASH_AT=point)
    is_decided = point.startswith(("rescale-decided", "old-shard"))
    project.config["shards"] = 2 if is_decided else 3
    assert "run `tailrace rescale`" in project.run(code=2).error
    project.config["shards"] = 3 if is_decided else 2
    topic.send(ROWS)
    project.run()
    project.rescale(3)
    topic.send(ROWS)
    project.run()
    project.assert_table_totals(ROWS * 3)
    assert len(list(project.folder.glob("checkpoint/**/snapshots"))) == 3


def test_a_daemon_that_starts_meanwhile_calls_it_off(project, topic):
    topic.send(ROWS)
    project.run()
    project.config["shards"] = 3
    frozen = project.start(command="rescale", TAILRACE_CRASH_AT="shard-rescaled:3:stop")
    frozen.await_log("reached the crash point")
    project.config["shards"] = 2
    topic.send(ROWS)
    project.run("--available-now", "--take-over")
    frozen.process.send_signal(signal.SIGCONT)
    assert "so it keeps its shards" in frozen.wait(1).error
    assert project.totals_in_state() == final_totals(ROWS * 2)


def test_a_frozen_daemon_cannot_go_on_with_the_old_shards(project, topic):
    daemon = project.start()
    await_shares([daemon], 2)
    topic.send(ROWS)
    daemon.await_metric("source_records_total", len(ROWS))
    daemon.process.send_signal(signal.SIGSTOP)
    assert "Stop it first" in project.rescale(3, code=2).error
    project.rescale(3, "--take-over")
    topic.send(ROWS)
    project.run()
    daemon.process.send_signal(signal.SIGCONT)
    daemon.await_log("another daemon has taken it over")
    daemon.kill()
    project.assert_table_totals(ROWS * 2)


@pytest.mark.parametrize("has_old_records", [False, True])
def test_after_partitions_were_added(project, broker, topic, has_old_records):
    project.read_from(topic, start="latest")
    project.run()
    topic.send(ROWS)
    project.run()
    unread = ROWS if has_old_records else []
    topic.send(unread)
    topic.add_partitions(9)
    topic.send(rows := [{"key": f"k{i}", "amount": 0} for i in range(60)])
    assert "run `tailrace rescale`" in project.run(code=2).error
    assert ("shuffled: the rows of source rows" in project.rescale(8).stdout) == has_old_records
    project.check("--connect")
    project.run()
    assert is_shuffled(project, broker) == has_old_records
    assert project.totals_in_state() == final_totals(ROWS + unread + rows)

    topic.send(more := ROWS * 30)
    project.run()
    assert "shuffled" not in project.rescale(8).stdout
    topic.send(ROWS)
    project.run()
    assert not is_shuffled(project, broker)
    assert project.totals_in_state() == final_totals(ROWS + unread + rows + more + ROWS)


def test_what_cannot_be_placed_is_refused_with_a_remedy_that_works(project, broker, topic):
    project.read_from(topic, partitioner="unchecked")
    project.config["shards"] = 6
    topic.send(ROWS)
    project.run()
    project.rescale(3)
    assert "remove `partitioned_by`" in project.rescale(4, code=2).error
    del project.source["partitioned_by"]
    project.config["shards"] = 3
    assert "run `tailrace rescale`" in project.run(code=2).error
    project.tool("checkpoint", "--pin", "kept")
    assert "--unpin kept" in project.rescale(4, code=2).error
    project.tool("checkpoint", "--unpin", "kept")
    project.rescale(4)
    topic.send(ROWS)
    project.run()
    project.assert_table_totals(ROWS * 2)


def test_a_key_with_state_in_two_shards_is_refused(project, topic):
    project.read_from(topic, partitioner="unchecked")
    for partition in (0, 1):
        topic.send(ROWS[:1], partition)
    project.run()
    assert 'the key {"key":"k0"} has state in two shards' in project.rescale(1, code=2).error
    project.config["shards"] = 2
    project.run("--operator", "op", "--key", "k0", command="erase")
    project.rescale(1)


def test_lists_maps_timers_and_expiries_move(project, topic):
    project.with_scripts(params={"ttl": f"{8 * SLOWDOWN}s"})
    del project.source["partitioned_by"]
    steps = f"append 1 append 2 put a 1 put b 2 timer x {6000 * SLOWDOWN}"
    for key in range(40):
        topic.send(scripts(f"set {key} {steps}", key=f"k{key}"))
    project.run()

    def state():
        listings = [("--variable", name) for name in ("value", "list", "map")] + [("--timers",)]
        rows = [project.tool("state", "--operator", "op", *flags).rows for flags in listings]
        return [sorted(map(json.dumps, found)) for found in rows]

    before = state()
    assert "with 160 rows of state" in project.rescale(5).stdout
    assert state() == before
    daemon = project.start()
    assert sorted(row["key"] for row in daemon.await_rows(40)) == sorted(f"k{i}" for i in range(40))
    await_shares([daemon], 5)
    daemon.await_metric("operator_expired_values_total", 200)
    daemon.until(lambda: daemon.metric("operator_state_rows") == 0, "the rows to be counted off")


def test_a_faster_shards_late_rows_stay_late(project, topic):
    project.with_event_time()
    project.read_from(topic, partitioner="unchecked")
    project.through(builtin("window", time="event", size="10s"))
    for partition in range(6):
        times = (5, 100) if partition % 2 else (5,)
        topic.send([{"key": f"k{partition}", "time": at} for at in times], partition)
    assert len(project.run().rows) == 3
    project.rescale(1)
    topic.send([{"key": "k0", "time": 6}], 0)
    topic.send([{"key": "k1", "time": 6}], 1)
    rows = project.run("--drain").rows
    first = {row["key"]: row["count"] for row in rows if row["window_start"].endswith("00:00Z")}
    assert first == {"k0": 2, "k2": 1, "k4": 1}


@pytest.mark.parametrize("change", ["partitions", "batch rule", "no partitioned_by"])
def test_late_rows_stay_late_wherever_their_keys_go(project, topic, change):
    project.with_event_time(late="batch" if change == "batch rule" else "partition")
    project.through(builtin("window", time="event", size="10s"))
    rows = [{"key": f"k{i}", "time": 5} for i in range(60)]
    topic.send(rows)
    faster = {m.key().decode() for m in topic.messages() if m.partition() % 2}
    topic.send([{"key": key, "time": 100} for key in faster])
    assert {row["key"] for row in project.run().rows} == faster
    if change == "partitions":
        topic.add_partitions(11)
    if change == "no partitioned_by":
        del project.source["partitioned_by"]
    project.rescale(3)
    project.rescale(1)
    topic.send(rows, partition=0 if change == "no partitioned_by" else -1)
    drained = project.run("--drain").rows
    first = {row["key"]: row["count"] for row in drained if row["window_start"].endswith("00:00Z")}
    assert first.keys() == {row["key"] for row in rows} - faster
    # A key that has moved to a partition with later rows is late by that partition's own rule.
    assert set(first.values()) == ({1, 2} if change == "partitions" else {2})


def test_another_partitioner_is_noticed_and_can_be_rescaled_to(project, broker, topic):
    topic.send(ROWS)
    project.run()
    project.rescale(4)
    topic.producer = Producer(broker.settings | {"partitioner": "murmur2_random"})
    topic.send(ROWS * 10)
    assert "does not belong in this partition by crc32" in project.run(code=1).error
    project.read_from(topic, partitioner="murmur2")
    assert "by the partitioner crc32, not by murmur2" in project.run(code=2).error
    assert "shuffled" not in project.rescale(4).stdout
    project.run()
    assert project.totals_in_state() == final_totals(ROWS * 11)
    project.read_from(topic, partitioner="crc32")
    project.check("--connect", code=2)


@pytest.mark.parametrize("partitioner", ["auto", "unchecked"])
def test_a_keyed_tables_index_keeps_only_each_shards_own_keys(project, topic, partitioner):
    changes = Changes(200)
    del project.config["operators"]
    project.read_from(topic, partitioner=partitioner)
    project.source["schema"] = SCHEMA
    project.config["sinks"]["out"] = {"input": "rows", "table": keyed()}
    topic.send(changes.draw(500))
    project.run()
    # Each shard of a second checkpoint loads all keys.
    project.config["checkpoint"] = "second"
    project.config["sinks"]["out"]["on_other_checkpoint"] = "resume"
    for shards in (3, 1):
        topic.send(changes.draw(500))
        project.run()
        assert ("not moved" in project.rescale(shards).stdout) == (partitioner == "unchecked")
    topic.send(changes.draw(500))
    project.run()
    for name in FORMATS:
        assert by_key(project.read(name)) == changes.rows


def test_each_new_shard_gets_the_broadcast_maps(project, topic):
    rules = project.folder / "rules.jsonl"
    rules.write_text('{"name": "r1", "limit": 7}\n')
    schema = {"name": "string", "limit": "int64"}
    project.config["sources"]["rules"] = {"file": {"path": "rules.jsonl"}, "schema": schema}
    project.through(helper("ruled", {"rules": {"broadcast": True, "load_first": True}, "rows": {}}))
    topic.send(ROWS)
    project.run()
    for shards in (5, 1):
        project.rescale(shards)
        topic.send([{"key": f"k{i}", "amount": 1} for i in range(40)])
        outcome = project.run()
        assert [row["limit"] for row in outcome.rows] == [7] * 40


def test_an_erasure_reaches_what_a_killed_rescale_has_left(project, topic):
    project.to(discard={})
    topic.send([*ROWS, {"key": "forget-me-please", "amount": 1}])
    project.run()
    project.rescale(3, code=-signal.SIGKILL, TAILRACE_CRASH_AT="shard-rescaled:3")
    assert list(project.folder.glob("checkpoint/rescaled-1/*/snapshot-files/*.sst"))
    project.config["shards"] = 2
    project.run("--operator", "op", "--key", "forget-me-please", command="erase")
    assert not places_of("forget-me-please", project)


def test_a_rollback_after_a_rescale(project, topic):
    project.config["shards"] = 4
    topic.send(ROWS)
    project.run()
    project.rescale(2)
    project.tool("checkpoint", "--pin", "new")
    topic.send(ROWS)
    project.run()
    project.run("--to", "new", command="rollback")
    project.assert_table_totals(ROWS)
    project.run()
    project.assert_table_totals(ROWS * 2)


@pytest.mark.parametrize("shards", [1, 3, 4])
def test_shards_resume_a_table_and_a_topic_after_losing_the_checkpoint(
    project, broker, topic, shards
):
    output = broker.new_topic()
    kafka = {"brokers": output.brokers, "topic": output.name, "delivery": "exactly-once"}
    del project.config["operators"]
    project.config["sinks"] = {
        "out": {"input": "rows", "table": table(), "on_other_checkpoint": "resume"},
        "copy": {"input": "rows", "kafka": kafka, "on_other_checkpoint": "resume"},
    }
    rows = [{"key": f"k{i}", "amount": i} for i in range(400)]
    topic.send(rows[:100])
    project.run()
    project.rescale(4)
    topic.send(rows[100:103])
    project.run()
    project.delete("checkpoint")
    project.config["shards"] = shards
    for some in (rows[103:104], rows[104:]):
        topic.send(some)
        project.run()
    for found in (output.rows(), *(project.read(name) for name in FORMATS)):
        assert sorted(row["amount"] for row in found) == list(range(400))


def test_resume_is_refused_behind_a_shuffle(project, topic):
    del project.source["partitioned_by"]
    project.config["sinks"]["out"]["on_other_checkpoint"] = "resume"
    topic.send(ROWS)
    project.run()
    project.delete("checkpoint")
    project.config["shards"] = 1
    assert "have come through a shuffle" in project.run(code=2).error
    assert as_totals(project.read("delta")) == running_totals(ROWS)


@pytest.mark.parametrize("shards_at_first", [2, 4])
def test_an_idle_shard_reads_a_new_partition_from_its_start(project, broker, shards_at_first):
    made = broker.new_topic(2)
    project.read_from(made, start="latest")
    project.to(table=table(targets=[]))
    project.config |= {"name": made.name, "shards": shards_at_first}
    made.send(ROWS[:40])
    project.run()
    if shards_at_first == 2:
        project.rescale(4)
    made.add_partitions(4)
    made.send(ROWS[40:])
    project.run()
    assert sorted(row["amount"] for row in project.read("delta")) == list(range(40, 240))


def test_a_topic_may_be_added_while_a_shard_is_idle(project, broker):
    first, second = broker.new_topic(1), broker.new_topic(3)
    project.read_from(first, start="latest")
    project.to(table=table(targets=[]))
    project.config |= {"name": first.name, "shards": 3}
    project.run()
    second.send(ROWS)
    project.source["kafka"]["topic"] = second.name
    assert "dropped: [rows]" in project.run(code=2).error
    assert project.read("delta") == []
    project.source["kafka"]["topic"] = [first.name, second.name]
    project.run()
    assert sorted(row["amount"] for row in project.read("delta")) == list(range(240))
