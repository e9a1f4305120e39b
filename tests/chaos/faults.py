"""Each fault starts from a pipeline that flows, proves that it struck, and is over on return."""

import json
import signal
import time

import pyarrow as pa
from confluent_kafka import TopicPartition
from deltalake import DeltaTable, write_deltalake

from tests.chaos.disk import Durability, Fault
from tests.chaos.store_faults import LASTING, OF_REQUESTS
from tests.chaos.traffic import COLUMNS
from tests.chaos.world import PATIENCE, TRANSACTION_TIMEOUT
from tests.support.harness import wait_until

FAULTS = {}
# The faults after which the daemon may have ended. It must outlive all others.
MAY_STOP = set()

STEPS = [
    *("changelog-written", "output-staged", "offsets-written", "batch-committed", "state-applied"),
    *("snapshot-file-written", "snapshot-written"),
    *(
        "delivery-prepared",
        "plan-written",
        "file-placed",
        "records-sent",
        "plan-applied",
        "plan-done",
    ),
    *("staged-output-deleted", "iceberg-manifest-written", "iceberg-list-written"),
    *("iceberg-metadata-written", "hudi-requested", "hudi-inflight", "target-synced"),
    *("delta-vectors-written", "iceberg-deletes-written"),
]
EXPIRY_STEPS = ["expiry-announced", "expired-record-deleted", "expired-file-deleted"]
UPKEEP_STEPS = ["compaction-prepared", "retirement-recorded", "delta-checkpoint-written"]
RECOVERY_STEPS = [
    "epoch-created",
    "fence-committed",
    "producer-fenced",
    "state-restored",
    "plans-fenced",
]
STORES = [
    "checkpoint",
    "checkpoint/shard-0/commits",
    "checkpoint/shard-0/plans",
    "table",
    "shared",
    "keyed",
]


def fault(may_stop):
    def register(inject):
        name = inject.__name__.replace("_", "-")
        FAULTS[name] = inject
        if may_stop:
            MAY_STOP.add(name)
        return inject

    return register


def reach(world, point, visit=1, ending=""):
    """Restarts the daemon, and waits until it has died or frozen at a crash point."""
    world.kill()
    daemon = world.start(TAILRACE_CRASH_AT=f"{point}:{visit}{ending}")
    daemon.until(lambda: f"reached the crash point {point}" in daemon.log, point, PATIENCE)
    world.struck()
    if not ending:
        daemon.wait(-signal.SIGKILL)
    return daemon


def usual_steps(world):
    """Nothing expires while the clock is behind a time that it has shown."""
    return STEPS + (EXPIRY_STEPS if world.disk.control.clock_shift == world.furthest_shift else [])


def kill_now(world):
    time.sleep(world.rng.uniform(0, 0.2))
    world.struck()
    world.daemon.kill()


@fault(may_stop=True)
def kill_at_step(world):
    point = world.rng.choice(usual_steps(world) + UPKEEP_STEPS)
    reach(world, point, 1 if point in UPKEEP_STEPS else world.rng.randint(1, 3))


@fault(may_stop=True)
def kill_at_random(world):
    kill_now(world)


@fault(may_stop=True)
def kill_in_recovery(world):
    reach(world, world.rng.choice(RECOVERY_STEPS))


def strike(world, kind, folders, lasts=0):
    folder = world.rng.choice(folders)
    is_stored = kind in OF_REQUESTS + LASTING
    device = world.store if is_stored else world.disk
    scope = world.project.place(folder) if is_stored else world.path(folder)
    device.arm(kind, scope, world.rng.randrange(8))
    world.daemon.until(lambda: device.control.strikes, f"{kind.name} in {scope}", PATIENCE)
    world.struck()
    time.sleep(lasts)
    device.heal()


@fault(may_stop=True)
def power_cut(world):
    """Only a cut that loses something counts."""
    for _ in range(20):
        world.kill()
        durability = Durability([world.path(name) for name in world.on_disk], world.path("journal"))
        world.start(DISK_JOURNAL=str(durability.journal))
        world.await_flow(may_stop=False)
        strike(world, Fault.POWER_CUT, world.on_disk)
        world.daemon.wait(-signal.SIGKILL)
        if durability.lose_the_rest():
            return
    raise AssertionError("no power cut lost anything")


@fault(may_stop=True)
def torn_write(world):
    strike(world, Fault.TORN_WRITE, world.on_disk)
    world.daemon.wait(-signal.SIGKILL)


