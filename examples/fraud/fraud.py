"""The three steps of judging a payment."""

import functools
import json
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote

import joblib
import numpy as np
import pyarrow as pa

import tailrace


@dataclass
class Payment:
    payment_id: str
    card: str
    country: str
    amount: float
    merchant_risk: float


@dataclass
class Scored:
    payment_id: str
    card: str
    country: str
    score: float


@dataclass
class Verdict:
    payment_id: str
    score: float
    is_fraud: bool
    frauds_so_far: int


def ask_risk(connection: HTTPConnection, merchant: str) -> float:
    try:
        connection.request("GET", f"/merchants/{quote(merchant, safe='')}")
        reply = connection.getresponse()
        if reply.status != 200:
            raise ConnectionError(f"the service answered {reply.status}")
        return float(json.load(reply)["risk"])
    except Exception:
        # The next attempt connects anew.
        connection.close()
        raise


class LookUp(tailrace.Handler):
    """Each call at a time has its own instance, and so its own connection."""

    def __init__(self, setup: tailrace.Setup) -> None:
        timeout = setup.async_timeout()
        self.connection = HTTPConnection(
            setup.param("service", str), timeout=timeout.total_seconds() if timeout else None
        )
        self.out = setup.output(Payment)

    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        risk = ask_risk(self.connection, row["merchant"])
        self.out.emit(Payment(row["payment_id"], row["card"], row["country"], row["amount"], risk))

    def close(self) -> None:
        self.connection.close()


@functools.cache
def load_model() -> Any:
    """Once for all workers."""
    return joblib.load(Path(__file__).with_name("model.joblib"))


class Score(tailrace.Handler):
    def __init__(self, setup: tailrace.Setup) -> None:
        self.model = load_model()
        self.out = setup.output(Scored)

    def on_block(self, block: pa.RecordBatch, ctx: tailrace.Context) -> None:
        features = np.column_stack([block["amount"], block["merchant_risk"]])
        scores = self.model.predict_proba(features)[:, 1]
        self.out.emit_block(block.append_column("score", pa.array(scores)))


class Judge(tailrace.Handler):
    def __init__(self, setup: tailrace.Setup) -> None:
        self.default_threshold = setup.param("default_threshold", float)
        self.thresholds = setup.broadcast_map("thresholds", str, float)
        self.frauds = setup.value("frauds", int)
        self.out = setup.output(Verdict)

    def on_broadcast(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        if row.is_tombstone:
            self.thresholds.remove(row["country"])
        else:
            self.thresholds.set(row["country"], row["threshold"])

    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        is_fraud = row["score"] >= self.thresholds.get(row["country"], self.default_threshold)
        if is_fraud:
            self.frauds.set(self.frauds.get(0) + 1)
        self.out.emit(Verdict(row["payment_id"], row["score"], is_fraud, self.frauds.get(0)))
