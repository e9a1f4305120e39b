"""What the tests of `rollback` and `erase` share, on a disk and on S3."""

import signal

from tests.support.byte_search import places_of
from tests.support.harness import FORMATS, ROOT, final_totals, helper, in_python, table, totals
from tests.support.lake import bag
from tests.support.totals import running_totals

SECRET_KEY, SECRET_VALUE = "Zq7Xw3Jv9Kp5Hm1T", "Yb4Rc8Nd2Gf6Ls0V"
HOUR = 3_600_000
EVERYWHERE = {"changelog", "snapshot-files", "state"}


def kill_at(project, point, command, *flags):
    crashed = project.start(*flags, command=command, TAILRACE_CRASH_AT=point).wait(-signal.SIGKILL)
    assert f"reached the crash point {point.split(':')[0]}" in crashed.log


class Deployment:
    """Totals from a topic in an append table, a keyed table and perhaps a table for each key."""

    def __init__(self, project, broker, own, language="cpp", shards=1, routed=False, **keyed):
        self.project, self.language, self.routed, self.rows = project, language, routed, []
        self.topic = broker.new_topic(partitions=2)
        project.read_from(self.topic)
        project.source["schema"]["wrong"] = "int64"
        project.source["partitioned_by"] = "key"
        project.config |= {"name": self.topic.name, "shards": shards}
        self.deploy(is_bad=False)
        tables = {"log": {"partition_by": ["key"]}, "latest": {"primary_key": "key", **keyed}}
        paths = {name: name for name in tables} | ({"each": "each/{key}"} if routed else {})
        project.config["sinks"] = {
            name: {
                "input": "op",
                "table": table(own, project.place(path), retention="0s", **tables.get(name, {})),
            }
            for name, path in paths.items()
        }

    def deploy(self, is_bad):
        op = totals(column="wrong" if is_bad and self.language == "cpp" else "amount")
        if self.language == "python":
            code = (ROOT / "examples/python/totals.py").read_text()
            bad_code = code.replace("total.sum += amount", "total.sum -= 7 * amount")
            file = self.project.folder / ("bad.py" if is_bad else "good.py")
            file.write_text(bad_code if is_bad else code)
            op["handler"] = {"python": str(file), "name": "Totals"}
        self.project.config["operators"] = {"op": op}

    def send(self, keys=("k0", "k1", "k4"), times=2):
        first = len(self.rows)
        rows = [
            {"key": key, "amount": first + i + 1, "wrong": -1} for i, key in enumerate(keys * times)
        ]
        self.topic.send(rows)
        self.rows += rows

    def pin(self, name="good"):
        """Returns the rows that it has, if the pipeline has read all."""
        self.project.tool("checkpoint", "--pin", name)
        return list(self.rows)

    def roll_back(self, *flags, to="good", code=0):
        return self.project.run("--to", to, *flags, command="rollback", code=code)

    def assert_has(self, rows):
        """State and tables are those of a run of the good handler over these rows."""
        state = final_totals(rows)
        assert self.project.totals_in_state() == state
        emitted = [{"key": k, "count": n, "sum": s} for k, n, s in running_totals(rows)]
        self.assert_table("log", emitted)
        self.assert_table(
            "latest", [{"key": k, "count": n, "sum": s} for k, (n, s) in state.items()]
        )
        for key in {row["key"] for row in self.rows} if self.routed else ():
            self.assert_table(f"each/{key}", [row for row in emitted if row["key"] == key])

    def assert_table(self, path, rows):
        for name in FORMATS:
            found = self.project.read(name, path)
            found = [{column: row[column] for column in ("key", "count", "sum")} for row in found]
            assert bag(found) == bag(rows), f"{path} as {name}"


class Secrets:
    """A history in which one key has had a marked value in each kind of state, and timers."""

    OTHERS = tuple(f"other-{number}" for number in range(100))

    def __init__(self, project, broker, language="cpp", shards=1):
        self.project, self.topic = project, broker.new_topic(partitions=2)
        project.with_scripts().read_from(self.topic)
        project.source["partitioned_by"] = "key"
        op = helper("script", time="processing", params={"ttl": "1h"})
        project.through(in_python(op) if language == "python" else op, discard={})
        project.config |= {"name": self.topic.name, "shards": shards, "snapshot_interval": "0s"}

    def send(self, script, keys):
        self.topic.send({"key": key, "script": script} for key in keys)

    def make_history(self):
        """Its two pins are `early` and `late`. Batches between them have expired."""
        for number, pin in enumerate(("early", None, "late", None)):
            common = f"set {number} append {number} timer tick {HOUR}"
            self.send(f"{common} put n{number} 1", self.OTHERS)
            self.send(f"{common} put {SECRET_VALUE} 1 timer {SECRET_VALUE} {HOUR}", [SECRET_KEY])
            if number == 1:
                self.send("clear", [SECRET_KEY])
            self.project.config["retention"] = "0s" if number == 2 else "1h"
            self.project.run()
            if pin:
                self.project.tool("checkpoint", "--pin", pin)

    def state(self, *flags):
        """Each row of each variable, and each timer."""
        return {
            what: bag(self.project.tool("state", "--operator", "op", what, *flags).rows)
            for what in ("--variable=value", "--variable=list", "--variable=map", "--timers")
        }

    def states(self):
        return [self.state(*flags) for flags in ((), ("--batch", "early"), ("--batch", "late"))]

    def erase(self, *flags, code=0):
        return self.project.run(*self.FLAGS, *flags, command="erase", code=code)

    FLAGS = ("--operator", "op", "--key", SECRET_KEY)

    def assert_found(self):
        for text in (SECRET_KEY, SECRET_VALUE):
            assert places_of(text, self.project) >= EVERYWHERE

    def assert_gone(self):
        for text in (SECRET_KEY, SECRET_VALUE):
            assert places_of(text, self.project) == set()
        assert places_of(self.OTHERS[0], self.project) >= EVERYWHERE - {"state"}
        self.project.tool("checkpoint", "--verify")


def without_secret(states):
    """What `Secrets.states` must give after the erasure."""
    assert all(
        any(SECRET_KEY in str(row) for row in rows) for state in states for rows in state.values()
    )
    return [
        {
            what: {row: n for row, n in rows.items() if SECRET_KEY not in str(row)}
            for what, rows in state.items()
        }
        for state in states
    ]