def flipped(world, original):
    content = bytearray(original)
    content[world.rng.randrange(len(content))] ^= 1 << world.rng.randrange(8)
    return content


@fault(may_stop=True)
def flipped_bit_in_checkpoint(world):
    """It is refused by name, and the file comes back from a backup."""
    kill_now(world)
    shard = "checkpoint/shard-0"
    head = "commits/" + max(filter(str.isdigit, world.names(f"{shard}/commits")))
    named = json.loads(world.load(f"{shard}/{head}").partition(b"\n")[2])
    chosen = world.rng.choice([head, *(named[part]["path"] for part in ("offsets", "operators"))])
    name = f"{shard}/{chosen}"
    world.overwrite(name, flipped(world, original := world.load(name)))
    assert f"{world.project.place(name)} is damaged" in world.start().wait(1).error
    world.overwrite(name, original)


@fault(may_stop=True)
def flipped_bit_in_state(world):
    """The daemon must find it when it reads there, and mend it by itself."""
    kill_now(world)
    files = [path for path in world.path("state").glob("*/shard-0/db/*") if path.stat().st_size]
    for path in files:
        if path.suffix == ".sst" or path.name.startswith("MANIFEST"):
            path.write_bytes(flipped(world, path.read_bytes()))
    assert files


@fault(may_stop=True)
def failed_fsync(world):
    strike(world, Fault.FAILED_SYNC, world.on_disk, lasts=0.3)


@fault(may_stop=True)
def no_space(world):
    strike(world, Fault.NO_SPACE, ["", *world.on_disk], lasts=0.4)


@fault(may_stop=True)
def state_folder_gone(world):
    if world.rng.random() < 0.5:
        kill_now(world)
    world.struck()
    gone = world.path("state").rename(world.path("gone"))
    world.project.delete(gone.name)
    time.sleep(0.6)
    world.kill()


@fault(may_stop=True)
def lost_reply(world):
    strike(world, Fault.LOST_REPLY, STORES)


@fault(may_stop=True)
def late_request(world):
    strike(world, Fault.LATE_REQUEST, STORES, lasts=0.2)


@fault(may_stop=True)
def throttling(world):
    strike(world, Fault.THROTTLING, STORES, lasts=0.5)


@fault(may_stop=True)
def partial_upload(world):
    strike(world, Fault.PARTIAL_UPLOAD, ["checkpoint", "table", "shared", "keyed"])


def append_from_outside(world):
    row = ("outside", -1 - world.outside_rows.total(), 0, 0)
    added = pa.Table.from_pylist([dict(zip(COLUMNS, row, strict=True))])
    write_deltalake(world.project.place("shared"), added, mode="append")
    world.outside_rows[row] += 1


def between_attempts(world):
    """A commit has landed or is about to, and the daemon will have to find out which."""
    reach(world, world.rng.choice(["file-placed", "plan-applied"]), world.rng.randint(1, 4))


@fault(may_stop=True)
def outside_commit(world):
    daemon = reach(world, "file-placed", world.rng.randint(1, 4), ":stop")
    append_from_outside(world)
    daemon.process.send_signal(signal.SIGCONT)


@fault(may_stop=True)
def outside_compaction(world):
    between_attempts(world)
    append_from_outside(world)
    assert DeltaTable(world.project.place("shared")).optimize.compact()["numFilesRemoved"] > 1


@fault(may_stop=True)
def marker_commit_expired(world):
    between_attempts(world)
    shared = DeltaTable(world.project.place("shared"))
    ours = f"{shared.version():020}.json"
    shared.alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
    append_from_outside(world)
    shared = DeltaTable(world.project.place("shared"))
    shared.create_checkpoint()
    shared.cleanup_metadata()
    assert ours not in world.names("shared/_delta_log")


@fault(may_stop=False)
def second_pipeline_killed(world):
    world.struck()
    world.crowd.restart()


@fault(may_stop=False)
def second_pipeline_paused(world):
    """It wakes in a table that has been compacted, and whose old metadata is gone."""
    world.struck()
    world.crowd.daemon.process.send_signal(signal.SIGSTOP)
    commits = world.daemon.metric("sink_commits_total", sink="crowded") + 22
    world.daemon.until(
        lambda: world.daemon.metric("sink_commits_total", sink="crowded") > commits,
        "commits beside the paused pipeline",
        PATIENCE,
    )
    world.crowd.daemon.process.send_signal(signal.SIGCONT)


