"""`tailrace rollback`: after it, all is as if the bad handler had never run."""

import signal

import pyarrow as pa
import pytest
from confluent_kafka import TopicPartition
from deltalake import DeltaTable, write_deltalake

from tests.support.harness import FORMATS, Project, as_totals, running_totals, table, totals
from tests.support.lake import assert_rows, bag, contents, delta_files
from tests.support.load import Load
from tests.support.undo import Deployment, kill_at

# In the order in which a rollback of two shards and three sinks passes them. Each attempt gets a
# step further than the one before.
STEPS_TO_DECIDE = ["epoch-created", "fence-committed", "rollback-requested"]
STEPS_OF_STATE = [
    "state-restored",
    "operators-written",
    "snapshot-file-written",
    "snapshot-written",
    "offsets-written",
    "batch-committed",
    "rollback-committed",
]
STEPS_OF_TABLES = ["plans-fenced", "delivery-prepared", "plan-written", "retirement-recorded"]
STEPS_OF_FORMAT = {
    "delta": [],
    "iceberg": ["iceberg-manifest-written", "iceberg-list-written", "iceberg-metadata-written"],
    "hudi": ["hudi-requested", "hudi-inflight", "hudi-partitions-marked"],
}
LAST_STEPS = ["plan-applied", "plan-done", "rollback-published", "file-placed"]
LAST_STEPS += ["routed-table-committed", "rollback-done"]


def go_wrong(deployment):
    """Returns the rows up to the pin."""
    deployment.send()
    deployment.project.run()
    pinned = deployment.pin()
    deployment.deploy(is_bad=True)
    deployment.send(("k0", "k4", "k5"))
    deployment.project.run()
    deployment.deploy(is_bad=False)
    return pinned


def all_files(project):
    folders = ("checkpoint", "log", "latest")
    return {name: contents(project.folder / name) for name in folders}


@pytest.mark.parametrize(
    ("own", "language", "mode"),
    [
        ("delta", "python", "merge-on-read"),
        ("iceberg", "cpp", "copy-on-write"),
        ("hudi", "cpp", "merge-on-read"),
    ],
)
def test_a_kill_at_each_step_and_then_the_command_or_a_run(project, broker, own, language, mode):
    deployment = Deployment(project, broker, own, language, 2, routed=True, write_mode=mode)
    deployment.send()
    project.run()
    pinned = deployment.pin()
    deployment.deploy(is_bad=True)
    deployment.send(("k0", "k4", "k5"))
    kill_at(project, "savepoint-written", "run", "--available-now")
    project.run()
    with pytest.raises(AssertionError):
        deployment.assert_table("log", as_rows(deployment.rows))
    deployment.deploy(is_bad=False)

    for point in STEPS_TO_DECIDE:
        kill_at(project, point, "rollback", "--to", "good")
    assert "middle of a rollback" in project.tool("checkpoint", "--unpin", "good", code=2).error
    attempts = [("rollback", "--to", "good"), ("run", "--available-now")]
    steps = [*STEPS_OF_STATE, *STEPS_OF_TABLES, *STEPS_OF_FORMAT[own], *LAST_STEPS]
    for number, point in enumerate(steps, FORMATS.index(own)):
        kill_at(project, point, *(attempts[number % 2] if point != steps[-1] else attempts[0]))
    if own != "iceberg":
        kill_at(project, "target-synced", *attempts[0])
        deployment.roll_back()
        deployment.assert_has(pinned)
    assert "no longer shows" not in project.run().log
    deployment.assert_has(deployment.rows)
    project.tool("checkpoint", "--verify")


def as_rows(records):
    return [{"key": k, "count": n, "sum": s} for k, n, s in running_totals(records)]


