"""The JSON API, and who may use it."""

from urllib.parse import urlencode

import pytest

from tests.support.harness import scripts, table, totals

TOKEN = "0123456789abcdef"


def state_of(daemon, *key, status=200, op="op"):
    query = urlencode([("operator", op), *(("key", part) for part in key)])
    return daemon.api(f"state?{query}", status)


def test_commit_now_ends_the_batch_and_publishes(project):
    project.config["batch_interval"] = "1h"
    project.through(totals(), table=table(commit_interval="1h"))
    daemon = project.start().await_ready()
    batches = []
    for count in (1, 2):
        project.add_file([{"key": "a", "amount": 5}] * 3)
        daemon.await_metric("sink_rows_total", 3 * count)
        assert len(state_of(daemon, "a")["variables"]["total"]) == count - 1
        batches.append(daemon.api("commit", method="POST")["batches"][0]["batch"])
        assert project.totals_in_state() == {"a": (3 * count, 15 * count)}
        daemon.await_metric("sink_commits_total", count)
    assert len(project.read("delta")) == 6
    assert daemon.api("commit", method="POST") == {"batches": [{"shard": 0, "batch": batches[-1]}]}

    listed = daemon.api("batches")["batches"]
    assert [(b["batch"], b["records"]) for b in listed[:2]] == [(b, 3) for b in batches[::-1]]
    stored = project.tool("checkpoint", "--list").rows[-1]
    assert all(listed[0][name] == stored[name] for name in ("batch", "time", "changelog_bytes"))
    assert "takes POST" in daemon.api("commit", 405)["error"]


def test_one_keys_state_and_timers_are_what_the_checkpoint_has(project):
    key = "a&b=<c> +%é"
    project.with_scripts()
    project.add_file(scripts("set 9007199254740993 append 5 put b 2 timer t 900000", key=key))
    project.add_file(scripts("set 2", key=key + "x") + scripts("append 1 " * 1500, key="long"))
    daemon = project.start()
    daemon.await_rows(3)
    daemon.await_commit()

    def stored(*what):
        return project.tool("state", "--operator", "op", "--key", key, *what).rows

    found = state_of(daemon, key)
    assert found["variables"] == {v: stored("--variable", v) for v in ("value", "list", "map")}
    assert found["variables"]["value"][0]["value"] == 9007199254740993
    assert [timer["tag"] for timer in found["timers"]] == ["t"]
    assert (found["timers"], found["truncated"]) == (stored("--timers"), False)
    assert state_of(daemon, "long")["truncated"]
    assert not any(state_of(daemon, "absent")["variables"].values())
    assert "Did you mean 'op'" in state_of(daemon, key, op="opp", status=400)["error"]
    assert "one value for each" in state_of(daemon, "a", "b", status=400)["error"]
    assert "give `operator` once" in state_of(daemon, status=400)["error"]


def test_a_lookup_shows_the_changes_that_the_store_lacks(project):
    project.with_scripts()
    project.add_file(scripts("set 1 put a 1 put c 1 put e 1 append 1"))
    project.run()
    daemon = project.start().await_ready()
    for count, script in enumerate(["put b 2 put c 2 put d 2 append 2", "remove a remove d set 3"]):
        project.add_file(scripts(script))
        daemon.await_rows(count + 1)
        daemon.await_commit()

    # The first lookup reads the changelog. After it, each batch goes into the store.
    for _ in range(2):
        found = state_of(daemon, "k")["variables"]
        assert {row["map_key"]: row["value"] for row in found["map"]} == {"b": 2, "c": 2, "e": 1}
        assert [row["value"] for row in found["list"] + found["value"]] == [1, 2, 3]
        daemon.await_commit()


def test_status_errors_and_history(project):
    project.with_scripts()
    project.collect("op.failed")
    project.collect("rows.rejected")
    project.add_file([*scripts("set 1", "throw"), b"{broken"])
    daemon = project.start()
    daemon.await_metric("sink_rows_total", 3)
    daemon.await_commit()

    status = daemon.api("status")
    assert (status["pipeline"], status["phase"], status["findings"]) == ("test", "running", [])
    (source,), (op,) = status["sources"], status["operators"]
    assert (source["records"], source["rejected"], source["lag_bytes"]) == (3, 1, 0)
    assert (op["inputs"], op["key"], op["failed"], op["state_rows"]) == (["rows"], ["key"], 1, 1)
    assert [sink["inputs"] for sink in status["sinks"]] == [
        ["op"],
        ["op.failed"],
        ["rows.rejected"],
    ]
    errors = sorted(error["message"] for error in daemon.api("errors")["errors"])
    assert errors[0].endswith('line 2, key {"key":"k"}: told to')
    assert errors[1].endswith("The record is: {broken.")
    assert "broken" not in daemon.log

    first, *later = daemon.until(lambda: (p := daemon.api("history")["points"])[1:] and p, "points")
    assert first["records_per_second"] > 0
    assert daemon.api("history?" + urlencode({"after": first["time"]}))["points"][0] == later[0]
    assert "no time" in daemon.api("history?after=soon", 400)["error"]


def test_it_answers_while_a_handler_hangs_and_a_commit_waits(project):
    project.with_scripts(call_timeout="250ms")
    project.add_file(scripts("set 1"))
    daemon = project.start()
    daemon.await_rows(1)
    daemon.await_commit()
    project.add_file(scripts("sleep 60000"))
    daemon.await_log("hangs")
    status = daemon.until(lambda: (s := daemon.api("status"))["findings"] and s, "a finding")
    assert not status["healthy"]
    assert status["findings"][0].startswith("operator op hangs")
    assert state_of(daemon, "k")["variables"]["value"][0]["value"] == 1


def test_token(project):
    project.config["http_token"] = "${TOKEN}"
    daemon = project.start(TOKEN=TOKEN).await_ready()
    for route, method in [
        ("status", "GET"),
        ("state", "GET"),
        ("errors", "GET"),
        ("commit", "POST"),
    ]:
        assert "`http_token`" in daemon.api(route, 401, method=method)["error"]
    daemon.api("status", 401, Authorization=f"Bearer {TOKEN[:-1]}")
    daemon.api("commit", method="POST", Authorization=f"Bearer {TOKEN}")
    assert (daemon.get("/healthz"), "<title>" in daemon.get("/")) == ("ok\n", True)
    daemon.stop()
    error = project.run(code=2, TOKEN="hunter2").error
    assert ("16 or more" in error, "hunter2" in error) == (True, False)


@pytest.mark.parametrize("header", [{"Host": "other.test"}, {"Origin": "http://other.test"}])
def test_other_sites_pages_are_refused(project, header):
    daemon = project.start().await_ready()
    daemon.api("commit", 403, method="POST", **header)
    daemon.api("commit", method="POST", Origin=daemon.address)
