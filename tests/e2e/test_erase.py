"""`tailrace erase`: no byte of the key is left, and all else is as it was."""

import os
import shutil
import signal

import pytest

from tests.support.byte_search import forms_of, places_of
from tests.support.harness import FORMATS, final_totals, sessions, table, totals
from tests.support.lake import contents
from tests.support.load import Load
from tests.support.undo import SECRET_KEY, SECRET_VALUE, Secrets, kill_at, without_secret

# Each attempt gets a step further than the one before.
ERASURE_STEPS = [
    "epoch-created",
    "fence-committed",
    "erasure-begun",
    "changelog-rewritten",
    "snapshot-file-written",
    "snapshot-rewritten",
    "snapshot-rewritten:2",
    "snapshot-written",
    "offsets-written",
    "batch-committed",
    "erasure-committed",
    "erased-file-deleted",
]


@pytest.mark.parametrize(("language", "shards"), [("cpp", 2), ("python", 1)])
def test_stopped_with_a_kill_at_each_step(project, broker, language, shards):
    secrets = Secrets(project, broker, language, shards)
    secrets.make_history()
    expected = without_secret(secrets.states())
    secrets.assert_found()

    kill_at(project, "erasure-requested", "erase", *secrets.FLAGS)
    attempts = [("erase", *secrets.FLAGS), ("run", "--available-now")]
    for number, point in enumerate(ERASURE_STEPS):
        kill_at(project, point, *attempts[number % 2 if shards == 1 else 0])
    if shards == 1:
        project.run()
    else:
        assert secrets.erase().stdout.startswith("erased:")
    secrets.assert_gone()
    assert secrets.states() == expected
    reports = project.tool("checkpoint").rows
    counts = [report["operators"]["op"]["variables"]["value"]["rows"] for report in reports]
    assert sum(counts) == len(secrets.OTHERS)

    project.run("--to", "early", command="rollback")
    assert secrets.state() == expected[1]
    secrets.assert_gone()
    assert secrets.erase().stdout.startswith("not found:")


@pytest.mark.parametrize(("language", "shards"), [("cpp", 1), ("python", 2)])
def test_running(project, broker, language, shards):
    secrets = Secrets(project, broker, language, shards)
    project.to(table=table(commit_interval="1h"))
    project.config["batch_interval"] = "20ms"
    daemon = project.start()
    for number in range(3):
        secrets.send(f"append {number}", secrets.OTHERS)
        secrets.send(f"put {SECRET_VALUE} {number} timer {SECRET_VALUE} 3600000", [SECRET_KEY])
        daemon.await_metric("source_records_total", (number + 1) * (len(secrets.OTHERS) + 1))
        daemon.await_commit()
    daemon.until(lambda: "snapshot-files" in places_of(SECRET_VALUE, project), "a snapshot")
    secrets.assert_found()
    assert "output" in places_of(SECRET_VALUE, project)

    said = secrets.erase().stdout
    assert said.startswith("erased:")
    assert "rows that wait" not in said
    secrets.assert_gone()

    secrets.send("append 9", [SECRET_KEY, secrets.OTHERS[0]])
    daemon.await_metric("source_records_total", 3 * (len(secrets.OTHERS) + 1) + 2)
    daemon.stop()
    for name in FORMATS:
        rows = project.read(name)
        assert len(rows) == 3 * (len(secrets.OTHERS) + 1) + 2
        last = {
            row["key"]: (row["list"], row["map"], row["timers"]) for row in rows if 9 in row["list"]
        }
        assert last == {SECRET_KEY: ([9], [], []), secrets.OTHERS[0]: ([0, 1, 2, 9], [], [])}


