"""Chromium on the status page of a live pipeline. Screenshots stay in build/screenshots/."""

import itertools
import math
import random
import threading
import time

from playwright.sync_api import expect

from tests.operations.browser import PHONE, await_refresh, look_up, photograph
from tests.support.harness import builtin, scripts, sessions, table, totals

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"


def test_markup_in_a_key_an_error_and_a_files_name_stays_text(project, page):
    project.with_scripts()
    project.source["schema"]["time"] = "timestamp"
    project.source["event_time"] = {"column": "time", "delay": "0s"}
    project.collect("op.failed")
    project.collect("rows.rejected")
    rows = scripts("set 9007199254740993 put <i>x</i> 1 timer <u>t</u> 900000", "throw", key=MARKUP)
    project.add_file([*(row | {"time": 0} for row in rows), MARKUP.encode()], name="<b>.jsonl")
    daemon = project.start()
    daemon.await_metric("sink_rows_total", 3)
    daemon.await_commit()
    page.goto(daemon.address)

    expect(page.locator("#errors")).to_contain_text(f"The record is: {MARKUP}")
    expect(page.locator("#errors")).to_contain_text("file <b>.jsonl, line 2")
    look_up(page, MARKUP)
    for text in (MARKUP, "9007199254740993", "<i>x</i>", "<u>t</u>"):
        expect(page.locator("#state")).to_contain_text(text)
    assert page.locator("main :is(img, b, i, u)").count() == 0
    assert page.title().endswith("test · Tailrace")
    assert all(url.startswith(daemon.address) for url in page.asked)
    photograph(page, "markup")


def test_token_trouble_and_a_daemon_that_is_gone(project, page):
    project.config["http_token"] = "0123456789abcdef"
    project.with_scripts(call_timeout="250ms")
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    expect(page.locator("#phase")).to_have_text("locked")
    page.get_by_label("Token").fill(project.config["http_token"])
    page.get_by_role("button", name="Open").click()
    expect(page.locator("#phase")).to_have_text("running")
    project.add_file(scripts("sleep 60000"))
    expect(page.locator("#findings")).to_contain_text("operator op hangs")
    photograph(page, "trouble")
    daemon.kill()
    expect(page.locator("#notice")).to_contain_text("out of date")


def send_payments(topic, stop):
    chance = random.Random(1)
    for step in itertools.takewhile(lambda _: not stop.wait(0.05), itertools.count()):
        now = int(time.time() * 1000)
        count = int(500 + 250 * math.sin(step / 40) + chance.random() * 100)
        cards = (f"card-{chance.randrange(20_000)}" for _ in range(count))
        topic.send({"key": card, "amount": chance.randrange(1000), "time": now} for card in cards)
        if step % 250 == 50:
            topic.send([{"key": "card-7", "amount": "n/a", "time": now}])


def test_live_pipeline(project, broker, page):
    topic, alerts = broker.new_topic(4, "card-payments"), broker.new_topic(1, "large-payments")
    project.read_from(topic)
    project.source["schema"]["time"] = "timestamp"
    project.source["event_time"] = {"column": "time", "delay": "2s"}
    project.config |= {"name": "cards", "batch_interval": "1s", "memory": "1GiB"}
    project.config["sources"] = {"payments": project.source}
    project.config["operators"] = {
        "spend": totals("payments", idle="1h") | {"time": "processing"},
        "visits": sessions("payments", gap="3s"),
        "large": builtin("filter", "spend", key=None, where="sum > 5000"),
    }
    project.config["sinks"] = {
        "alerts": {"input": "large", "kafka": {"brokers": topic.brokers, "topic": alerts.name}},
        "lake": {"input": "visits", "table": table("hudi", "visits", commit_interval="5s")},
        "bad": {"input": "payments.rejected", "file": {"path": "rejected"}},
    }
    daemon = project.start().await_ready()
    stop = threading.Event()
    sender = threading.Thread(target=send_payments, args=(topic, stop))
    sender.start()
    try:
        daemon.until(lambda: len(daemon.api("history")["points"]) > 40, "a history", timeout=90)
        page.goto(daemon.address)
        expect(page.locator("#graph .name")).to_have_text(
            ["payments", "spend", "visits", "large", "alerts", "lake", "bad"]
        )
        rate = page.locator("#graph .rate").first
        expect(rate).to_contain_text(" k/s")
        expect(rate).not_to_have_text(rate.text_content())
        for chart in ("throughput", "lag", "latency"):
            assert page.locator(f"#{chart} path").first.get_attribute("d").count("L") > 20
        expect(page.locator("#partitions tbody tr")).to_have_count(4)
        expect(page.locator("#tables td:first-child")).to_have_text(["hudi", "delta", "iceberg"])
        look_up(page, "card-7")
        expect(page.locator("#state")).to_contain_text('"count"')
        photograph(page, "light")

        page.get_by_role("button", name="Commit now").click()
        expect(page.locator("#committed")).to_contain_text("is committed")
        batch = page.locator("#committed").text_content().split()[1]
        expect(
            page.locator("#batches td:first-child").get_by_text(batch, exact=True)
        ).to_have_count(1)
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size(PHONE)
        await_refresh(page)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        photograph(page, "dark-phone")
    finally:
        stop.set()
        sender.join()


def test_shards(project, broker, page):
    topic = broker.new_topic(4)
    project.read_from(topic)
    project.source["partitioned_by"] = "key"
    project.through(totals(), table=table())
    project.config |= {"name": topic.name, "shards": 4}
    topic.send({"key": f"k{i % 50}", "amount": 1} for i in range(500))
    daemons = project.start_sharing(2)
    page.goto(next(daemon for daemon in daemons if 0 not in daemon.shards()).address)
    expect(page.locator("#tables")).to_contain_text("Shard 0's owner writes them.")
    expect(page.locator("#shards tbody tr")).to_have_count(4)
    expect(page.locator("#shards").get_by_text("here: running")).to_have_count(2)
    expect(page.locator("#shards").get_by_text("not here")).to_have_count(2)
    photograph(page, "shards")
