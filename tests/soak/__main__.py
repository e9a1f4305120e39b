"""One daemon under steady load, on three brokers that restart in turn. Each row must arrive once,
and nothing that the daemon holds or does may grow over the second half of the run."""

import argparse
import contextlib
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.chaos.traffic import COLUMNS, Model, Traffic
from tests.soak.brokers import NODES, Cluster
from tests.support.harness import FORMATS, Project, helper, table, wait_until

SECONDS_BETWEEN_SAMPLES, SECONDS_BETWEEN_RESTARTS = 5, 60
# The last quarter's median may exceed the third's by this much. Times vary more, since the brokers
# and their restarts share the machine.
MOST_GROWTH, MOST_GROWTH_OF_TIMES = 1.15, 1.5
TIMES = {
    "ms for a batch's commit": ("checkpoint_duration_seconds_sum", "batches_total", {}),
    "ms for a table's commit": ("sink_busy_seconds_total", "sink_commits_total", {"sink": "lake"}),
}


def set_up(project, source, output):
    project.read_from(source)
    project.through(helper("ledger"))
    project.write_to(output)
    lake = table(commit_interval="1s", retention="30s", max_history=10)
    project.config["sinks"]["lake"] = {"input": "op", "table": lake}
    project.collect("op")
    project.config["sinks"]["op"]["file"]["roll_interval"] = "1s"
    project.config |= {"batch_interval": "50ms", "snapshot_interval": "5s", "retention": "20s"}


def sizes_under(folder):
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                sizes[f"{parent}/{name}"] = os.stat(f"{parent}/{name}").st_size
    return sizes


def sample(project, daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    checkpoint, lake = (sizes_under(project.folder / name) for name in ("checkpoint", "table"))
    # The table's rows must grow. Its files and its metadata must not.
    metadata = [size for path, size in lake.items() if not re.search(r"table/[^/]+parquet$", path)]
    figures = {
        "memory in MiB": int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1])
        / 1024,
        "descriptors": len(os.listdir(process / "fd")),
        "threads": len(os.listdir(process / "task")),
        "checkpoint files": len(checkpoint),
        "checkpoint KiB": sum(checkpoint.values()) / 1024,
        "local state KiB": sum(sizes_under(project.folder / "state").values()) / 1024,
        "table files": len(lake),
        "table metadata KiB": sum(metadata) / 1024,
    }
    totals = {
        name: (daemon.metric(seconds, **labels), daemon.metric(count, **labels))
        for name, (seconds, count, labels) in TIMES.items()
    }
    return figures, totals


def take_files(project):
    """As a file sink's consumer does."""
    rows = []
    for file in project.folder.glob("op/*.jsonl"):
        rows += map(json.loads, file.read_text().splitlines())
        file.unlink()
    return counted(rows)


def counted(rows):
    return Counter(tuple(row[column] for column in COLUMNS) for row in rows)


def run(project, cluster, daemon, seconds):
    samples, taken, restarts = [], Counter(), 0
    started, before = time.monotonic(), dict.fromkeys(TIMES, (0, 0))
    while (elapsed := time.monotonic() - started) < seconds:
        time.sleep(SECONDS_BETWEEN_SAMPLES)
        assert daemon.running, daemon.log
        taken += take_files(project)
        figures, totals = sample(project, daemon)
        for name, (busy, count) in totals.items():
            if count > before[name][1]:
                figures[name] = 1000 * (busy - before[name][0]) / (count - before[name][1])
                before[name] = busy, count
        samples.append((elapsed / seconds, figures))
        if elapsed > (restarts + 1) * SECONDS_BETWEEN_RESTARTS and cluster.is_whole():
            cluster.restart(NODES[restarts % 3], is_orderly=restarts % 2 == 0)
            restarts += 1
            print(
                f"{elapsed:.0f} s: restart {restarts}, {figures['memory in MiB']:.0f} MiB",
                flush=True,
            )
    return samples, taken, restarts


def report_growth(samples):
    is_flat = True
    print(f"{'median of':<26}{'3rd quarter':>13}{'4th quarter':>13}{'ratio':>7}")
    for name in dict.fromkeys(name for _, figures in samples for name in figures):
        third, fourth = (
            statistics.median(
                f[name] for at, f in samples if start <= at < start + 0.25 and name in f
            )
            for start in (0.5, 0.75)
        )
        grows = fourth > third * (MOST_GROWTH_OF_TIMES if name in TIMES else MOST_GROWTH)
        print(f"{name:<26}{third:>13.1f}{fourth:>13.1f}{fourth / third:>7.2f}{'  GROWS' * grows}")
        is_flat &= not grows
    return is_flat


def report_rows(project, output, taken, model):
    found = {"topic": lambda: counted(output.rows()), "files": lambda: taken + take_files(project)}
    found |= {name: lambda name=name: counted(project.read(name)) for name in FORMATS}
    is_right = project.totals_in_state() == model.state
    print(f"state: {'equals' if is_right else 'DIFFERS FROM'} the model's")
    for name, read in found.items():
        rows = read()
        missing, surplus = (model.rows - rows).total(), (rows - model.rows).total()
        print(f"{name}: {rows.total()} rows, {missing} missing, {surplus} doubled or wrong")
        is_right &= missing == surplus == 0
    return is_right


def soak(folder, minutes):
    with contextlib.ExitStack() as stack:
        cluster, project = Cluster(folder), Project(folder / "pipeline")
        stack.callback(cluster.stop)
        stack.callback(project.close)
        wait_until(cluster.is_whole, "the brokers", timeout=240)
        source, output = cluster.new_topic("payments", 6), cluster.new_topic("ledger", 3)
        set_up(project, source, output)
        daemon = project.start().await_ready()
        traffic = Traffic(source, seed=1)
        stack.callback(traffic.stop)
        samples, taken, restarts = run(project, cluster, daemon, 60 * minutes)
        print(f"{minutes} minutes, {restarts} restarts of brokers")
        is_flat = report_growth(samples)
        traffic.stop()
        wait_until(cluster.is_whole, "the brokers", timeout=240)
        with traffic.paused():
            model = Model(traffic.records())
        daemon.await_metric("source_records_total", model.rows.total())
        daemon.stop()
        return report_rows(project, output, taken, model) and is_flat and restarts >= minutes // 2


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    minutes = parser.parse_args().minutes
    folder = Path(tempfile.mkdtemp(prefix="tailrace-soak-"))
    print(f"Its files are in {folder}, and stay there if it fails.", flush=True)
    if not soak(folder, minutes):
        sys.exit("The soak failed.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