def test_under_load_no_other_row_is_lost_or_doubled(project, broker):
    topic = broker.new_topic(partitions=2)
    project.read_from(topic)
    project.through(totals(), table=table())
    project.config |= {"batch_interval": "20ms", "snapshot_interval": "60ms", "retention": "200ms"}
    secret = [{"key": SECRET_KEY, "amount": 1}]
    topic.send(secret)
    with Load(topic, rows_a_tick=10, keys=50) as load:
        daemon = project.start()
        daemon.await_metric("sink_commits_total", 5)
        assert places_of(SECRET_KEY, project)
        project.run(*Secrets.FLAGS, command="erase")
        daemon.await_metric("sink_commits_total", daemon.metric("sink_commits_total") + 5)
        daemon.kill()
    project.run()
    assert not places_of(SECRET_KEY, project)
    project.assert_table_totals(secret + load.rows)
    assert project.totals_in_state() == final_totals(load.rows)


def test_other_keys_still_expire_and_fire_their_timers(project):
    project.with_scripts(params={"ttl": "1500ms"})
    keys = [SECRET_KEY, *(f"k{number}" for number in range(500))]
    project.add_file({"key": key, "script": "set 1 timer tick 1500"} for key in keys)
    project.run()
    project.run(*Secrets.FLAGS, command="erase")
    daemon = project.start()
    assert {row["key"] for row in daemon.await_rows(500)} == set(keys[1:])
    daemon.until(lambda: daemon.metric("operator_state_rows") == 0, "all values to expire")
    assert len(daemon.stop().rows) == 500


def test_an_old_owner_and_its_local_state_do_not_bring_the_key_back(project):
    project.through(totals(), discard={})
    project.add_file([{"key": SECRET_KEY, "amount": 1}, {"key": "k", "amount": 1}])
    project.run()
    project.tool("checkpoint", "--pin", "first")
    for machine in ("second", "third"):
        shutil.copytree(project.folder / "state", project.folder / machine)
    old = project.start().await_ready()
    old.process.send_signal(signal.SIGSTOP)
    project.run(*Secrets.FLAGS, "--take-over", command="erase")
    old.process.send_signal(signal.SIGCONT)
    assert "taken over the checkpoint" in old.wait(1).error
    assert not places_of(SECRET_KEY, project)

    project.config["state_dir"] = "second"
    project.add_file([{"key": SECRET_KEY, "amount": 5}])
    project.run()
    assert project.totals_in_state() == {SECRET_KEY: (1, 5), "k": (1, 1)}
    project.config["state_dir"] = "third"
    project.run("--to", "first", command="rollback")
    assert project.totals_in_state() == {"k": (1, 1)}


def test_it_follows_a_renamed_operator_and_leaves_its_namesake(project):
    project.through(totals(), discard={})
    project.add_file([{"key": SECRET_KEY, "amount": 1}])
    project.run()
    project.tool("checkpoint", "--pin", "first")
    project.config |= {"operators": {"new": totals()}, "renamed_from": {"new": "op"}}
    project.config["sinks"]["out"]["input"] = "new"
    project.run()
    del project.config["renamed_from"]
    project.config["operators"]["op"] = totals()
    project.config["sinks"]["more"] = {"input": "op", "discard": {}}
    project.add_file([{"key": SECRET_KEY, "amount": 2}])
    project.run()

    project.run("--operator", "new", "--key", SECRET_KEY, command="erase")
    assert project.totals_in_state("--batch", "first") == {}
    assert project.totals_in_state() == {SECRET_KEY: (1, 2)}


def test_rows_that_wait_for_a_sink_are_reported_and_still_delivered(project):
    project.through(totals(), table=table(partition_by=["key"]))
    rows = [{"key": SECRET_KEY, "amount": 1}]
    project.add_file(rows)
    kill_at(project, "delivery-prepared", "run", "--available-now")
    said = project.run(*Secrets.FLAGS, command="erase").stdout
    assert "not erased: rows that wait in the checkpoint for sink out" in said
    project.run()
    project.assert_table_totals(rows)
    assert places_of(SECRET_KEY, project) == {"plans"}
    assert "rows that wait" not in project.run(*Secrets.FLAGS, command="erase").stdout
    assert not places_of(SECRET_KEY, project)