@pytest.mark.parametrize(("own", "shards"), [("delta", 2), ("hudi", 1)])
def test_a_pin_under_load_outlasts_compaction_and_clean_up(project, broker, own, shards):
    deployment = Deployment(project, broker, own, shards=shards)
    project.config |= {"batch_interval": "10ms", "snapshot_interval": "100ms", "retention": "0s"}
    del project.config["sinks"]["log"]["table"]["partition_by"]
    for sink in project.config["sinks"].values():
        sink["table"]["commit_interval"] = "80ms"
    with Load(deployment.topic, rows_a_tick=5, keys=400) as load:
        daemon = project.start()
        daemon.await_metric("sink_commits_total", 4, sink="latest")
        deployment.pin()
        daemon.await_metric("sink_commits_total", daemon.metric("sink_commits_total") + 4)
        daemon.stop()
        deployment.deploy(is_bad=True)
        daemon = project.start()
        for sink in ("log", "latest"):
            daemon.await_metric("sink_compactions_total", 2, sink=sink)
        daemon.kill()

    state = project.totals_in_state("--batch", "good")
    deployment.roll_back()
    counts = dict.fromkeys(state, 0)
    pinned = []
    for row in load.rows:
        if counts.get(row["key"], 0) < state.get(row["key"], (0,))[0]:
            counts[row["key"]] += 1
            pinned.append(row)
    assert 0 < len(pinned) < len(load.rows)
    deployment.assert_has(pinned)

    deployment.deploy(is_bad=False)
    project.tool("checkpoint", "--unpin", "good")
    project.run()
    deployment.assert_has(load.rows)
    assert not list(project.folder.glob("*/_tailrace/savepoints/*"))


def test_it_says_what_stays_and_sends_no_row_that_still_waited(project, broker):
    deployment = Deployment(project, broker, "delta")
    copy = broker.new_topic()
    kafka = {"brokers": broker.address, "topic": copy.name, "delivery": "exactly-once"}
    project.config["sinks"]["copy"] = {"input": "op", "kafka": kafka}
    project.collect("op")
    # One batch for each run, so that the kill after the first finds all rows committed.
    project.config["batch_interval"] = "1h"
    # At the pin and after it, committed rows wait for every sink.
    project.run()
    deployment.send()
    kill_at(project, "batch-committed", "run", "--available-now")
    pinned = deployment.pin()
    assert project.totals_in_state()
    assert not copy.rows()
    deployment.deploy(is_bad=True)
    deployment.send()
    kill_at(project, "batch-committed", "run", "--available-now")
    assert project.totals_in_state() != project.totals_in_state("--batch", "good")

    said = deployment.roll_back().stdout
    assert "not undone: sink copy: a topic keeps the records" in said
    assert "not undone: sink op: its files since the pin stay" in said
    deployment.assert_has(pinned)
    deployment.deploy(is_bad=False)
    project.run()
    deployment.assert_has(deployment.rows)
    assert as_totals(copy.rows()) == running_totals(deployment.rows)


def test_other_writers_rows_stay_and_their_rewrites_are_refused(project, broker, tmp_path):
    deployment = Deployment(project, broker, "delta")
    log = project.config["sinks"]["log"]
    log["table"] |= {"targets": ["iceberg"], "partition_by": []}
    path = project.folder / "log"
    pinned = go_wrong(deployment)
    theirs = [{"key": "engine", "count": 1, "sum": 1}]
    write_deltalake(path, pa.Table.from_pylist(theirs), mode="append")
    second = Project(tmp_path / "second")
    second.through(totals(), table=table(path=str(path), targets=[]), on_other_checkpoint="append")
    records = [{"key": "pipeline", "amount": 1}] * 10
    for record in records:
        second.add_file([record])
        second.run()
    assert any("_1-0-0_" in file for file in delta_files(path)), "the second one has compacted"

    assert "another writer has changed" in deployment.roll_back().stdout
    assert_rows(path, as_rows(pinned + records) + theirs, ["delta", "iceberg"])

    project.run()
    DeltaTable(path).optimize.compact()
    before = all_files(project)
    refusal = deployment.roll_back(code=2).error
    assert f"sink log: the table {path} has got 6 rows" in refusal
    assert "Undo that commit" in refusal
    assert all_files(project) == before


def test_refusals_change_nothing(project, broker):
    deployment = Deployment(project, broker, "iceberg")
    go_wrong(deployment)
    deployment.pin("bad")
    for _ in range(2):
        last = project.tool("checkpoint").rows[0]["batch"]
        deployment.send()
        project.run()
    project.tool("checkpoint", "--pin", "late", "--batch", last)

    def assert_refused(words, to="good"):
        before = all_files(project)
        assert words in deployment.roll_back(to=to, code=2).error
        assert all_files(project) == before

    assert_refused("has no pin 'god'", to="god")
    assert_refused("--to takes a pin", to="3")
    assert_refused("already had later rows when the pin was set", to="late")
    latest = project.config["sinks"].pop("latest")
    assert_refused("had the sink latest at the pin")
    project.config["sinks"]["latest"] = latest
    daemon = project.start().await_ready()
    assert "in use by a daemon" in deployment.roll_back(code=2).error
    daemon.stop()
    deployment.roll_back()
    assert_refused("an earlier rollback has undone", to="bad")

    project.run()
    cuts = [TopicPartition(deployment.topic.name, partition, -1) for partition in range(2)]
    for deleted in broker.admin.delete_records(cuts).values():
        deleted.result()
    before = all_files(project)
    assert "source rows cannot be read again" in deployment.roll_back(code=1).error
    assert all_files(project) == before


