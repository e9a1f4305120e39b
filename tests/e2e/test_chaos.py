"""A short run of the fault campaign, and the proof that it can fail."""

from contextlib import closing

import pytest

from tests.chaos.campaign import run_round, schedule
from tests.chaos.faults import FAULTS, reach
from tests.chaos.world import World
from tests.support.harness import BUILD


@pytest.mark.long
@pytest.mark.timeout(600)
def test_each_kind_of_fault_once(tmp_path, own_broker):
    (names,) = schedule(seed=1, count=len(FAULTS))
    struck, rows = run_round(tmp_path, own_broker, 1, 0, names)
    assert struck == dict.fromkeys(FAULTS, 1)
    assert rows > 1000


def test_broken_commit_order_is_caught(tmp_path, broker):
    with closing(World(tmp_path, broker, 1, "delta", BUILD / "bin/misordered")) as world:
        world.await_flow(may_stop=False)
        # A kill could also lose a commit of the keyed table. The daemon would then refuse to
        # start, and the check would get no turn.
        world.daemon.stop()
        del world.project.config["sinks"]["keyed"]
        world.project.config["dropped"] = ["keyed"]
        reach(world, "records-sent")
        world.start().await_ready()
        with pytest.raises(AssertionError, match=r"the topic lacks [1-9]\d* rows"):
            world.verify()


def test_compaction_goes_on_after_the_clock_went_back(tmp_path, broker):
    world = World(tmp_path, broker, 1, "delta", BUILD / "bin/tailrace")
    try:
        for _ in range(2):
            world.daemon.await_metric("sink_compactions_total", 1, sink="shared")
            world.disk.control.clock_shift -= 3600
            FAULTS["outside-compaction"](world)
            world.await_flow(may_stop=True)
        assert world.verify() > 0
    finally:
        world.close()