def test_from_a_keyed_table(project):
    keyed = {"primary_key": "key", "order_by": "amount", "delete_when": "amount = 9"}
    project.to(table=table(write_mode="copy-on-write", retention="0s", **keyed))
    project.add_file([{"key": SECRET_KEY, "amount": 1}, {"key": "k", "amount": 1}])
    project.run()
    flags = ("--operator", "out-index", "--key", SECRET_KEY)
    assert "Delete the row first" in project.run(*flags, command="erase", code=2).error
    project.tool("checkpoint", "--pin", "old")
    project.add_file([{"key": SECRET_KEY, "amount": 9}])
    project.run()
    assert "Remove the pins first" in project.run(*flags, command="erase", code=2).error
    assert len(list(project.folder.glob("table/*.parquet"))) == 2

    project.tool("checkpoint", "--unpin", "old")
    assert places_of(SECRET_KEY, project)
    project.run(*flags, command="erase")
    assert not places_of(SECRET_KEY, project)
    project.run()
    assert len(list(project.folder.glob("table/*.parquet"))) == 1
    project.add_file([{"key": "k", "amount": 2}])
    project.run()
    for name in FORMATS:
        assert [(row["key"], row["amount"]) for row in project.read(name)] == [("k", 2)]


def test_refusals_change_nothing(project):
    project.through(totals(), discard={})
    assert "there is no checkpoint" in project.run(*Secrets.FLAGS, command="erase", code=2).error
    project.add_file([{"key": SECRET_KEY, "amount": 1}])
    project.run()
    (changelog,) = project.folder.glob("checkpoint/shard-0/changelog/*")
    assert any(SECRET_KEY.encode() in form for form in forms_of(changelog.read_bytes()))
    changelog.write_bytes(changelog.read_bytes()[:-1])
    before = contents(project.folder / "checkpoint")
    for flags, code, words in [
        (("--operator", "po", "--key", "k"), 2, "no operator 'po'"),
        (("--operator", "op", "--key", "a", "--key", "b"), 2, "one value for each of its columns"),
        (Secrets.FLAGS, 1, f"{changelog} is damaged"),
    ]:
        assert words in project.run(*flags, command="erase", code=code).error
    assert contents(project.folder / "checkpoint") == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_root_is_kept_from_leaving_files_that_the_daemon_cannot_change(project):
    project.through(totals(), discard={})
    project.run()
    os.chown(project.folder / "checkpoint/shard-0", 1234, 1234)
    for command, flags in (("erase", Secrets.FLAGS), ("rollback", ("--to", "pin"))):
        assert "Run this as that user" in project.run(*flags, command=command, code=2).error


def test_it_takes_the_key_of_an_earlier_operator_of_that_name(project):
    project.through(totals(), discard={})
    project.add_file([{"key": SECRET_KEY, "amount": 1}])
    project.run()
    project.tool("checkpoint", "--pin", "first")
    first = project.config
    project.config = first | {"operators": {}, "dropped": ["op"]}
    project.config["sinks"] = {"out": {"input": "rows", "discard": {}}}
    project.run()
    project.config = first | {"operators": {"op": totals() | {"key": ["key", "amount"]}}}
    project.run()
    assert places_of(SECRET_KEY, project)
    assert "erased: the key" in project.run(*Secrets.FLAGS, command="erase").stdout
    assert places_of(SECRET_KEY, project) == set()


def test_it_does_not_report_late_rows_again(project):
    project.with_event_time()
    project.through(sessions())
    project.add_file({"key": SECRET_KEY, "time": time} for time in (1000, 0))
    daemon = project.start()
    daemon.await_log("1 late rows")
    project.run(*Secrets.FLAGS, command="erase")
    daemon.until(lambda: daemon.log.count("info running") == 2, "the restart")
    assert daemon.stop().log.count("late rows") == 1
