"""Brings about each kind of trouble, and compares the status page with what really happened."""

import re
import signal

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from playwright.sync_api import expect

from tests.operations.browser import (
    await_refresh,
    box,
    commit_now,
    expect_header,
    photograph,
    tile,
)
from tests.support.harness import FORMATS, in_python, numbered, scripts, table, totals
from tests.support.outages import blocked_delta, blocked_iceberg, lengthen_back_off

BEHIND = re.compile(r"\d+ s behind")
in_each_language = pytest.mark.parametrize("language", [dict, in_python], ids=["cpp", "python"])


def state_of(page, name):
    return page.locator(f'[data-table="out"] [data-format="{name}"] .state')


def seconds_behind(page, name):
    expect(state_of(page, name)).to_contain_text(BEHIND)
    return int(re.search(r"(\d+) s behind", state_of(page, name).text_content())[1])


def expect_caught_up(page, project, rows, formats=FORMATS):
    await_refresh(page)
    for name in formats:
        expect(state_of(page, name)).to_have_text("caught up")
        assert len(project.read(name)) == rows


def expect_behind_and_counting(page, project, rows, formats=FORMATS):
    first = {name: seconds_behind(page, name) for name in formats}
    page.wait_for_timeout(3000)
    await_refresh(page)
    for name in formats:
        assert seconds_behind(page, name) >= first[name] + 2
        assert "good" not in state_of(page, name).get_attribute("class")
        assert len(project.read(name)) == rows


def spread(count):
    return [{"key": f"k{i % 50}", "amount": 1} for i in range(count)]


@pytest.mark.parametrize(
    ("own", "batch_interval"), [("delta", "50ms"), ("iceberg", "1h"), ("hudi", "50ms")]
)
def test_no_format_looks_fresher_than_it_is(project, send, page, own, batch_interval):
    project.config["batch_interval"] = batch_interval
    project.through(totals(), table=table(own, commit_interval="1h"))
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    send(spread(40))
    daemon.await_metric("sink_rows_total", 40)
    commit_now(page)
    expect_caught_up(page, project, 40)

    send(spread(2000))
    daemon.await_metric("sink_rows_total", 2040)
    expect_behind_and_counting(page, project, 40)
    photograph(page, "behind")
    commit_now(page)
    expect_caught_up(page, project, 2040)


def test_tables_count_the_rows_of_a_shard_on_another_daemon(project, broker, page):
    topic = broker.new_topic(2)
    project.read_from(topic)
    project.to(table=table(commit_interval="1h"))
    project.config |= {"name": topic.name, "shards": 2}
    owner, other = sorted(project.start_sharing(2), key=lambda daemon: min(daemon.shards()))
    page.goto(owner.address)
    topic.send(spread(40), partition=0)
    owner.await_metric("sink_rows_total", 40)
    commit_now(page)
    expect_caught_up(page, project, 40)

    topic.send(spread(2000), partition=1)
    expect_behind_and_counting(page, project, 40)
    page.goto(other.address)
    expect_behind_and_counting(page, project, 40, ["delta"])
    expect(state_of(page, "iceberg")).to_have_text("not known here")
    owner.api("commit", method="POST")
    expect_caught_up(page, project, 2040, ["delta"])
    page.goto(owner.address)
    expect_caught_up(page, project, 2040)


@in_each_language
def test_a_slow_handler_is_busy_and_named_and_its_input_lags(project, send, page, language):
    project.with_scripts().to(table=table())
    slow = language(project.config["operators"]["op"])
    project.config["operators"] = {"op": slow, "quick": slow | {"input": "other"}}
    project.config["sources"]["other"] = {
        "file": {"path": "other"},
        "schema": project.source["schema"],
    }
    (project.folder / "other").mkdir()
    project.config["sinks"]["none"] = {"input": "quick", "discard": {}}
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    send(scripts("set 1") * 40)
    daemon.await_metric("sink_rows_total", 40)
    expect_caught_up(page, project, 40)
    expect_header(page, "running", "good")

    send(scripts("sleep 100") * 3000)
    expect(box(page, "operator op")).to_contain_text(re.compile(r"(9\d|100)% busy"))
    for _ in range(3):
        await_refresh(page)
        findings = page.locator("#findings").text_content()
        assert re.search(r"operator op sets the pace, at about \d+ ms a call", findings)
        assert "quick" not in findings
    expect_header(page, "behind", "warned")
    expect(box(page, "operator op")).to_contain_text(re.compile(r"[1-9][\d.]* calls/s"))
    expect(tile(page, "Lag")).to_have_text(re.compile(r"\d k|\d\d KiB|1\d\d KiB"))
    for name in FORMATS:
        assert len(project.read(name)) < 3040
        expect(state_of(page, name)).not_to_have_text("caught up")
    photograph(page, "slow")


