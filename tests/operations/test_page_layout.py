"""Large pipelines with long names on the status page, on a desktop and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.operations.browser import DESKTOP, PHONE, await_refresh, photograph
from tests.support.harness import builtin, numbered, table

# For each edge: its title, the boxes that it starts and ends at, and those that it passes through.
TRACE_EDGES = """() => [...document.querySelectorAll("#edges g")].map((edge) => {
  const line = edge.querySelector(".line"), length = line.getTotalLength();
  const boxesAt = (distance, margin) => {
    const { x, y } = line.getPointAtLength(distance).matrixTransform(line.getScreenCTM());
    return [...document.querySelectorAll(".node")].filter((box) => {
      const { left, right, top, bottom } = box.getBoundingClientRect();
      return x > left - margin && x < right + margin && y > top - margin && y < bottom + margin;
    }).map((box) => box.querySelector(".name").textContent);
  };
  const crossed = Array.from({ length }, (_, distance) => boxesAt(distance, -2)).flat();
  return [edge.querySelector("title").textContent, boxesAt(0, 2), boxesAt(length, 2), crossed];
})"""

# The words that are spread over several lines, or that reach beyond their card or box.
BROKEN_WORDS = """(selector) => [...document.querySelectorAll(selector)].flatMap((element) => {
  const limit = element.closest(".node, .card").getBoundingClientRect().right;
  return [...element.textContent.matchAll(/\\S+/g)].filter((word) => {
    const range = new Range();
    range.setStart(element.firstChild, word.index);
    range.setEnd(element.firstChild, word.index + word[0].length);
    return range.getClientRects().length > 1 || range.getBoundingClientRect().right > limit;
  }).map(String);
})"""


def name_of(index):
    return f"enrich_payments_v_{index:02}"


def chain(index):
    """Deep, with edges that skip boxes."""
    return ["rows", name_of(index - 1)] if index in (5, 14) else name_of(index - 1)


def tree(index):
    """Shallow enough for columns on a desktop, with edges that skip one."""
    return "rows" if index < 5 else name_of(index % 5) if index < 14 else ["rows", name_of(0)]


@pytest.mark.parametrize("inputs_of", [chain, tree])
def test_fifteen_operators_with_long_names(project, send, page, inputs_of):
    operators = {
        name_of(i): builtin("filter", inputs_of(i) if i else "rows", key=None, where="amount > 0")
        for i in range(15)
    }
    sinks = {
        "scored_payments_lake": {"input": name_of(14), "table": table()},
        "scored_payments_logs": {"input": "rows", "table": table("hudi", "logs")},
        "refused_by_the_table": {"input": "scored_payments_lake.rejected", "discard": {}},
        "failures_and_rejects": {"input": f"{name_of(2)}.failed", "discard": {}},
        "everything_else_here": {"input": list(operators)[5:14], "discard": {}},
    }
    if inputs_of is tree:
        sinks["refused_by_the_table"]["input"] = "scored_payments_logs.rejected"
    project.config |= {"operators": operators, "sinks": sinks}
    send(numbered(1, 2, 3))
    daemon = project.start().await_ready()
    page.goto(daemon.address)
    expect(page.locator("#tables .state")).to_have_text(["caught up"] * 6)

    wanted = sorted(
        [f"{stream} to {name}", [stream.split(".")[0]], [name], []]
        for name, part in (operators | sinks).items()
        for stream in ([part["input"]] if isinstance(part["input"], str) else part["input"])
    )
    for device, size in {"desktop": DESKTOP, "phone": PHONE}.items():
        page.set_viewport_size(size)
        await_refresh(page)
        photograph(page, f"{inputs_of.__name__}-{device}")
        is_in_columns = (inputs_of, device) == (tree, "desktop")
        expect(page.locator("#graph")).to_have_class("in-columns" if is_in_columns else "in-list")
        expect(page.locator("#graph .name")).to_have_text(["rows", *operators, *sinks])
        assert sorted(page.evaluate(TRACE_EDGES)) == wanted
        assert page.evaluate(BROKEN_WORDS, "#graph .name, #tables :is(th, td)") == []
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
