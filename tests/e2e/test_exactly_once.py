"""Exactly-once output to Kafka, as a reader of committed records sees it."""

import json
import shutil
import signal
import time

import pytest
from confluent_kafka import Producer

from tests.support.harness import FORMATS, as_totals, numbered, running_totals, table, totals
from tests.support.kafka import Topic, running_broker
from tests.support.load import Load


@pytest.fixture
def topics(project, broker):
    source, sink = broker.new_topic(partitions=2), broker.new_topic(partitions=3)
    project.read_from(source)
    project.write_to(sink, key="key")
    return source, sink


def settings_of(project):
    return project.config["sinks"]["out"]["kafka"]


def crash(project, point):
    project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT=point)


def test_rows_and_marker_arrive_together(project, broker, topics):
    source, sink = topics
    source.send(numbered(1, 2), partition=1)
    project.run()
    project.run()
    assert sink.rows() == numbered(1, 2)
    (marker,) = Topic(broker, f"_tailrace.test.out.{sink.name}", 1).rows()
    assert (marker["pipeline"], marker["sink"], marker["version"]) == ("test", "out", 1)
    assert sorted(marker["offsets"]["rows"].values()) == [0, 2]


@pytest.mark.parametrize("point", ["records-sent", "plan-applied"])
def test_downtime_beyond_the_transactions_timeout(project, topics, point):
    source, sink = topics
    settings_of(project)["properties"] = {"transaction.timeout.ms": 2000}
    source.send(numbered(*range(100)))
    crash(project, point)
    time.sleep(3)
    assert len(sink.rows()) == (0 if point == "records-sent" else 100)
    project.run()
    assert sink.rows() == numbered(*range(100))


@pytest.mark.parametrize(
    "point",
    [
        "batch-committed",
        "producer-fenced",
        "plan-written",
        "records-sent",
        "plan-applied",
        "plan-done",
    ],
)
def test_kill_at_each_step(project, topics, point):
    source, sink = topics
    project.through(totals(), kafka=settings_of(project))
    with Load(source, rows_a_tick=10, keys=5) as load:
        for visit in (1, 1) if point == "producer-fenced" else (1, 4, 2):
            project.start(TAILRACE_CRASH_AT=f"{point}:{visit}").wait(-signal.SIGKILL)
    project.run()
    assert as_totals(sink.rows()) == running_totals(load.rows)


@pytest.mark.parametrize("point", ["producer-fenced:1", "plan-written:3", "records-sent:3"])
def test_frozen_daemon_is_fenced(project, topics, point):
    source, sink = topics
    project.through(totals(), kafka=settings_of(project))
    with Load(source, rows_a_tick=10, keys=5) as load:
        old = project.start(TAILRACE_CRASH_AT=f"{point}:stop")
        old.await_log("reached the crash point")
        new = project.start("--take-over")
        new.await_metric("sink_commits_total", 3)
        old.process.send_signal(signal.SIGCONT)
        assert "taken over the checkpoint" in old.wait(1).error
        new.await_metric("sink_commits_total", new.metric("sink_commits_total") + 3)
        new.stop()
    project.run()
    assert as_totals(sink.rows()) == running_totals(load.rows)


@pytest.mark.parametrize("fault", ["lose_next_ends_reply", "land_next_end_late", "timeout"])
def test_commit_of_unknown_fate(project, broker, topics, fault):
    source, sink = topics
    kafka = settings_of(project) | {"brokers": broker.proxy.address}
    project.through(totals(), kafka=kafka | {"properties": {"transaction.timeout.ms": 1500}})
    with Load(source, rows_a_tick=10, keys=20) as load:
        daemon = project.start()
        for _ in range(2):
            daemon.await_metric("sink_commits_total", daemon.metric("sink_commits_total") + 2)
            proxy = broker.proxy
            fired = proxy.delay_next_end(2.5) if fault == "timeout" else getattr(proxy, fault)()
            assert fired.wait(30)
        daemon.stop()
    project.run()
    assert as_totals(sink.rows()) == running_totals(load.rows)


def test_backlog_that_outlasts_a_transaction_leaves_in_smaller_ones(project, broker, topics):
    source, sink = topics
    slow = {"transaction.timeout.ms": 1500, "compression.type": "none", "batch.size": 20_000}
    settings_of(project).update(brokers=broker.proxy.address, properties=slow)
    rows = [{"key": "k" * 500, "amount": amount} for amount in range(1000)]
    with broker.proxy.throttled(200_000):
        daemon = project.start().await_ready()
        with broker.proxy.cut():
            for sent in range(0, len(rows), 50):
                source.send(rows[sent : sent + 50], partition=0)
                daemon.await_metric("source_records_total", sent + 50)
                daemon.await_commit()
        daemon.await_log("outlasted `transaction.timeout.ms`")
        daemon.until(lambda: daemon.metric("sink_backlog_bytes") == 0, "an empty backlog")
        daemon.stop()
    assert sink.rows() == rows


def test_record_that_kafka_refuses_waits_in_the_checkpoint(project, topics):
    source, sink = topics
    rows = [{"key": "k", "amount": 1}, {"key": "x" * 2000, "amount": 2}]
    source.send(rows, partition=0)
    settings_of(project)["properties"] = {"message.max.bytes": 1000}
    assert "`message.max.bytes`" in project.run(code=1).error
    assert sink.rows() == []
    del settings_of(project)["properties"]
    project.run()
    assert sorted(sink.rows(), key=lambda row: row["amount"]) == rows


