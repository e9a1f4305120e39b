"""Handlers that ask a service or a model: async calls, and blocks."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import yaml
from sklearn.linear_model import LogisticRegression

from examples.fraud.service import risk_of
from examples.fraud.train import train
from tests.bench.tools import ROOT, TAILRACE, Command, free_port, run_process
from tests.bench.versus.report import Target, publish, table

EXAMPLE = ROOT / "examples/fraud"
CALL_SECONDS, CONCURRENCY, CALLS = 0.05, 200, 40_000
RUNS = 3
SCHEMA = dict.fromkeys(("payment_id", "card", "merchant", "country"), "string") | {
    "amount": "double",
    "risk": "double",
}

type Rows = list[dict[str, Any]]


def payments(count: int) -> Rows:
    rng = random.Random(1)
    return [
        {
            "payment_id": f"p{number}",
            "card": f"c{rng.randrange(100_000)}",
            "merchant": f"m{rng.randrange(1000)}",
            "country": "NZ",
            "amount": round(rng.uniform(1, 1000), 2),
            "risk": round(rng.random(), 2),
        }
        for number in range(count)
    ]


def run(work: Path, operator: dict[str, Any], rows: Rows) -> tuple[float, str]:
    """Returns the seconds from the first batch to the last, as the log has them, and the output."""
    folder = Path(tempfile.mkdtemp(dir=work))
    (folder / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pipeline = {
        "name": "bench",
        "checkpoint": "checkpoint",
        "state_dir": "state",
        "venv": sys.prefix,
        "sources": {"payments": {"file": {"path": "in.jsonl"}, "schema": SCHEMA}},
        "operators": {"op": {"input": "payments", **operator}},
        "sinks": {"out": {"input": "op", "console": {}}},
    }
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline))
    done = run_process([TAILRACE, "run", folder / "pipeline.yaml", "--available-now"])
    lines = done.stderr.splitlines()
    first = next(line for line in lines if " running " in line)
    began, ended = (np.datetime64(line.partition("Z ")[0]) for line in (first, lines[-1]))
    return float((ended - began) / np.timedelta64(1, "s")), done.stdout


def rate(work: Path, operator: dict[str, Any], rows: Rows, column: str, wanted: Any) -> float:
    rates = []
    for _ in range(RUNS):
        seconds, output = run(work, operator, rows)
        found = [json.loads(line)[column] for line in output.splitlines()]
        if len(found) != len(rows) or not np.allclose(found, wanted):
            sys.exit(f"{operator['handler']} gave wrong rows, or changed their order")
        rates.append(len(rows) / seconds)
    return statistics.median(rates)


def async_rates(work: Path) -> dict[str, float]:
    port, rows = free_port(), payments(CALLS)
    operators: dict[str, dict[str, Any]] = {
        "C++": {
            "handler": {"library": "libbench_handlers.so", "name": "look_up"},
            "params": {"port": port},
        },
        "Python": {
            "handler": {"python": str(EXAMPLE / "fraud.py"), "name": "LookUp"},
            "params": {"service": f"127.0.0.1:{port}"},
        },
    }
    risks = [risk_of(row["merchant"]) for row in rows]
    command: Command = [sys.executable, EXAMPLE / "service.py", str(port), str(CALL_SECONDS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as service:
        try:
            assert service.stdout is not None
            service.stdout.readline()
            calls = {"async": {"concurrency": CONCURRENCY}}
            return {
                language: rate(work, operator | calls, rows, "merchant_risk", risks)
                for language, operator in operators.items()
            }
        finally:
            service.kill()


def model_rates(work: Path, model: Any, counts: dict[str, int]) -> list[float]:
    joblib.dump(model, work / "model.joblib")
    rates = []
    for name, count in counts.items():
        rows = payments(count)
        scores = model.predict_proba([[row["amount"], row["risk"]] for row in rows])[:, 1]
        operator = {
            "handler": {"python": str(Path(__file__).with_name("scorers.py")), "name": name},
            "params": {"model": str(work / "model.joblib")},
        }
        rates.append(rate(work, operator, rows, "value", scores))
    return rates


def measure(work: Path) -> bool:
    allowed = CONCURRENCY / CALL_SECONDS
    calls = async_rates(work)
    forest = train()
    features = [[row["amount"], row["risk"]] for row in payments(2000)]
    linear = LogisticRegression().fit(features, forest.predict(features))
    models = {
        "A forest of 20 trees": model_rates(work, forest, {"ByRow": 2000, "ByBlock": 300_000}),
        "Logistic regression": model_rates(work, linear, {"ByRow": 20_000, "ByBlock": 300_000}),
    }
    blocks = [
        table(["Async calls", "Rows/s"], ([name, f"{r:,.0f}"] for name, r in calls.items())),
        table(
            ["Model", "Rows/s, by row", "Rows/s, by block"],
            ([name, *(f"{r:,.0f}" for r in rates)] for name, rates in models.items()),
        ),
    ]
    targets = [
        Target(f"{name}: share of {allowed:,.0f} rows/s", r / allowed, least=0.8)
        for name, r in calls.items()
    ] + [
        Target(f"{name}: blocks over rows", by_block / by_row, least=10)
        for name, (by_row, by_block) in models.items()
    ]
    return publish("services", blocks, targets)