def take_over_from(world, old):
    world.start("--take-over")
    world.await_flow(may_stop=False)
    old.process.send_signal(signal.SIGCONT)
    assert "taken over the checkpoint" in old.wait(1).error


@fault(may_stop=False)
def take_over(world):
    world.struck()
    take_over_from(world, world.daemon)


@fault(may_stop=False)
def paused_owner(world):
    take_over_from(
        world, reach(world, world.rng.choice(usual_steps(world)), world.rng.randint(1, 3), ":stop")
    )


@fault(may_stop=False)
def broker_loss(world):
    world.struck()
    world.broker.kill_and_restart()


@fault(may_stop=False)
def cut_link(world):
    world.struck()
    with world.broker.proxy.cut() as broken:
        assert broken
        time.sleep(world.rng.uniform(0.1, 1))


@fault(may_stop=False)
def delayed_commit(world):
    proxy = world.broker.proxy
    assert world.rng.choice([proxy.land_next_end_late, proxy.lose_next_ends_reply])().wait(PATIENCE)
    world.struck()


@fault(may_stop=False)
def transaction_timeout(world):
    failures = world.daemon.metric("sink_failures_total", sink="out")
    assert world.broker.proxy.delay_next_end(TRANSACTION_TIMEOUT + 0.4).wait(PATIENCE)
    world.struck()
    world.daemon.await_metric("sink_failures_total", failures + 1, sink="out")


def go_on_with(world, key, value):
    world.project.source["kafka"][key] = value
    world.start()
    world.await_flow(may_stop=False)
    del world.project.source["kafka"][key]


@fault(may_stop=False)
def offsets_lost(world):
    kill_now(world)
    traffic, partition = world.traffic, world.rng.randrange(world.traffic.topic.partitions)
    first = world.committed_offsets()[partition]
    wait_until(lambda: first + 2 in traffic.log[partition], "rows to delete")
    cut = TopicPartition(traffic.topic.name, partition, first + 2)
    for deletion in world.broker.admin.delete_records([cut]).values():
        deletion.result(30)
    assert f"offsets {first} to {first + 1} of partition {partition}" in world.start().wait(1).error
    traffic.forget(partition, [first, first + 1])
    go_on_with(world, "on_data_loss", "skip")


@fault(may_stop=False)
def topic_recreated(world):
    traffic = world.traffic
    world.struck()
    with traffic.paused():
        recreated = world.broker.recreate(traffic.topic)
        world.daemon.wait(1)
        for partition, first in world.committed_offsets().items():
            traffic.forget(
                partition, [offset for offset in traffic.log[partition] if offset >= first]
            )
        traffic.move_to(recreated)
    assert "deleted and made again" in world.start().wait(2).error
    go_on_with(world, "on_recreated", "reread")


@fault(may_stop=False)
def clock_jump(world):
    control = world.disk.control
    shifts = [
        shift for shift in (-86400, -3600, -60, 0, 60, 3600, 86400) if shift != control.clock_shift
    ]
    control.clock_shift = shift = world.rng.choice(shifts)
    world.furthest_shift = max(world.furthest_shift, shift)
    world.struck()
    stamp = "checkpoint_timestamp_seconds"
    world.daemon.until(
        lambda: abs(world.daemon.metric(stamp) - time.time() - shift) < 10, "the new time"
    )


def send_odd(world, make, metric):
    before = world.daemon.metric(metric)
    with world.traffic.lock:
        world.traffic.produce(make)
    world.struck()
    world.daemon.await_metric(metric, before + 1)


@fault(may_stop=False)
def malformed_record(world):
    form = world.rng.choice(
        [b'{"key":"k","amount":%d', b'{"key":"\xff","amount":%d}', b'{"amount":0%d}', b"<%d>"]
    )
    send_odd(world, lambda _, number: form % number, "source_rejected_records_total")


@fault(may_stop=False)
def handler_exception(world):
    send_odd(
        world,
        lambda key, number: json.dumps({"key": key, "amount": -number}),
        "operator_failed_calls_total",
    )


@fault(may_stop=False)
def stalled_sink(world):
    """A table that hangs holds up neither the topic nor the checkpoint."""
    world.store.arm(Fault.STALL, world.project.place("table"), 0)
    world.daemon.until(lambda: world.store.control.strikes, "the stall")
    world.struck()
    sent = world.traffic.sent + 300
    world.daemon.until(lambda: world.tail.newest > sent, "rows beside the stalled table")
    world.store.heal()
