"""The status page's token, buttons and charts."""

import re
import signal

from playwright.sync_api import expect

from tests.operations.browser import (
    await_refresh,
    commit_now,
    expect_header,
    look_up,
    photograph,
    tile,
)
from tests.support.harness import numbered, scripts, totals
from tests.support.ports import free_port

TOKEN = "0123456789abcdef"


def enter(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Open").click()


def test_a_wrong_token_is_named_and_locks_nothing(project, page):
    project.config["http_token"] = TOKEN
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    expect_header(page, "locked", "bad")
    expect(page.locator("#token-fault")).to_be_empty()
    enter(page, TOKEN[::-1])
    expect(page.locator("#token-fault")).to_have_text("That is not the pipeline's token.")
    photograph(page, "wrong-token")

    enter(page, f"{TOKEN[:8]}\u2014{TOKEN[8:]}")
    expect(page.locator("#token-fault")).to_contain_text("not ASCII")
    page.reload()
    expect_header(page, "locked", "bad")
    enter(page, f" \u201c{TOKEN}\u201d ")
    expect_header(page, "running", "good")


def test_commit_now_does_not_jam_the_page_while_a_batch_cannot_commit(project, send, page):
    project.with_scripts()
    daemon = project.start().await_ready()
    send(scripts("set 7"))
    daemon.await_rows(1)
    daemon.await_commit()
    send(scripts("sleep 60000"))
    daemon.await_metric("operator_busy_seconds_total", 0.5)
    page.goto(daemon.address)
    button = page.get_by_role("button", name="Commit now")
    expect(button).to_be_visible()
    for _ in range(10):
        button.click(force=True)
    expect(button).to_be_disabled()
    assert sum(url.endswith("/commit") for url in page.asked) == 1
    look_up(page, "k")
    expect(page.locator("#state")).to_contain_text('"value":7')
    await_refresh(page)
    expect(page.locator("#notice")).to_be_hidden()


def test_old_messages_and_results_go(project, page):
    project.through(totals())
    project.config["operators"]["second"] = totals()
    project.config["sinks"]["none"] = {"input": "second", "discard": {}}
    project.add_file(numbered(5))
    daemon = project.start()
    daemon.await_rows(1)
    page.goto(daemon.address)
    commit_now(page)
    expect(page.locator("#committed")).to_be_empty()

    for outdate in (
        lambda: page.locator("#key input").fill("other"),
        lambda: page.locator("#operator").select_option("second"),
        daemon.kill,
    ):
        look_up(page, "k")
        expect(page.locator("#state")).to_contain_text('"sum":5')
        outdate()
        expect(page.locator("#state")).to_be_empty()
    expect_header(page, "no answer", "bad")
    expect(page.locator("#content")).to_have_class("outdated")
    photograph(page, "no-answer")


def test_charts_leave_a_gap_for_a_restart_and_for_a_freeze(project, send, page):
    def expect_stretches(count):
        stretches = re.compile(rf"^(M[^M]*L[^M]*){{{count}}}$")
        for chart in ("throughput", "lag" if "kafka" in project.source else "file-lag"):
            expect(page.locator(f"#{chart} path.first")).to_have_attribute("d", stretches)

    project.config["http"] = f"127.0.0.1:{free_port()}"
    send(numbered(1))
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    expect_stretches(1)
    daemon.kill()
    page.wait_for_timeout(3000)
    daemon = project.start().await_ready()
    expect_stretches(2)
    daemon.process.send_signal(signal.SIGSTOP)
    page.wait_for_timeout(3000)
    daemon.process.send_signal(signal.SIGCONT)
    expect_stretches(3)
    photograph(page, "outages")


def test_the_lag_is_unknown_while_kafka_does_not_answer(project, own_broker, page):
    project.read_from(own_broker.new_topic())
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    line = page.locator("#lag path.first")
    expect(line).to_have_attribute("d", re.compile("^M[^M]*L[^M]*$"))
    own_broker.signal(signal.SIGSTOP)
    try:
        expect_header(page, "failing", "bad")
        expect(tile(page, "Lag")).to_have_text("\u2013")
        expect(page.locator("#lag .legend")).to_contain_text("\u2013")
    finally:
        own_broker.signal(signal.SIGCONT)
    expect_header(page, "running", "good")
    expect(line).to_have_attribute("d", re.compile("^M.*M"))


def test_p99_is_shown_as_the_bucket_that_it_falls_into(project, send, page):
    project.with_scripts()
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    send(scripts("sleep 1200"))
    expect(tile(page, "Latency, p99")).to_have_text("1\u20132.5 s")
    assert 1 < daemon.metric("sink_latency_seconds_sum") <= 2.5
