"""The status must not look better than the pipeline is. The page's own tests need a browser."""

import gzip
import http.client
import json
import time

import pytest

from tests.support.harness import FORMATS, helper, in_python, numbered, scripts, table
from tests.support.outages import blocked_delta, lengthen_back_off


def await_status(daemon, holds, what):
    return daemon.until(lambda: holds(status := daemon.api("status")) and status, what)


def pending_of(status):
    """In the table's own format, and then in its targets."""
    formats = [status["sinks"][0], *status["tables"][0]["targets"]]
    return [part["pending_seconds"] for part in formats]


def await_rows_in_all_formats(project, daemon, rows):
    await_status(daemon, lambda status: pending_of(status) == [0, 0, 0], "all formats")
    assert [len(project.read(name)) for name in FORMATS] == [rows] * 3


def await_pending(daemon, seconds):
    def is_behind(status):
        return all((pending or 0) > seconds for pending in pending_of(status))

    await_status(daemon, is_behind, f"all formats to be {seconds} s behind")


def test_each_format_is_as_old_as_the_oldest_row_that_it_lacks(project):
    project.config["batch_interval"] = "1h"
    project.to(table=table(commit_interval="1h"))
    daemon = project.start().await_ready()
    with blocked_delta(project.folder / "table"):
        project.add_file(numbered(1, 2))
        await_pending(daemon, 1)
        daemon.api("commit", method="POST")
        assert min(pending_of(daemon.api("status"))) > 1
        daemon.await_metric("sink_lag_seconds", 0.3)
    daemon.api("commit", method="POST")
    await_rows_in_all_formats(project, daemon, 2)


def test_a_table_lacks_what_other_shards_have_committed(project, broker):
    topic = broker.new_topic(2)
    project.read_from(topic)
    project.to(table=table(commit_interval="1h"))
    project.config |= {"name": topic.name, "shards": 2}
    daemon = project.start()
    daemon.until(lambda: daemon.shards() == {0, 1}, "both shards")
    topic.send(numbered(1, 2), partition=1)
    await_pending(daemon, 0.5)
    assert project.read("delta") == []
    daemon.api("commit", method="POST")
    await_rows_in_all_formats(project, daemon, 2)


def test_an_idle_shards_published_rows_do_not_count_while_the_sink_fails(project, broker):
    topic = broker.new_topic(2)
    project.read_from(topic)
    project.to(table=table())
    project.config |= {"name": topic.name, "shards": 2}
    daemon = project.start()
    topic.send(numbered(1), partition=0)
    daemon.await_metric("sink_commits_total", 1)
    time.sleep(2)
    with blocked_delta(project.folder / "table"):
        sent = time.time()
        topic.send(numbered(2), partition=1)
        await_pending(daemon, 0.5)
        for _ in range(30):
            assert daemon.api("status")["sinks"][0]["pending_seconds"] <= time.time() - sent
            time.sleep(0.1)


def test_retries_are_one_error_and_a_commit_ends_the_back_off(project):
    project.to(table=table(commit_interval="1h"))
    daemon = project.start().await_ready()
    with blocked_delta(project.folder / "table"):
        for rows in (1, 2):
            project.add_file(numbered(rows))
            daemon.await_metric("sink_rows_total", rows)
            lengthen_back_off(daemon, "sink_failures_total")
        status = daemon.api("status")
        assert (status["condition"], status["sinks"][0]["condition"]) == ("failing", "failing")
    daemon.api("commit", method="POST")
    daemon.until(lambda: daemon.metric("sink_failing") == 0, "the next attempt", timeout=20)
    await_rows_in_all_formats(project, daemon, 2)
    (error,) = (e for e in daemon.api("errors")["errors"] if e["message"].startswith("sink out: "))
    assert (error["kind"], error["resolved"]) == ("retry", True)
    assert error["count"] == daemon.metric("sink_failures_total")


@pytest.mark.parametrize("language", [dict, in_python], ids=["cpp", "python"])
def test_a_slow_handler_is_named_in_the_middle_of_a_block(project, language):
    project.with_scripts()
    project.config["operators"]["op"] = language(project.config["operators"]["op"])
    daemon = project.start().await_ready()
    size = project.add_file(scripts("sleep 100") * 1000).stat().st_size
    status = await_status(daemon, lambda status: status["findings"], "a finding")
    assert status["findings"][0].startswith("operator op sets the pace, at about")
    assert (status["condition"], status["operators"][0]["rows"]) == ("behind", 0)
    assert status["operators"][0]["busiest_worker"] > 0.5
    assert (status["sources"][0]["lag_bytes"], status["sinks"][0]["input_waits"]) == (size, True)


def test_an_async_operator_that_uses_all_its_concurrency_is_named(project):
    project.through(helper("sleeper", **{"async": {"concurrency": 4}}), discard={})
    del project.config["operators"]["op"]["key"]
    project.add_file(numbered(100) * 2000)
    status = await_status(project.start(), lambda status: status["findings"], "a finding")
    assert status["findings"][0].startswith("operator op sets the pace, at about")
    assert status["findings"][0].endswith("raise `async.concurrency`")
    assert status["operators"][0]["busiest_worker"] > 0.8


@pytest.mark.parametrize(("name", "encode"), [("a.jsonl", bytes), ("a.jsonl.gz", gzip.compress)])
def test_lines_in_a_readers_buffer_count_as_lag(project, name, encode):
    project.with_scripts().config["queue_size"] = "1KiB"
    lines = (json.dumps(row) + "\n" for row in scripts("sleep 10") * 3000)
    content = encode("".join(lines).encode())
    (project.folder / "in" / name).write_bytes(content)
    daemon = project.start()
    daemon.await_rows(1)
    daemon.await_commit()
    assert len(content) / 2 < daemon.metric("source_lag_bytes") <= len(content)


def test_a_source_that_rejects_everything_is_a_finding(project):
    project.collect("rows.rejected")
    project.add_file([b"{broken"] * 50)
    daemon = project.start()
    text = "source rows rejected 50 of its last 50 records. See rows.rejected"
    status = await_status(daemon, lambda status: status["findings"] == [text], "the finding")
    assert (status["condition"], status["healthy"]) == ("rejecting", True)
    assert {error["kind"] for error in daemon.api("errors")["errors"]} == {"sample"}
    project.add_file(numbered(*range(1000)))
    await_status(daemon, lambda status: status["condition"] == "ok", "good records to count")


def test_commits_that_wait_hold_up_no_lookup(project):
    project.with_scripts()
    project.add_file(scripts("set 1"))
    daemon = project.start()
    daemon.await_rows(1)
    daemon.await_commit()
    project.add_file(scripts("sleep 600000"))
    daemon.await_metric("operator_busy_seconds_total", 0.3)
    waiting = [http.client.HTTPConnection(daemon.address[len("http://") :]) for _ in range(10)]
    for connection in waiting:
        connection.request("POST", "/api/v1/commit")
    assert daemon.api("state?operator=op&key=k")["variables"]["value"][0]["value"] == 1
    for connection in waiting:
        connection.sock.setblocking(False)
        with pytest.raises(BlockingIOError):
            connection.sock.recv(1)
        connection.close()
