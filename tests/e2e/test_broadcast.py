"""Broadcast inputs, and the maps that they fill for all keys."""

import json
import signal

import pytest

from tests.support.harness import builtin, helper, totals

TWIN = """
from dataclasses import dataclass
import tailrace

@dataclass
class Verdict:
    amount: int
    limit: int | None
    rules: int

class Ruled(tailrace.Handler):
    def __init__(self, setup):
        self.limits = setup.broadcast_map("limits", str, int)
        self.out = setup.output(Verdict)

    def on_broadcast(self, row, ctx):
        name, limit = row["name"], row["limit"]
        if name is None:
            return self.limits.clear()
        self.limits.remove(name) if limit is None else self.limits.set(name, limit)
        if (limit or 0) < 0:
            raise ValueError("a negative limit")

    def on_row(self, row, ctx):
        rules = len(self.limits.items(after="r", limit=5))
        self.out.emit(Verdict(row["amount"], self.limits.get(f"r{row['amount']}"), rules))
"""
HANDLERS = {"C++": helper("ruled")["handler"], "Python": {"python": "ruled.py", "name": "Ruled"}}
INPUTS = {"rules": {"broadcast": True, "load_first": True}, "rows": {}}


def set_up(project, language, code=TWIN, **options):
    (project.folder / "ruled.py").write_text(code)
    (project.folder / "rules.jsonl").touch()
    schema = {"name": "string", "limit": "int64"}
    project.config["sources"]["rules"] = {"file": {"path": "rules.jsonl"}, "schema": schema}
    project.through({"input": INPUTS, "key": "key", "handler": HANDLERS[language], **options})


def add_rules(project, rules):
    with (project.folder / "rules.jsonl").open("a") as file:
        file.writelines(json.dumps({"name": name, "limit": limit}) + "\n" for name, limit in rules)


def ask(project, amounts):
    project.add_file(
        {"key": f"k{key}", "amount": amount} for key in range(20) for amount in amounts
    )


def verdicts(rows):
    return {(row["amount"], row["limit"], row["rules"]) for row in rows}


@pytest.mark.parametrize("mode", ["real-time", "micro-batch"])
@pytest.mark.parametrize("language", HANDLERS)
def test_all_keys_see_all_that_was_loaded_first(project, language, mode):
    set_up(project, language)
    project.config |= {"mode": mode, "workers": 4}
    add_rules(project, ((f"r{number}", number) for number in range(50_000)))
    ask(project, [49_999])
    rows = project.run().rows
    assert len(rows) == 20
    assert verdicts(rows) == {(49_999, 49_999, 5)}


def test_the_maps_outlast_kills_workers_and_the_language(project):
    steps = [
        ("Python", 2, [("r1", 10), ("r2", 20)], {(1, 10, 2), (2, 20, 2)}),
        ("C++", 3, [], {(1, 10, 2), (2, 20, 2)}),
        ("C++", 1, [("r1", None), ("r2", 21)], {(1, None, 1), (2, 21, 1)}),
        ("Python", 5, [(None, None), ("r1", 12)], {(1, 12, 1), (2, None, 1)}),
    ]
    for language, workers, rules, expected in steps:
        set_up(project, language)
        project.config["workers"] = workers
        add_rules(project, rules)
        project.run(code=-signal.SIGKILL, TAILRACE_CRASH_AT="state-applied:1")
        project.run()
        project.delete("state")
        ask(project, [1, 2])
        assert verdicts(project.run().rows) == expected
    (stored,) = project.tool("state", "--operator", "op", "--variable", "limits").rows
    assert (stored["map_key"], stored["value"]) == ("r1", 12)


@pytest.mark.parametrize("language", HANDLERS)
def test_a_running_daemon_takes_new_rules_but_no_failed_one(project, language):
    set_up(project, language)
    project.collect("op.failed")
    daemon = project.start().await_ready()
    add_rules(project, [("r1", 10), ("r1", -1)])
    (failed,) = daemon.until(lambda: project.collected("op.failed"), "the failed rule")
    assert "a negative limit" in failed["reason"]
    assert failed["key"] is None
    ask(project, [1])
    assert verdicts(daemon.await_rows(20)) == {(1, 10, 1)}


