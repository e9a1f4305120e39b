"""Two daemons share the shards that write a keyed table. Each format is read after each fault."""

import random
import signal
import time
from collections import Counter

from tests.support.changes import SCHEMA, Changes, by_key, keyed
from tests.support.harness import FORMATS, Project, await_shares, wait_until
from tests.support.load import Ticking

SHARDS = 4
PATIENCE = 120
STEPS = [
    *("output-staged", "batch-committed", "delivery-prepared", "plan-written", "file-placed"),
    *("delta-vectors-written", "iceberg-deletes-written", "compaction-prepared", "plan-applied"),
    *("plan-done", "staged-output-deleted"),
]


class Fleet:
    def __init__(self, folder, broker, seed, own_format, binary, bucket):
        self.broker, self.rng = broker, random.Random(seed)
        self.topic, self.changes = broker.new_topic(SHARDS), Changes(2000, SHARDS, seed)
        self.project = project = Project(folder)
        project.binary = binary
        if bucket:
            project.keep_in(bucket)
        project.read_from(self.topic, partitioner="unchecked")
        project.source |= {"schema": SCHEMA, "partitioned_by": "key"}
        care = {"commit_interval": "300ms", "retention": "30s", "partition_by": ["part"]}
        project.to(table=keyed(own_format, path=project.place("table"), **care))
        project.config |= {"name": self.topic.name, "shards": SHARDS, "group": {"timeout": "6s"}}
        project.config |= {"batch_interval": "200ms", "snapshot_interval": "2s", "retention": "0s"}
        self.daemons = [self.start(), self.start()]

    def start(self, **env):
        self.project.config["state_dir"] = f"state-{len(self.project.daemons)}"
        daemon = self.project.start(**env)
        daemon.await_log("serving")
        return daemon

    def await_flow(self):
        """Until the shards are shared, and Delta has a change that is sent from now on."""
        sent = self.changes.count
        await_shares(self.daemons, SHARDS, PATIENCE)
        (committer,) = (daemon for daemon in self.daemons if 0 in daemon.shards())
        committer.await_metric("sink_commits_total", committer.metric("sink_commits_total") + 1)
        wait_until(lambda: max(row["n"] for row in self.project.read("delta")) > sent, "new rows")

    def take_one(self):
        return self.daemons.pop(self.rng.randrange(len(self.daemons)))


def kill_one(fleet):
    time.sleep(fleet.rng.random())
    fleet.take_one().kill()
    fleet.daemons.append(fleet.start())


def stop_one(fleet):
    fleet.take_one().stop()
    fleet.daemons.append(fleet.start())


def freeze_one(fleet):
    frozen = fleet.take_one()
    frozen.process.send_signal(signal.SIGSTOP)
    fleet.await_flow()
    frozen.process.send_signal(signal.SIGCONT)
    frozen.await_log("another daemon has taken it over")
    fleet.daemons.append(frozen)


def kill_at_step(fleet):
    while fleet.daemons:
        fleet.take_one().stop()
    point = f"{fleet.rng.choice(STEPS)}:{fleet.rng.randint(1, 3)}"
    fleet.project.start(TAILRACE_CRASH_AT=point).wait(-signal.SIGKILL, PATIENCE)
    assert_whole(fleet, point)
    fleet.daemons = [fleet.start(), fleet.start()]


FAULTS = {
    fault.__name__.replace("_", "-"): fault
    for fault in (kill_one, stop_one, freeze_one, kill_at_step)
}


def assert_whole(fleet, after):
    for name in FORMATS:
        assert fleet.changes.is_whole(fleet.project.read(name)), f"{name} is torn after {after}"


def run_round(folder, broker, seed, number, names, binary, bucket):
    """As that of campaign.py."""
    own_format = FORMATS[(seed + number) % len(FORMATS)]
    fleet = Fleet(folder, broker, f"{seed}/{number}", own_format, binary, bucket)
    try:
        with Ticking(lambda: fleet.changes.send(fleet.topic, 10)):
            fleet.await_flow()
            for name in names:
                FAULTS[name](fleet)
                fleet.await_flow()
                assert_whole(fleet, name)
        for daemon in fleet.daemons:
            daemon.stop()
        fleet.project.run()
        for name in FORMATS:
            assert by_key(fleet.project.read(name)) == fleet.changes.rows, name
        return Counter(names), fleet.changes.count
    except Exception as error:
        error.add_note(f"In round {number}. The files and logs are in {folder}")
        raise
    finally:
        fleet.project.close()
