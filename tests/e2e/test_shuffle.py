"""Keys that do not follow their topic, whose rows go from shard to shard."""

import json
import shutil
import signal
import time

import pytest

from tests.support.changes import SCHEMA, Changes, by_key, keyed
from tests.support.harness import (
    FORMATS,
    Project,
    as_totals,
    await_shares,
    builtin,
    final_totals,
    running_totals,
    scripts,
    table,
    totals,
    wait_until,
)
from tests.support.load import Load
from tests.support.orders import Orders

ROWS = [{"key": f"k{i % 60}", "amount": i} for i in range(240)]


@pytest.fixture
def topic(project, broker):
    made = broker.new_topic(4)
    project.read_from(made)
    project.through(totals(), table=table())
    project.config |= {"name": made.name, "shards": 3}
    return made


def scatter(topic, rows):
    """Over all partitions, whatever their key."""
    for partition in range(topic.partitions):
        topic.send(rows[partition :: topic.partitions], partition)


def leave_rows_on_their_way(project, topic, rows):
    """Each shard sends a mark first, so the fourth to be sent has rows. Nobody commits those."""
    topic.send(rows)
    project.start("--available-now", TAILRACE_CRASH_AT="rows-shuffled:4").wait(-signal.SIGKILL)


def test_joins_and_windows_close_alike_on_one_shard_and_on_many(tmp_path, broker):
    closed = []
    for shards, mode in ((1, "real-time"), (7, "real-time"), (2, "micro-batch")):
        project = Project(tmp_path / str(shards))
        job = Orders(project, broker)
        project.config |= {"shards": shards, "mode": mode}
        for _ in range(2):
            job.send(1500)
            project.run()
        closed.append(job.stored_windows("delta"))
        project.run("--drain")
        job.assert_drained()
    assert closed[0] == closed[1] == closed[2]
    assert 0 < closed[0].total() < job.windows().total()


def test_a_replay_of_years_keeps_the_shards_together(project, broker):
    job = Orders(project, broker)
    job.pace = 20_000
    project.config |= {"shards": 3, "batch_interval": "1h"}
    job.send(20_000)
    assert "(0 rejected, 0 late)" in project.run("--drain").log
    job.assert_drained()


def test_the_topic_is_made_and_trimmed(project, broker, topic):
    assert "rows (key string, amount int64) -> operator op (shuffled)" in project.check().stdout
    project.check("--connect")
    assert not broker.shuffle_topics(topic.name)
    daemon = project.start()
    await_shares([daemon], 3)
    scatter(topic, ROWS)
    daemon.await_metric("shuffle_received_rows_total", len(ROWS), shuffle="op.shuffle")
    assert daemon.metric("shuffle_sent_rows_total") == len(ROWS)
    assert daemon.metric("source_records_total") == len(ROWS)
    (shuffle,) = broker.shuffle_topics(topic.name)
    wait_until(lambda: all(0 < first == end for first, end in shuffle.bounds()), "the trimming")
    batches = daemon.metric("batches_total")
    time.sleep(0.5)
    assert daemon.metric("batches_total") == batches, "shards at rest go on talking"
    daemon.stop()
    assert project.totals_in_state() == final_totals(ROWS)
    assert all(0 < len(project.totals_in_state("--shard", str(k))) < 40 for k in range(3))
    project.tool("checkpoint", "--verify")


@pytest.mark.parametrize("point", ["output-staged", "batch-committed", "rows-shuffled"])
def test_each_row_arrives_once_across_kills(project, topic, point):
    project.start("--available-now").wait()
    with Load(topic, rows_a_tick=10, keys=40) as load:
        for visit in (5, 11, 8):
            project.start("--available-now", TAILRACE_CRASH_AT=f"{point}:{visit}").process.wait(60)
    assert -signal.SIGKILL in [daemon.process.returncode for daemon in project.daemons]
    project.run()
    project.assert_table_totals(load.rows)


def test_a_failed_call_names_the_record_in_the_users_topic(project, topic):
    project.with_scripts()
    topic.send(scripts("set 1", "set 2"), partition=1)
    topic.send(scripts("throw"), partition=2)
    assert f"source rows, topic {topic.name}, partition 2, offset 0" in project.run(code=1).error
    project.collect("op.failed")
    project.run()
    (failed,) = project.collected("op.failed")
    assert (failed["source"], failed["partition"], failed["offset"]) == ("rows", "2", 0)


def test_null_keys_are_rejected_or_kept_in_one_shard(project, topic):
    scatter(topic, [{"amount": 1}] * 8)
    assert "the key of operator op is null" in project.run(code=1).error
    project.source["partitioned_by"] = "key"
    project.config["operators"]["op"]["null_keys"] = "keep"
    project.run()
    assert project.totals_in_state() == {None: (8, 8)}