def test_a_broadcast_input_holds_no_watermark_back(project):
    timed = """
import tailrace

class Ruled(tailrace.Handler):
    def __init__(self, setup):
        self.limits = setup.broadcast_map("limits", str, int)
        self.out = setup.output(list[str])
    def on_broadcast(self, row, ctx): self.limits.set(row["name"], 0)
    def on_row(self, row, ctx): ctx.set_timer(row.event_time)
    def on_timer(self, timer, ctx): self.out.emit(self.limits.keys())
"""
    set_up(project, "Python", timed, time="event")
    project.with_event_time()
    rules = project.config["sources"]["rules"]
    rules |= {"event_time": {"column": "limit", "delay": "0s"}}
    rules["schema"]["limit"] = {"type": "timestamp", "unit": "s"}
    add_rules(project, [("on time", 5), ("late", 1)])
    project.add_file([{"key": "a", "time": 100}])
    assert project.run().rows == [{"key": "a", "value": ["late", "on time"]}]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rules = len(", "self.limits.clear(); rules = len(", "only in on_broadcast"),
        ("if name is None", "if self.out.emit(Verdict(0, 0, 0))", "belongs to no key"),
        ("if name is None", "if ctx.set_timer(ctx.now())", "belongs to no key"),
        ("setup.broadcast_map", "setup.map", "belongs to no key"),
    ],
)
def test_a_call_that_oversteps_fails(project, old, new, message):
    set_up(project, "Python", TWIN.replace(old, new), time="processing")
    add_rules(project, [("r1", 10)])
    ask(project, [1])
    assert message in project.run(code=1).error


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input": {"rules": {"broadcast": True}}}, "Add one with a `key`"),
        ({"input": INPUTS | {"rules": {"broadcast": True, "key": "name"}}}, "is for all keys"),
        ({"input": {"rows": {}, "rules": {"key": "name"}}}, "`broadcast: true`"),
        (totals() | {"input": INPUTS}, "takes no broadcast input"),
    ],
)
def test_a_wrong_set_up_is_refused(project, change, message):
    set_up(project, "Python", **change)
    assert message in project.check(code=2).error


@pytest.fixture
def payments(project, broker):
    topic = broker.new_topic(4)
    project.read_from(topic)
    project.source["partitioned_by"] = "key"
    project.config |= {"name": topic.name, "shards": 3}
    return topic


@pytest.mark.parametrize("kind", ["file", "kafka"])
def test_each_shard_reads_all_rules_and_sinks_get_them_once(project, broker, payments, kind):
    set_up(project, "Python" if kind == "file" else "C++")
    topic = broker.new_topic(2)
    if kind == "kafka":
        del project.config["sources"]["rules"]["file"]
        project.config["sources"]["rules"]["kafka"] = {
            "brokers": topic.brokers,
            "topic": topic.name,
        }
    project.config["operators"]["kept"] = builtin("filter", "rules", None, where='"limit" > 0')
    project.config["operators"]["op"]["input"] = INPUTS | {
        "rules": INPUTS["rules"] | {"from": "kept"}
    }
    current = {"path": "table", "format": "delta", "primary_key": "name"}
    project.config["sinks"]["current"] = {"input": "rules", "table": current}
    project.collect("kept")
    for limit in (10, 20):
        rules = [(f"r{number}", limit) for number in range(4)]
        add_rules(project, rules)
        topic.send(({"name": name, "limit": limit} for name, limit in rules), key="name")
        payments.send({"key": f"k{key}", "amount": key % 4} for key in range(60))
        rows = project.run().rows
        assert len(rows) == 60
        assert verdicts(rows) == {(amount, limit, 4) for amount in range(4)}
        assert [row["limit"] for row in project.read("delta")] == [limit] * 4
    assert len(project.collected("kept")) == 8


def test_shards_refuse_a_source_that_is_both_broadcast_and_keyed(project, payments):
    set_up(project, "C++")
    project.config["operators"]["op"]["input"] = {
        "rows": {},
        "rules": {"broadcast": True},
        "also": {"from": "rules", "key": "name"},
    }
    project.config["operators"]["op"]["handler"] = {"python": "ruled.py", "name": "Ruled"}
    assert "Declare that source a second time" in project.check(code=2).error
