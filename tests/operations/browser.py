"""Chromium, and what the tests of the status page read from it."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.harness import BUILD

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DESKTOP, PHONE = {"width": 1400, "height": 900}, {"width": 390, "height": 800}
expect.set_options(timeout=20_000)


@contextmanager
def opened_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport=DESKTOP)
        page.asked, crashes = [], []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", crashes.append)
        yield page
        browser.close()
    assert crashes == []


def photograph(page, name):
    page.screenshot(path=BUILD / f"screenshots/{name}.png", full_page=True)


def await_refresh(page):
    """Until the page shows a status that it asked for after this call."""
    for _ in range(2):
        with page.expect_request("**/api/v1/status"):
            pass


def look_up(page, key):
    page.locator("#key input").fill(key)
    page.get_by_role("button", name="Look up").click()


def commit_now(page):
    page.get_by_role("button", name="Commit now").click()
    expect(page.locator("#committed")).to_contain_text("is committed")


def tile(page, name):
    return page.locator("#tiles > div", has=page.get_by_text(name, exact=True)).locator("dd").first


def box(page, part):
    return page.locator(f'[data-part="{part}"]')


def expect_header(page, text, kind):
    expect(page.locator("#phase")).to_have_text(text)
    expect(page.locator("#phase")).to_have_class(f"pill {kind}")