def test_one_key_for_all_and_a_key_that_follows_a_shuffle(project, topic):
    project.config["operators"] |= {
        "again": builtin("dedupe", "op", key=["count", "key"]),
        "all": builtin("aggregate", "again", key=None, aggregate=["count(*) AS n"]),
    }
    project.config["sinks"]["out"] = {"input": "all", "console": {}}
    shuffled = [line for line in project.check().stdout.splitlines() if "(shuffled)" in line]
    assert [line.split()[0] for line in shuffled] == ["rows", "again"]
    scatter(topic, ROWS)
    assert [row["n"] for row in project.run().rows] == list(range(1, len(ROWS) + 1))


def test_a_keyed_table_needs_no_partitioned_by(project, topic):
    changes = Changes(300, lanes=4)
    del project.config["operators"]
    project.source["schema"] = SCHEMA
    project.config["sinks"]["out"] = {"input": "rows", "table": keyed()}
    for _ in range(2):
        changes.send(topic, 1000)
        project.run()
    for name in FORMATS:
        assert by_key(project.read(name)) == changes.rows


def test_each_shard_loads_its_own_initial_state(project, topic):
    seed = [{"key": f"k{i}", "count": 1, "sum": 1000} for i in range(100)]
    (project.folder / "seed.jsonl").write_text("".join(json.dumps(row) + "\n" for row in seed))
    schema = {"key": "string", "count": "int64", "sum": "int64"}
    project.source["partitioned_by"] = "key"
    project.config["operators"]["op"]["initial_state"] = {
        "file": {"path": "seed.jsonl"},
        "schema": schema,
    }
    topic.send(ROWS)
    project.run()
    before = [{"key": row["key"], "amount": 1000} for row in seed]
    assert project.totals_in_state() == final_totals(before + ROWS)


def test_an_input_that_loads_first_has_loaded_in_all_shards(project, broker, topic):
    prices = broker.new_topic(2)
    project.config["sources"]["prices"] = {
        "kafka": {"brokers": prices.brokers, "topic": prices.name},
        "schema": {"key": "string", "price": "int64"},
    }
    inputs = {"rows": {}, "prices": {"load_first": True}}
    project.through(builtin("enrich", inputs, lookup="prices"))
    for price in (1, 2):
        filler = [{"key": f"other{i}", "price": 0} for i in range(40_000)]
        prices.send(filler + [{"key": f"k{i}", "price": price} for i in range(60)], partition=1)
        scatter(topic, ROWS)
        assert [row["price"] for row in project.run().rows] == [price] * len(ROWS)


def test_a_shard_without_rows_lets_time_pass_and_takes_no_late_row(project, topic):
    project.with_event_time(idle_timeout="1s")
    project.through(builtin("window", time="event", size="10s"))
    project.collect("rows.late")
    daemon = project.start()
    await_shares([daemon], 3)
    topic.send([{"key": f"k{i}", "time": at} for at in (5, 15) for i in range(9)], partition=0)
    assert [row["count"] for row in daemon.await_rows(9)] == [1] * 9
    daemon.await_metric("source_watermark_seconds", 15, shard=1)
    topic.send([{"key": "k0", "time": 6}], partition=1)
    daemon.await_metric("source_late_rows_total", 1)
    assert len(daemon.stop().rows) == 9
    assert len(project.collected("rows.late")) == 1


def test_input_after_a_drain(project, topic):
    project.with_event_time()
    project.through(builtin("window", time="event", size="10s"))
    for partition in range(4):
        topic.send([{"key": "k", "time": 10 * partition}], partition)
    assert len(project.run("--drain").rows) == 4
    topic.send([{"key": "k", "time": at} for at in (5, 45)], partition=0)
    assert "came after the checkpoint was drained" in project.run(code=2).error
    (row,) = project.run("--drain", "--after-drain").rows
    assert row["window_start"] == "1970-01-01T00:00:40Z"


def test_a_bounded_run_ends_though_timers_keep_sending(project, topic):
    project.config["operators"] = {
        "op": builtin("window", time="processing", size="1h", every="10ms"),
        "next": builtin("aggregate", "op", key="count", aggregate=["count(*) AS n"]),
    }
    project.config["sinks"]["out"] = {"input": "next", "discard": {}}
    with Load(topic, rows_a_tick=10, keys=500):
        wait_until(lambda: sum(end for _, end in topic.bounds()) > 100, "some rows")
        project.run()
    assert "only for reading" not in project.tool("checkpoint", "--pin", "end").log


def test_names_that_kafka_takes_for_the_same(project, topic):
    inputs = {"a": {"from": "rows"}, "b": {"from": "rows"}}
    project.config["operators"] |= {
        "j": builtin("enrich", inputs, lookup="b", columns=["amount AS other"]),
        "j_a": totals(),
    }
    topic.send(ROWS)
    project.run()
    project.assert_table_totals(ROWS)


def test_new_columns_reach_all_shards(project, topic):
    project.source["schema"] = "auto"
    project.through(builtin("dedupe"))
    topic.send([{"key": f"a{i}"} for i in range(30)], partition=1)
    assert len(project.run().rows) == 30
    topic.send([{"key": f"b{i}", "extra": i} for i in range(30)], partition=2)
    assert sorted(row["extra"] for row in project.run().rows) == list(range(30))


