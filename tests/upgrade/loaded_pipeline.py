"""A pipeline under load that two builds take turns to run, and the verdict on its output."""

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.chaos.traffic import Traffic
from tests.support.paths import TAILRACE
from tests.support.pipelines import FORMATS, builtin, table, totals
from tests.support.project import Project
from tests.support.totals import as_totals, final_totals, running_totals

# A row's event time is its number, in milliseconds. About 700 rows come each second.
WINDOW_ROWS = 2_000
GENERATION_ROWS = 1_500
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TimedTraffic(Traffic):
    """Half of the keys stay. The others soon fall silent, so no later row mends their state."""

    def produce(self, make):
        def row(key, number):
            if int(key[1:]) >= 150:
                key += f"-{number // GENERATION_ROWS}"
            return json.dumps({"key": key, "amount": number, "time": number})

        super().produce(row)


def compare(where, found, expected):
    missing, surplus = Counter(expected) - Counter(found), Counter(found) - Counter(expected)
    assert not missing + surplus, (
        f"{where} lacks {missing.total()} rows, such as {list(missing)[:3]}, "
        f"and has {surplus.total()} too many, such as {list(surplus)[:3]}"
    )


def window_totals(rows):
    spans = ((row, row["time"] // WINDOW_ROWS * WINDOW_ROWS) for row in rows)
    keyed = [{"key": (row["key"], start), "amount": row["amount"]} for row, start in spans]
    return [
        (key, EPOCH + timedelta(milliseconds=start), *total)
        for (key, start), total in final_totals(keyed).items()
    ]


class LoadedPipeline:
    def __init__(self, folder, broker, release_build, seed, own_format, shards=1):
        self.rng, self.release = random.Random(seed), release_build / "bin/tailrace"
        self.project = project = Project(folder)
        source, self.output = broker.new_topic(4), broker.new_topic(2)
        project.read_from(source, partitioner="unchecked")
        project.source["schema"]["time"] = "timestamp"
        project.source["event_time"] = {"column": "time", "delay": "0s"}
        project.source["partitioned_by"] = "key"
        # The handler stays as the release compiled it, as a user's does.
        op = totals(ttl="1d", idle="1d") | {"time": "processing"}
        op["handler"]["library"] = str(release_build / "lib/libexamples.so")
        project.through(op)
        project.write_to(self.output, key="key")
        project.config["operators"]["windows"] = builtin(
            "window", time="event", size=f"{WINDOW_ROWS}ms", aggregate=["count(*)", "sum(amount)"]
        )
        project.collect("windows")
        lake = table(own_format, commit_interval="200ms", retention="0s")
        project.config["sinks"]["lake"] = {"input": "op", "table": lake}
        project.config |= {"name": source.name, "shards": shards, "group": {"timeout": "6s"}}
        project.config |= {"batch_interval": "100ms", "snapshot_interval": "1s", "retention": "0s"}
        self.traffic = TimedTraffic(source, seed)

    def start(self, binary, state_dir="state", **env):
        self.project.binary = binary
        self.project.config |= {"workers": self.rng.randint(1, 3), "state_dir": state_dir}
        daemon = self.project.start(**env)
        # The next start rewrites the file, so this one must have read it.
        daemon.await_log("/metrics")
        return daemon

    def start_release(self, **options):
        return self.start(self.release, **options)

    def start_today(self, **options):
        return self.start(TAILRACE, **options)

    def verify(self):
        """Once all daemons have ended. Returns the number of rows."""
        self.traffic.stop()
        with self.traffic.paused():
            # What the topic holds, so that a fault of the producer is not taken for ours.
            rows = self.traffic.topic.rows()
        if len(rows) != self.traffic.sent:
            print(f"The source topic holds {len(rows)} of the {self.traffic.sent} rows sent to it")
        assert len(rows) > 0.99 * self.traffic.sent
        project = self.project
        project.binary = TAILRACE
        project.run("--drain")

        compare("the topic", as_totals(self.output.rows()), running_totals(rows))
        for name in FORMATS:
            compare(f"the table in {name}", as_totals(project.read(name)), running_totals(rows))
        windows = [
            (w["key"], datetime.fromisoformat(w["window_start"]), w["count"], w["sum_amount"])
            for w in project.collected("windows")
        ]
        compare("the folder of windows", windows, window_totals(rows))
        state = project.tool("state", "--operator", "op", "--variable", "total").rows
        expiring = [(r["key"]["key"], (*r["value"].values(),)) for r in state if r["expires"]]
        compare("the state", expiring, final_totals(rows).items())
        timers = project.tool("state", "--operator", "op", "--timers").rows
        compare("the timers", [timer["key"]["key"] for timer in timers], list(final_totals(rows)))
        project.tool("checkpoint", "--verify")
        return len(rows)

    def close(self):
        self.traffic.stop()
        self.project.close()
