"""Runs typical pipelines on a build that counts what it executes: `python -m tools.train BUILD`.

The compiler takes a branch that no pipeline here takes for a rare one. So each common kind of
source, state and sink should have a pipeline.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

Config = dict[str, Any]

ROWS_IN_FILE = 150_000
SCHEMA = {
    "order": "string",
    "shop": "int64",
    "customer": "string",
    "items": "int64",
    "price": "double",
    "at": "timestamp",
}
TOTALS = {"library": "libexamples.so", "name": "totals"}
AGGREGATES = ["count(*) AS n", "sum(items)", "min(items)", "mean(price)"]


def orders(seed: int, writes_dates: bool) -> Iterator[Config]:
    draw = random.Random(seed)
    for number in range(ROWS_IN_FILE):
        millis = 1_600_000_000_000 + 4 * number + draw.randrange(200)
        yield {
            "order": f"{seed}-{number - draw.choice((0, 0, 0, 7)):09}",
            "shop": draw.randrange(300),
            "customer": f"c{draw.randrange(40_000)}@example.org",
            "note": draw.choice(("", "gift", "leave at the door", None)),
            "items": int(draw.expovariate(0.02)),
            "price": round(draw.uniform(1, 500), 2),
            "at": datetime.fromtimestamp(millis / 1000, UTC).isoformat()
            if writes_dates
            else millis,
            "paid": draw.random() < 0.9,
        }


def write_input(folder: Path) -> None:
    for seed in (1, 2):
        with open(folder / f"{seed}.jsonl", "w") as lines:
            for row in orders(seed, writes_dates=False):
                print(json.dumps(row, separators=(",", ":")), file=lines)
    with open(folder / "3.csv", "w", newline="") as table:
        rows = list(orders(3, writes_dates=True))
        writer = csv.DictWriter(table, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    with open(folder / "4.nested", "w") as lines:
        for first, last in pairwise(orders(4, writes_dates=True)):
            print(json.dumps({"first": first, "last": last, "tags": ["a", "b"]}), file=lines)
    # Or the daemon would wait to see whether they still grow.
    for file in folder.iterdir():
        os.utime(file, (0, 0))


def pipeline(key: str, handler: Config, time: str, params: Config, **changed: Any) -> Config:
    source: Config = {"file": {"path": f"../in/*.{changed.pop('ending', 'jsonl')}"}}
    if time == "event":
        source["event_time"] = {"column": "at", "delay": "1s"}
    operator = {"input": "in", "key": key, "handler": handler, "time": time, "params": params}
    return {
        "name": "training",
        "checkpoint": "checkpoint",
        "state_dir": "state",
        "workers": 2,
        "batch_interval": "100ms",
        "sources": {"in": source | {"schema": SCHEMA}},
        "operators": {"op": operator},
        "sinks": {"out": {"input": "op"} | changed.pop("sink", {"discard": {}})},
    } | changed


def pipelines() -> Iterator[Config]:
    window, dedupe, items = {"builtin": "window"}, {"builtin": "dedupe"}, {"column": "items"}
    table: Config = {"path": "out", "format": "delta"}
    yield pipeline("customer", TOTALS, "none", items)
    yield pipeline("customer", TOTALS, "none", items, ending="csv", sink={"file": {"path": "out"}})
    yield pipeline("customer", TOTALS, "none", items, sink={"table": table})
    keyed = table | {"primary_key": "customer", "delete_when": "items = 0", "commit_interval": "0s"}
    keyed |= {"targets": ["iceberg", "hudi"]}
    yield pipeline("", {}, "none", {}, operators={}, sinks={"out": {"input": "in", "table": keyed}})
    nested = {"in": {"file": {"path": "../in/*.nested"}, "schema": "auto"}}
    sinks = {"out": {"input": "in", "table": table}}
    yield pipeline("", {}, "none", {}, sources=nested, operators={}, sinks=sinks)
    yield pipeline("customer", TOTALS, "none", items, mode="micro-batch")
    yield pipeline("customer", TOTALS, "processing", items | {"idle": "1h"})
    yield pipeline("order", TOTALS, "none", items, memory="64MiB")
    yield pipeline("shop", window, "event", {"size": "2m", "aggregate": AGGREGATES})
    yield pipeline("shop", window, "event", {"size": "5m", "slide": "20s", "aggregate": AGGREGATES})
    yield pipeline("customer", window, "event", {"gap": "1m", "aggregate": AGGREGATES})
    yield pipeline("order", dedupe, "event", {"within": "20s"})
    yield pipeline("order", dedupe, "none", {"within": "200ms"}, ttl_eviction_interval="100ms")
    yield from chained_pipelines()


def chained_pipelines() -> Iterator[Config]:
    def op(builtin: str, input: Any, key: Any, time: str, **params: Any) -> Config:
        keyed = {"key": key} if key else {}
        handler = {"builtin": builtin}
        return {"input": input, "handler": handler, "time": time, "params": params} | keyed

    def chain(time: str, **operators: Config) -> Config:
        return pipeline("", {}, time, {}, operators=operators)

    computed = """* EXCEPT (price), items * 1.25 AS due, strftime(at, '%Y-%m-%d') AS day,
        CASE WHEN hour(at) BETWEEN 8 AND 18 THEN lower(customer)
             ELSE split_part(customer, '@', 1) END AS name,
        length(replace(customer, 'e', '')) AS size"""
    dated = op("select", "in", None, "none", columns=computed, where="items < 200 AND shop % 9 > 0")
    counts = """count(*) AS n, count(*) FILTER (WHERE items > 9) AS large, max(name), mean(items),
        count(DISTINCT items), count(DISTINCT items) FILTER (WHERE items > 9) AS kinds"""
    totals = op("aggregate", "dated", ["shop", "day"], "none", aggregate=counts)
    yield chain("none", dated=dated, op=totals)
    yield chain("none", op=op("top", "in", "customer", "none", n=5, order_by="items DESC"))
    few = op("filter", "in", None, "none", where="items IN (3, 7) OR price < 9")
    both: Config = {"few": {}, "in": {}}
    columns = 'few.*, "in".items AS more, "in".at AS later'
    yield chain("none", few=few, op=op("join", both, "customer", "none", columns=columns))
    pairs = op("join", both, "shop", "event", within="2s", columns=columns, where="few.items > 2")
    best = op("top", "pairs", "shop", "event", size="5s", n=1, order_by="more DESC")
    timed = {"event_time": {"column": "later"}}
    yield chain("event", few=few, pairs=pairs | timed, op=best)
    lookup = op("enrich", both, "shop", "none", lookup="few", columns="customer AS last")
    yield chain("none", few=few, op=lookup)


def main() -> None:
    daemon = Path(sys.argv[1], "bin/tailrace").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "in").mkdir()
        write_input(Path(scratch, "in"))
        for number, config in enumerate(pipelines()):
            file = Path(scratch, str(number), "pipeline.yaml")
            file.parent.mkdir()
            file.write_text(json.dumps(config))
            subprocess.run([daemon, "run", file, "--drain"], check=True)


main()
