"""kill -9 and rival owners: each row ends up once, and the totals right."""

import random
import signal
import subprocess
import time

import pytest

from tests.support.crash_points import DELETE_POINTS, TASK_POINTS, UPKEEP_POINTS
from tests.support.harness import FORMATS, TAILRACE, as_totals, running_totals, table, totals
from tests.support.load import Load
from tests.support.paths import SLOWDOWN

CRASH_POINTS = subprocess.check_output([TAILRACE, "crash-points"], text=True).split()
PUBLISHING_POINTS = CRASH_POINTS[CRASH_POINTS.index("plans-fenced") :]
# On which visit each run dies, for the points that a run does not pass again and again.
VISITS = {
    "checkpoint-created": [1],
    "table-created": [1],
    "target-created": [1],
    "epoch-created": [1, 1, 1],
    "fence-committed": [1, 1, 1],
    "state-restored": [1, 1, 1],
    "operators-written": [1, 1],
    "plans-fenced": [1, 1, 1],
}
POINTS_OF_A_NEW_CHECKPOINT = {
    "checkpoint-created",
    "table-created",
    "target-created",
    "operators-written",
}


# See test_seeding.py, test_sync.py, test_upkeep.py, test_exactly_once.py and test_sink_rejected.py,
# and the test of file sinks below.
POINTS_ELSEWHERE = {"initial-state-applied", "seed-committed", "mirror-file-placed", *UPKEEP_POINTS}
POINTS_ELSEWHERE |= {"inputs-learned", "routed-table-committed"}
POINTS_ELSEWHERE |= {"producer-fenced", "records-sent", "file-hidden", "rejected-rows-committed"}
# See test_shard_tasks.py.
POINTS_ELSEWHERE |= set(TASK_POINTS)
# See test_keyed_crashes.py.
POINTS_ELSEWHERE |= set(DELETE_POINTS)
# See test_rollback.py, test_erase.py, test_shuffle.py and test_rescale.py.
POINTS_ELSEWHERE |= set(CRASH_POINTS[CRASH_POINTS.index("savepoint-written") :])


def cases():
    for number, point in enumerate(p for p in CRASH_POINTS if p not in POINTS_ELSEWHERE):
        for own in FORMATS if point in PUBLISHING_POINTS else [FORMATS[number % 3]]:
            yield point, own


def prepare(project, broker, own, **table_options):
    topic = broker.new_topic(partitions=3)
    project.read_from(topic)
    project.through(totals(), table=table(own, retention="0s", **table_options))
    # Snapshots and clean-up run all the time, so that kills meet them too.
    project.config |= {"batch_interval": "20ms", "snapshot_interval": "60ms", "retention": "0s"}
    return topic


@pytest.mark.parametrize(("point", "own"), list(cases()))
def test_kill_at_each_crash_point(project, broker, point, own):
    topic = prepare(project, broker, own, partition_by=["key"])
    copy = broker.new_topic()
    kafka = {"brokers": broker.address, "topic": copy.name}
    project.config["sinks"]["copy"] = {"input": "op", "kafka": kafka}
    with Load(topic, rows_a_tick=10, keys=3) as load:
        if point not in POINTS_OF_A_NEW_CHECKPOINT:
            first = project.start()
            first.await_metric("sink_commits_total", 1)
            first.kill()
        for run, visit in enumerate(VISITS.get(point, [1, 4, 2])):
            crashed = project.start(TAILRACE_CRASH_AT=f"{point}:{visit}").wait(-signal.SIGKILL)
            assert f"reached the crash point {point}" in crashed.log
            if run == 1:
                project.delete("state")
    project.run()
    project.assert_table_totals(load.rows)
    assert as_totals(copy.rows()).keys() == running_totals(load.rows).keys()
    assert not list(project.folder.glob("checkpoint/shard-0/*/out/*-*")), "staged rows are left"


@pytest.mark.parametrize(
    "point", ["plan-written", "file-placed", "file-hidden", "plan-applied", "plan-done"]
)
def test_kill_while_publishing_files(project, broker, point):
    topic = prepare(project, broker, "delta")
    project.to(discard={})
    project.collect("op")
    taken = []
    with Load(topic, rows_a_tick=10, keys=3) as load:
        for visit in (1, 3, 2):
            project.start(TAILRACE_CRASH_AT=f"{point}:{visit}").wait(-signal.SIGKILL)
            # As a consumer does, which takes each file away.
            taken += project.collected("op")
            for file in project.folder.glob("op/*.jsonl"):
                file.unlink()
    project.run()
    assert as_totals(taken + project.collected("op")) == running_totals(load.rows)
    assert not list(project.folder.glob("op/.*"))


@pytest.mark.long
def test_fifty_kills_at_random_moments_under_load(project, broker):
    topic = prepare(project, broker, "delta")
    for own in FORMATS[1:]:
        project.config["sinks"][own] = {
            "input": "op",
            "table": table(own, path=own, retention="0s"),
        }
    project.collect("op")
    project.config["memory"] = "16MiB"
    rng = random.Random(2)
    kills_with_rows_read = 0
    with Load(topic, rows_a_tick=60 // SLOWDOWN, keys=20_000) as load:
        while kills_with_rows_read < 50:
            project.config["workers"] = rng.randint(1, 3)
            daemon = project.start()
            if rng.random() < 0.2:
                time.sleep(rng.uniform(0, 0.15))  # Somewhere in start-up and recovery.
            else:
                daemon.await_metric("source_records_total", 1)
                time.sleep(rng.uniform(0, 0.4))
                kills_with_rows_read += 1
            daemon.kill()
            if rng.random() < 0.3:
                project.delete("state")
    project.run()
    for path in ("table", *FORMATS[1:]):
        project.assert_table_totals(load.rows, path)
    assert as_totals(project.collected("op")) == running_totals(load.rows)


@pytest.mark.parametrize(
    ("point", "own"),
    [
        ("offsets-written", "delta"),
        ("batch-committed", "hudi"),
        ("snapshot-file-written", "delta"),
        ("expired-record-deleted", "iceberg"),
        ("delivery-prepared", "hudi"),
        ("plan-written", "delta"),
        ("file-placed", "delta"),
        ("iceberg-list-written", "iceberg"),
        ("iceberg-metadata-written", "delta"),
        ("hudi-inflight", "hudi"),
        ("compaction-prepared", "iceberg"),
        ("retirement-recorded", "hudi"),
        ("retired-file-deleted", "delta"),
    ],
)
def test_frozen_owner_wakes_after_a_take_over(project, broker, point, own):
    topic = prepare(project, broker, own)
    with Load(topic, rows_a_tick=10, keys=50) as load:
        old = project.start(TAILRACE_CRASH_AT=f"{point}:3:stop")
        old.await_log("reached the crash point")
        new = project.start("--take-over")
        new.await_metric("sink_commits_total", 4)
        old.process.send_signal(signal.SIGCONT)
        assert "taken over the checkpoint" in old.wait(1).error
        new.await_metric("sink_commits_total", 8)
        assert "in use by another daemon" in project.run(code=2).error
        new.stop()
    project.delete("state")
    project.run()
    project.assert_table_totals(load.rows)
