"""Writes results into the marked places of docs/performance.md, and draws its charts."""

import re
import statistics
import sys
from collections.abc import Iterable
from dataclasses import dataclass

import matplotlib
from hdrh.histogram import HdrHistogram
from matplotlib.figure import Figure

from tests.bench.tools import ROOT
from tests.bench.versus.engines import OURS, PEERS, QUIX
from tests.bench.versus.inputs import MILLION
from tests.bench.versus.rates import Line

DOC = ROOT / "docs/performance.md"
CHARTS = DOC.parent / "charts"
# Text stays text, and the same figures give the same file.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tailrace", "font.size": 9})


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    least: float = 0
    most: float | None = None

    @property
    def is_met(self) -> bool:
        return self.value >= self.least and (self.most is None or self.value <= self.most)

    def cells(self) -> list[str]:
        wanted = f"at least {self.least:g}" if self.most is None else f"at most {self.most:g}"
        return [self.name, f"{self.value:.3g}", wanted + ("" if self.is_met else ": **missed**")]


def judge_all(targets: list[Target]) -> bool:
    for target in targets:
        print("{}: {} ({})".format(*target.cells()), flush=True)
    return all(target.is_met for target in targets)


def table(heads: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [heads, *rows]]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def rates_table(lines: dict[str, Line]) -> str:
    heads = ["Workload", "Engine", "M rows", "M rows/s", "CPU s a million"]
    return table(
        [*heads, "First row, s", "Warm-up, s", "Peak MiB"],
        (
            [
                name if engine == next(iter(line)) else "",
                engine,
                f"{found.rows // MILLION}",
                f"{found.rate / MILLION:.2f} ({min(found.rates) / MILLION:.2f} to"
                f" {max(found.rates) / MILLION:.2f})",
                f"{statistics.median(found.cpu_per_million):.2f}",
                f"{statistics.median(found.first_row_seconds):.2f}",
                f"{statistics.median(found.warm_up_seconds):.1f}",
                f"{statistics.median(found.peak_bytes) / 2**20:.0f}",
            ]
            for name, line in lines.items()
            for engine, found in line.items()
        ),
    )


def save(figure: Figure, name: str, description: str) -> str:
    CHARTS.mkdir(exist_ok=True)
    figure.savefig(CHARTS / f"{name}.svg", metadata={"Date": None, "Creator": None})
    return f"![{description}](charts/{name}.svg)"


def rates_chart(name: str, lines: dict[str, Line]) -> str:
    heights = [len(line) + 1 for line in lines.values()]
    figure = Figure(figsize=(7, 0.3 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(lines), squeeze=False, height_ratios=heights)
    for (panel,), (title, line) in zip(panels, lines.items(), strict=True):
        colours = [
            "0.6" if e in (*PEERS, QUIX) else "C0" if e.startswith(OURS) else "0.85" for e in line
        ]
        bars = panel.barh(list(line), [m.rate / MILLION for m in line.values()], color=colours)
        panel.bar_label(bars, fmt="%.2f", padding=3)
        panel.set_title(f"{title}: million rows a second", loc="left")
        panel.set(xticks=[], frame_on=False, xmargin=0.1)
        panel.tick_params(length=0)
        panel.invert_yaxis()
    return save(figure, name, "The rates of the table below, as bars")


def ratios_chart(name: str, ratios: dict[str, float], mean: float) -> str:
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    panel = figure.subplots()
    panel.axhline(1, color="0.3", linewidth=0.8, label="Flink SQL")
    panel.axhline(mean, color="C1", linewidth=1, zorder=0, label=f"Geometric mean: {mean:.1f}")
    bars = panel.bar(list(ratios), list(ratios.values()))
    panel.bar_label(bars, fmt="%.1f", padding=2, bbox={"color": "white", "pad": 0})
    panel.set_title("How many times as fast as Flink SQL", loc="left")
    panel.set(yticks=[], frame_on=False, xmargin=0.01, ymargin=0.1)
    panel.tick_params(length=0)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return save(figure, name, "Tailrace's speed over Flink's, for each query")


def latency_chart(histograms: dict[str, HdrHistogram]) -> str:
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    panel = figure.subplots()
    one_in = [2 * 1.25**step for step in range(39)]
    for engine, histogram in histograms.items():
        micros = [histogram.get_value_at_percentile(100 - 100 / n) for n in one_in]
        panel.loglog(one_in, [value / 1000 for value in micros], label=engine)
    panel.set_xticks([2, 10, 100, 1000, 10_000], ["p50", "p90", "p99", "p99.9", "p99.99"])
    panel.yaxis.set_major_formatter("{x:g} ms")
    panel.minorticks_off()
    figure.legend(loc="outside right center", frameon=False)
    return save(figure, "latency", "Latency by percentile, for each engine")


def publish(part: str, blocks: list[str], targets: list[Target]) -> bool:
    blocks = [*blocks, table(["Ratio", "Measured", "Target"], map(Target.cells, targets))]
    start, end = f"<!-- {part}: written by ./dev bench -->", "<!-- end -->"
    section = "\n\n".join([start, *blocks, end])
    page, places = re.subn(f"{start}.*?{end}", lambda _: section, DOC.read_text(), flags=re.S)
    if places != 1:
        sys.exit(f"{DOC} needs one place for these figures:\n{section}")
    DOC.write_text(page)
    return judge_all(targets)