def test_a_pin_is_too_late_once_a_plan_has_passed_it(project):
    project.to(table=table(primary_key="key"))
    project.run()
    last = project.tool("checkpoint").rows[0]["batch"]
    project.add_file([{"key": "a", "amount": 1}])
    kill_at(project, "plan-written", "run", "--available-now")
    project.tool("checkpoint", "--pin", "late", "--batch", last)
    assert "already had later rows" in project.run("--to", "late", command="rollback", code=2).error


@pytest.mark.parametrize(("point", "own"), [("hudi-inflight", "hudi"), ("plan-written", "delta")])
def test_a_frozen_owner_adds_nothing_when_it_wakes(project, broker, point, own):
    deployment = Deployment(project, broker, own)
    pinned = go_wrong(deployment)
    deployment.deploy(is_bad=True)
    deployment.send()
    old = project.start(TAILRACE_CRASH_AT=f"{point}:1:stop")
    old.await_log("reached the crash point")
    deployment.roll_back("--take-over")
    old.process.send_signal(signal.SIGCONT)
    assert "taken over the checkpoint" in old.wait(1).error
    deployment.assert_has(pinned)
    deployment.deploy(is_bad=False)
    project.run()
    deployment.assert_has(deployment.rows)


def test_it_undoes_a_changed_pipeline_and_equals_a_run_that_never_had_it(project, tmp_path):
    clean = Project(tmp_path / "clean")
    for one in (project, clean):
        one.through(totals(), table=table())
        one.add_file([{"key": "a", "amount": 1}])
        one.run()
    project.tool("checkpoint", "--pin", "good")
    good = project.config
    project.config = good | {
        "operators": {"renamed": totals(column="amount")},
        "sinks": {"out": {"input": "renamed", "table": table()}},
        "dropped": ["op"],
    }
    for one in (project, clean):
        one.add_file([{"key": "a", "amount": 2}, {"key": "b", "amount": 3}])
        one.run()
    project.config = good
    assert "does not fit" in project.run(code=2).error

    second = project.folder / "in/00001.jsonl"
    away = second.rename(project.folder / "away")
    refusal = project.run("--to", "good", command="rollback", code=2).error
    assert "the file 00001.jsonl was read since then, and is gone" in refusal
    away.rename(second)
    project.run("--to", "good", command="rollback")
    project.run()
    assert project.totals_in_state() == clean.totals_in_state() == {"a": (2, 3), "b": (1, 3)}
    for name in FORMATS:
        assert bag(project.read(name)) == bag(clean.read(name))


@pytest.mark.parametrize("options", [{}, {"primary_key": "key"}])
def test_a_table_that_the_sink_did_not_write_is_refused(project, options):
    rows = [{"key": "a", "amount": 1}, {"key": "b", "amount": 2}]
    project.to(table=table(**options))
    project.add_file(rows[:1])
    project.run()
    project.tool("checkpoint", "--pin", "good")
    project.add_file(rows[1:])
    project.run()
    project.to(table=table(path="typo", **options))
    refusal = project.run("--to", "good", command="rollback", code=2).error
    assert "lacks what the sink has last written" in refusal
    assert not (project.folder / "typo").exists()
    project.to(table=table(**options))
    project.run()
    assert sorted(row["key"] for row in project.read("delta")) == ["a", "b"]


def test_the_rows_of_a_file_that_is_gone_can_be_given_up(project):
    project.to(table=table())
    file = project.add_file([{"key": "a", "amount": 1}])
    project.run()
    project.tool("checkpoint", "--pin", "good")
    file.write_text(file.read_text() * 2)
    project.run()
    file.unlink()
    assert "on_replaced: reread" in project.run("--to", "good", command="rollback", code=2).error
    file.touch()
    project.source["file"]["on_replaced"] = "reread"
    project.run("--to", "good", command="rollback")
    project.run()
    assert len(project.read("delta")) == 1