def test_rejected_records_turn_the_header_red_until_good_ones_come(project, send, page):
    project.to(table=table())
    project.collect("rows.rejected")
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    expect_header(page, "running", "good")
    send([{"key": "k", "amount": "n/a"}] * 500)
    daemon.until(lambda: len(project.collected("rows.rejected")) == 500, "the rejected records")
    # Longer than the five seconds that rates cover.
    page.wait_for_timeout(7000)
    expect_header(page, "rejecting", "bad")
    expect(page.locator("#findings")).to_contain_text("rejected 500 of its last 500 records")
    expect(page.locator("#sampled")).to_contain_text("500 rejected records. Only samples")
    expect(page.locator("#errors li").first).to_contain_text("sample")
    assert page.title() == "rejecting · test · Tailrace"
    assert project.read("delta") == []
    photograph(page, "rejecting")

    send(numbered(1, 2))
    expect_header(page, "running", "good")
    expect_caught_up(page, project, 2)


@in_each_language
def test_failed_calls_turn_the_header_red(project, send, page, language):
    project.with_scripts().collect("op.failed")
    project.config["operators"]["op"] = language(project.config["operators"]["op"])
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    send(scripts("throw") * 200)
    daemon.until(lambda: len(project.collected("op.failed")) == 200, "the failed calls")
    expect(page.locator("#findings")).to_contain_text("op failed in 200 of its last 200 calls")
    expect_header(page, "rejecting", "bad")
    expect(box(page, "operator op")).to_have_class("node rejecting")


def test_a_failing_sink_is_red_and_commit_now_wakes_it_after_the_repair(project, send, page):
    project.to(table=table(commit_interval="1h"))
    project.collect("rows.rejected")
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    send([*spread(39), {"key": "k", "amount": "n/a"}, *spread(1)])
    daemon.await_metric("sink_rows_total", 40, sink="out")
    commit_now(page)
    expect_caught_up(page, project, 40)

    retries = page.locator("#errors li", has_text="sink out: ")
    with blocked_delta(project.folder / "table"):
        send(spread(1000))
        daemon.await_metric("sink_rows_total", 1040, sink="out")
        lengthen_back_off(daemon, "sink_failures_total", 120)
        send(spread(1000))
        expect_header(page, "failing", "bad")
        expect(state_of(page, "delta")).to_contain_text("failing")
        expect_behind_and_counting(page, project, 40, ["iceberg", "hudi"])
        # 120 attempts are one entry, and leave the earlier error listed.
        expect(retries).to_contain_text(re.compile(r"1\d\d attempts"))
        expect(page.locator("#errors li").last).to_contain_text("'n/a' is no int64")
        photograph(page, "failing")
    commit_now(page)
    expect_caught_up(page, project, 2040)
    expect_header(page, "running", "good")
    expect(retries).to_contain_text("resolved")


def test_a_failing_target_is_behind_while_the_others_are_not(project, send, page):
    project.to(table=table())
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    send(spread(40))
    daemon.await_metric("sink_commits_total", 1)
    expect_caught_up(page, project, 40)

    with blocked_iceberg(project.folder / "table"):
        send(spread(2000))
        daemon.await_metric("sink_rows_total", 2040)
        expect_caught_up(page, project, 2040, ["delta", "hudi"])
        expect_header(page, "failing", "bad")
        lengthen_back_off(daemon, "sync_failures_total")
    expect_behind_and_counting(page, project, 40, ["iceberg"])
    commit_now(page)
    expect_caught_up(page, project, 2040)


def test_a_topic_that_acknowledges_nothing_turns_the_header_red(project, own_broker, page):
    topic = own_broker.new_topic()
    project.write_to(topic, delivery="at-least-once")
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    own_broker.signal(signal.SIGSTOP)
    try:
        project.add_file(numbered(1))
        expect_header(page, "failing", "bad")
        expect(page.locator("#findings")).to_contain_text("until Kafka acknowledges the rows")
    finally:
        own_broker.signal(signal.SIGCONT)
    expect_header(page, "running", "good")


def test_a_slow_handler_is_named_if_it_holds_up_only_one_shard(project, broker, page):
    topic = broker.new_topic(2)
    project.read_from(topic)
    project.with_scripts().source["partitioned_by"] = "key"
    project.config |= {"name": topic.name, "shards": 2}
    (daemon,) = project.start_sharing(1)
    page.goto(daemon.address)
    topic.send(scripts("sleep 100") * 1000, partition=1)
    expect(box(page, "operator op")).to_contain_text(re.compile(r"(9\d|100)% busy"))
    expect(page.locator("#findings")).to_contain_text("operator op sets the pace")
    assert daemon.api("status")["operators"][0]["busy"] < 0.6


def test_a_table_of_another_engine_is_never_called_caught_up(project, page):
    write_deltalake(project.folder / "table", pa.Table.from_pylist(spread(40)))
    entry = {"path": "table", "format": "delta", "targets": ["iceberg"], "interval": "1h"}
    project.config["sync"] = {"theirs": entry}
    daemon = project.start()
    daemon.await_metric("sync_timestamp_seconds", 1)
    write_deltalake(project.folder / "table", pa.Table.from_pylist(spread(2000)), mode="append")
    page.goto(daemon.address)
    expect(page.locator("#tables .state")).to_have_text(re.compile(r"as of ([3-9]|\d\d) s ago"))
    assert len(project.read("iceberg")) == 40
    commit_now(page)
    daemon.until(lambda: len(project.read("iceberg")) == 2040, "the sync")