def test_rows_on_their_way_outlast_a_new_column_and_forbid_a_new_name(project, topic):
    leave_rows_on_their_way(project, topic, ROWS)
    project.source["schema"]["note"] = "string"
    renamed = json.loads(json.dumps(project.config))
    renamed["operators"] = {"sums": totals()}
    renamed["sinks"]["out"]["input"] = "sums"
    renamed["renamed_from"] = {"sums": "op"}
    before, project.config = project.config, renamed
    assert "rows on their way through op.shuffle" in project.run(code=2).error
    project.config = before
    project.run()
    project.config = renamed
    topic.send(ROWS)
    project.run()
    project.assert_table_totals(ROWS * 2)


def test_a_dropped_operator_comes_back_empty(project, topic):
    leave_rows_on_their_way(project, topic, ROWS)
    operators = project.config.pop("operators")
    project.config |= {"dropped": ["op", "out"], "sinks": {"no": {"input": "rows", "discard": {}}}}
    assert "`dropped: [op.shuffle]`" in project.run(code=2).error
    project.config["dropped"].append("op.shuffle")
    project.run()
    project.config |= {"operators": operators, "sinks": {"no": {"input": "op", "discard": {}}}}
    topic.send(ROWS[:10])
    project.run()
    assert project.totals_in_state() == final_totals(ROWS[:10])


def test_a_pin_at_rest_can_be_gone_back_to_and_another_only_read(project, broker, topic):
    topic.send(ROWS)
    project.run()
    project.tool("checkpoint", "--pin", "rest")
    leave_rows_on_their_way(project, topic, ROWS)
    assert "only for reading" in project.tool("checkpoint", "--pin", "busy").log
    refused = project.run("--to", "busy", command="rollback", code=2)
    assert "rows were on their way to the operator op" in refused.error
    project.tool("checkpoint", "--unpin", "busy")
    (old,) = broker.shuffle_topics(topic.name)
    project.run("--to", "rest", command="rollback")
    project.assert_table_totals(ROWS)
    project.run()
    project.assert_table_totals(ROWS * 2)
    (new,) = broker.shuffle_topics(topic.name)
    assert new.name != old.name

    project.config |= {"checkpoint": "copy", "sinks": {"out": {"input": "op", "console": {}}}}
    replayed = project.run("--available-now", "--from", project.place("checkpoint@rest")).rows
    assert as_totals(replayed) == running_totals(ROWS * 2) - running_totals(ROWS)


def test_running_shards_come_to_rest_for_a_pin(project, topic):
    project.config["batch_interval"] = "1h"
    daemon = project.start()
    await_shares([daemon], 3)
    with Load(topic, rows_a_tick=10, keys=40) as load:
        daemon.await_metric("source_records_total", 100)
        daemon.api("commit", method="POST")
        assert "only for reading" not in project.tool("checkpoint", "--pin", "live").log
        daemon.await_metric("source_records_total", daemon.metric("source_records_total") + 100)
    daemon.stop()
    project.run("--to", "live", command="rollback")
    assert 100 <= len(project.read("delta")) < len(load.rows)
    project.run()
    assert project.totals_in_state() == final_totals(load.rows)
    assert len(project.read("delta")) == len(load.rows)


def test_a_backup_at_rest_goes_on_and_a_strangers_record_is_passed_over(project, broker, topic):
    project.to(discard={})
    topic.send(ROWS)
    project.run()
    shutil.copytree(project.folder / "checkpoint", project.folder / "backup")
    (shuffle,) = broker.shuffle_topics(topic.name)
    shuffle.send([b"hello"], partition=0)
    topic.send(ROWS)
    assert "Tailrace has not written this record" in project.run().log
    project.delete("checkpoint")
    (project.folder / "backup").rename(project.folder / "checkpoint")
    broker.delete_topic(shuffle.name)
    assert "is gone" not in project.check("--connect").log
    project.run()
    assert project.totals_in_state() == final_totals(ROWS * 2)


def test_rows_that_the_brokers_have_lost_stop_the_shard(project, broker, topic):
    project.with_scripts()
    topic.send(scripts("throw"))
    project.run(code=1)
    broker.delete_topic(broker.shuffle_topics(topic.name)[0].name)
    project.collect("op.failed")
    assert "is gone, and 1 rows were on their way" in project.check("--connect").log
    assert "1 rows that shard" in project.run(code=1).error


def test_input_waits_for_a_shard_that_is_far_behind(project, broker, topic):
    project.with_scripts()
    project.config["group"] = {"max_backlog": "1KiB"}
    daemon = project.start()
    await_shares([daemon], 3)
    topic.send(scripts("throw"), partition=0)
    daemon.await_metric("shards_parked", 1)
    topic.send(scripts(*["set 1"] * 100), partition=1)
    daemon.until(
        lambda: topic.send(scripts("set 1"), 1) or "is behind by more than" in daemon.log, "a pause"
    )
    daemon.await_metric("sink_backpressure_seconds_total", 0.1, sink="op.shuffle")
    daemon.kill()
    project.collect("op.failed")
    project.run()
    assert len(project.collected("op.failed")) == 1
