"""kill -9 at each step of a keyed table's commits, compactions and clean-ups."""

import random
import signal

import pytest

from tests.support.changes import SCHEMA, Changes, by_key, keyed
from tests.support.crash_points import DELETE_POINTS, UPKEEP_POINTS
from tests.support.harness import FORMATS
from tests.support.load import Ticking

COMMIT_POINTS = [
    "output-staged",
    "batch-committed",
    "delivery-prepared",
    "plan-written",
    "file-placed",
    "iceberg-manifest-written",
    "iceberg-list-written",
    "iceberg-metadata-written",
    "hudi-requested",
    "hudi-inflight",
    "hudi-partitions-marked",
    "target-synced",
    "plan-applied",
    "plan-done",
    "staged-output-deleted",
]


@pytest.mark.long
@pytest.mark.parametrize("mode", ["merge-on-read", "copy-on-write"])
@pytest.mark.parametrize("own", FORMATS)
def test_each_format_shows_a_whole_commit_after_each_kill(project, broker, own, mode):
    topic, changes = broker.new_topic(partitions=3), Changes(keys=600, lanes=3)
    project.read_from(topic)
    project.source["schema"] = SCHEMA
    project.to(
        table=keyed(own, write_mode=mode, partition_by=["part"], retention="0s", max_history=3)
    )
    project.config |= {"batch_interval": "20ms", "snapshot_interval": "200ms", "retention": "0s"}
    points = [*COMMIT_POINTS, *UPKEEP_POINTS]
    if mode == "merge-on-read":
        points += DELETE_POINTS
    else:
        # Each commit rewrites nearly all files, so no small ones gather.
        points.remove("compaction-prepared")

    rng = random.Random(own + mode)
    changes.send(topic, 500)
    project.start(TAILRACE_CRASH_AT="seed-committed").wait(-signal.SIGKILL)
    project.run()
    # A Hudi target commits once or twice in a run. Its timeline must be long enough to archive.
    for _ in range(12):
        changes.send(topic, 20)
        project.run()
    with Ticking(lambda: changes.send(topic, 5)):
        for point in points:
            visit = 1 if point.startswith("hudi") and own != "hudi" else rng.randint(1, 3)
            project.start(TAILRACE_CRASH_AT=f"{point}:{visit}").wait(-signal.SIGKILL, timeout=120)
            for name in FORMATS:
                assert changes.is_whole(project.read(name)), (point, name)
            if visit == 2:
                project.delete("state")
    project.run()
    for name in FORMATS:
        assert by_key(project.read(name)) == changes.rows, name
