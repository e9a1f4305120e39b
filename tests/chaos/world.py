"""One pipeline under load, with a supervisor that restarts it."""

import json
import random
import signal
import time
from collections import Counter
from http.client import HTTPException

from tests.chaos.crowd import Crowd, crowded_sink
from tests.chaos.disk import Disk
from tests.chaos.store_faults import StoreFaults
from tests.chaos.traffic import COLUMNS, Model, Tail, Traffic
from tests.support.harness import FORMATS, Project, helper, table, wait_until
from tests.support.lake import read_target

TRANSACTION_TIMEOUT = 1.5
PATIENCE = 60

# The keys together then take half as much again as the cache holds.
BALLAST_BYTES = 64 * 1024


class World:
    """`table` has all three formats. `shared` is a Delta table that another engine changes
    at chosen moments. `crowded` has a second pipeline and another engine at all times.
    `keyed` has each key's last row, unless its count is a multiple of five."""

    def __init__(self, folder, broker, seed, own_format, binary, bucket=None):
        self.broker, self.rng = broker, random.Random(seed)
        self.project = project = Project(folder)
        project.binary = binary
        self.disk = self.store = Disk(folder)
        self.on_disk = ["checkpoint", "state", "table", "shared", "keyed"]
        if bucket:
            project.keep_in(bucket)
            self.store, self.on_disk = StoreFaults(bucket), ["state"]
        source, self.output = broker.new_topic(3), broker.new_topic(2)
        link = {"brokers": broker.proxy.address}
        quick = {"reconnect.backoff.ms": 20, "reconnect.backoff.max.ms": 200}
        project.read_from(source, **link, properties=quick)
        project.through(helper("ledger", params={"ballast": BALLAST_BYTES}))
        timeout = {"transaction.timeout.ms": int(TRANSACTION_TIMEOUT * 1000)}
        project.write_to(self.output, key="key", **link, properties=quick | timeout)
        care = {"commit_interval": "300ms", "retention": "0s"}
        shared = table(
            "delta", project.place("shared"), **care | {"targets": ["iceberg"], "retention": "20s"}
        )
        self.crowd = Crowd(folder, "iceberg" if own_format == "iceberg" else "delta", binary, seed)
        keyed = table(
            own_format,
            project.place("keyed"),
            primary_key="key",
            delete_when="count % 5 = 0",
            **care,
        )
        project.config["sinks"] |= {
            "keyed": {"input": "op", "table": keyed},
            "crowded": {"input": "op", **crowded_sink(self.crowd.path, self.crowd.own)},
            "table": {"input": "op", "table": table(own_format, project.place("table"), **care)},
            "shared": {"input": "op", "table": shared},
        }
        project.collect("rows.rejected")
        project.collect("op.failed")
        project.config |= {"memory": "64MiB", "snapshot_interval": "400ms", "retention": "0s"}
        self.outside_rows = Counter()
        self.had_rows_in_flight = None
        self.furthest_shift = 0
        self.traffic, self.tail = Traffic(source, seed), Tail(self.output)
        # A new store is read only for keys that have left the cache.
        self.start().await_metric("operator_store_gets_total", 1)

    def path(self, name):
        return self.project.folder / name

    def names(self, folder):
        """Of the files in a folder of the checkpoint or a table."""
        if self.project.bucket:
            return [key.rpartition("/")[2] for key in self.project.bucket.keys(f"{folder}/")]
        return [path.name for path in self.path(folder).iterdir()]

    def load(self, name):
        bucket = self.project.bucket
        return bucket.get(name) if bucket else self.path(name).read_bytes()

    def overwrite(self, name, content):
        bucket = self.project.bucket
        bucket.put(name, bytes(content)) if bucket else self.path(name).write_bytes(content)

    def start(self, *flags, **env):
        self.project.config["workers"] = self.rng.randint(1, 3)
        self.daemon = self.project.start(*flags, **self.disk.env | env)
        return self.daemon

    def kill(self):
        self.daemon.process.kill()
        self.daemon.process.wait()

    def struck(self):
        """Each fault calls this at its moment: has the broker rows whose results are unseen?"""
        self.had_rows_in_flight = self.traffic.newest_acknowledged > self.tail.newest

    def await_flow(self, may_stop):
        """Until rows sent from now on reach the topic, and the tables have taken a commit."""
        sent, restarts = self.traffic.sent, 0
        before = {}

        def flows():
            nonlocal restarts
            if not self.daemon.running:
                code = self.daemon.process.returncode
                restarts += 1
                assert may_stop and restarts <= 2, f"it stopped:\n{self.daemon.log}"  # noqa: PT018
                assert code in (1, -signal.SIGKILL), f"it ended with {code}:\n{self.daemon.log}"
                self.start()
                before.clear()
            commits = self.commits()
            for sink, count in commits.items():
                before.setdefault(sink, count)
            time.sleep(0.03)
            return (
                self.tail.newest > sent and commits and all(commits[s] > before[s] for s in commits)
            )

        wait_until(flows, "the pipeline to work again", PATIENCE)

    def commits(self):
        try:
            if "/metrics" not in self.daemon.log:
                return {}
            return {
                sink: self.daemon.metric("sink_commits_total", sink=sink)
                for sink in ("table", "shared", "keyed")
            }
        except (OSError, HTTPException):
            return {}

    def committed_offsets(self):
        (report,) = self.project.tool("checkpoint").rows
        return {int(name): offset for name, offset in report["sources"]["rows"]["offsets"].items()}

    def verify(self):
        """Lets the pipeline finish, and returns how many rows all readers agree on."""
        self.traffic.stop()
        self.crowd.finish()
        self.daemon.stop()
        with self.traffic.paused():
            model = Model(self.traffic.records())
        self.project.run()

        def compare(where, found, expected):
            missing, surplus = expected - Counter(found), Counter(found) - expected
            assert not missing + surplus, (
                f"{where} lacks {missing.total()} rows, such as {list(missing)[:3]}, "
                f"and has {surplus.total()} too many, such as {list(surplus)[:3]}"
            )

        def entries(rows):
            return [tuple(row[column] for column in COLUMNS) for row in rows]

        project = self.project
        compare("the topic", entries(self.output.rows()), model.rows)
        last = Counter(row for row in model.rows if row[2:] == model.state[row[0]] and row[2] % 5)
        for name in FORMATS:
            compare(f"the table in {name}", entries(project.read(name)), model.rows)
            compare(f"the keyed table in {name}", entries(project.read(name, "keyed")), last)
        for name in ("delta", "iceberg"):
            shared = entries(
                project.read(name, "shared")
                if project.bucket
                else read_target(self.path("shared"), name)
            )
            compare(f"the shared table in {name}", shared, model.rows + self.outside_rows)
            crowded = entries(read_target(self.crowd.path, name))
            compare(f"the crowded table in {name}", crowded, model.rows + self.crowd.rows)
        compare(
            ".rejected", [row["raw"] for row in project.collected("rows.rejected")], model.rejected
        )
        failed = [json.loads(row["raw"])["amount"] for row in project.collected("op.failed")]
        compare(".failed", failed, model.failed)
        compare("the state", project.totals_in_state().items(), Counter(model.state.items()))
        project.tool("checkpoint", "--verify")
        return model.rows.total()

    def close(self):
        self.traffic.stop()
        self.tail.stop()
        self.crowd.stop()
        self.crowd.project.close()
        self.project.close()