def test_backlog_larger_than_memory_keeps_its_order(project, broker):
    sink = broker.new_topic()
    rows = numbered(*range(200_000))
    project.add_file(rows)
    project.config["memory"] = "16MiB"
    project.write_to(sink)
    project.run()
    assert sink.rows() == rows


def test_marker_is_found_behind_other_records_and_open_transactions(project, broker, topics):
    source, sink = topics
    markers = broker.new_topic(config={"cleanup.policy": "compact"})
    settings_of(project)["marker_topic"] = markers.name
    other = Producer(broker.settings | {"transactional.id": markers.name})
    other.init_transactions(30)
    project.run()
    source.send(numbered(1))
    frozen = project.start(TAILRACE_CRASH_AT="plan-written:1:stop")
    frozen.await_log("reached the crash point")
    other.begin_transaction()
    other.produce(markers.name, "{}", key="another")
    other.flush(30)
    frozen.process.send_signal(signal.SIGCONT)
    frozen.await_metric("sink_commits_total", 1)
    frozen.kill()
    for done in project.folder.glob("checkpoint/*/plans/out/*.done"):
        done.unlink()
    markers.send([{"key": "another"}] * 500)
    daemon = project.start("--available-now")
    time.sleep(1.5)
    assert daemon.running
    other.abort_transaction(30)
    daemon.wait()
    assert sink.rows() == numbered(1)


def test_marker_topic_that_would_forget_is_refused(project, broker, topics):
    settings_of(project)["marker_topic"] = broker.new_topic().name
    assert "cleanup.policy=delete" in project.run(code=2).error


def test_daemon_with_a_lost_checkpoint_is_fenced(project, topics):
    source, sink = topics
    source.send(numbered(1))
    old = project.start()
    old.await_metric("sink_commits_total", 1)
    old.process.send_signal(signal.SIGSTOP)
    project.config["checkpoint"] = "another"
    project.config["sinks"]["out"]["on_other_checkpoint"] = "resume"
    source.send(numbered(2))
    project.run()
    old.process.send_signal(signal.SIGCONT)
    assert "another checkpoint has taken over" in old.wait(1).error
    assert sink.rows() == numbered(1, 2)


def resume_all(project):
    for sink in project.config["sinks"].values():
        sink["on_other_checkpoint"] = "resume"


@pytest.mark.parametrize("own", FORMATS)
def test_lost_checkpoint_resumes_each_sink_from_its_own_marker(project, topics, own):
    source, sink = topics
    project.config["sinks"]["lake"] = {"input": "rows", "table": table(own, commit_interval="1h")}
    source.send(numbered(1, 2))
    project.run()
    daemon = project.start()
    for amount in (3, 4):  # The table takes the first, and then waits for its interval.
        source.send(numbered(amount))
        daemon.until(lambda amount=amount: len(sink.rows()) == amount, "the topic's rows")
        daemon.await_metric("sink_commits_total", 1, sink="lake")
    daemon.kill()
    assert len(project.read(own)) == 3
    project.delete("checkpoint")
    source.send(numbered(5))
    assert "or `resume`" in project.run(code=2).error

    resume_all(project)
    crash(project, "state-applied")
    assert "read 2 records" in project.run().log
    assert sink.rows() == numbered(1, 2, 3, 4, 5)
    for name in FORMATS:
        assert sorted(row["amount"] for row in project.read(name)) == [1, 2, 3, 4, 5]


def test_restored_backup_rebuilds_its_state_and_repeats_no_row(project, topics):
    source, sink = topics
    project.through(totals(), kafka=settings_of(project))
    project.config["sinks"]["lake"] = {"input": "op", "table": table()}
    source.send(numbered(1, 2))
    crash(project, "plan-written")
    shutil.copytree(project.folder / "checkpoint", project.folder / "backup")
    for amount in (3, 4):
        source.send(numbered(amount))
        project.run()
    project.delete("checkpoint")
    (project.folder / "backup").rename(project.folder / "checkpoint")
    source.send(numbered(5))
    assert "restoring a backup" in project.run(code=2).error
    resume_all(project)
    project.run()
    assert as_totals(sink.rows()) == running_totals(numbered(1, 2, 3, 4, 5))
    project.assert_table_totals(numbered(1, 2, 3, 4, 5))


def test_files_cannot_be_resumed(project, broker):
    sink = broker.new_topic()
    project.add_file(numbered(1))
    project.write_to(sink)
    project.run()
    project.delete("checkpoint")
    resume_all(project)
    assert "does not say how far the source rows was read" in project.run(code=2).error
    project.config["sinks"]["out"]["on_other_checkpoint"] = "append"
    project.run()
    assert [json.loads(message.value()) for message in sink.messages()] == numbered(1, 1)


def test_a_marker_topic_that_is_slow_to_appear_is_waited_for(project, broker):
    topic = broker.new_topic()
    project.write_to(topic, brokers=broker.addresses["PROXIED"], marker_topic=f"{topic.name}-marks")
    project.add_file([{"key": "k", "amount": 1}])
    was_asked = broker.proxy.pretend_next_creation()
    daemon = project.start("--available-now")
    assert was_asked.wait(30)
    time.sleep(3)
    broker.new_topic(name=f"{topic.name}-marks", config={"cleanup.policy": "compact"})
    daemon.wait()
    assert len(topic.rows()) == 1


def test_too_few_brokers_for_the_marker_topic_is_a_fault_that_may_pass(project, tmp_path_factory):
    log = tmp_path_factory.mktemp("broker") / "broker.log"
    with running_broker(log, {"default.replication.factor": 2}) as alone:
        project.write_to(alone.new_topic())
        assert "Check that all brokers are up" in project.run(code=1).error
