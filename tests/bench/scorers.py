"""Two handlers that score rows with one model: a row at a time, and a block at a time."""

from pathlib import Path

import joblib
import numpy as np
import pyarrow as pa

import tailrace


class Scorer(tailrace.Handler):
    def __init__(self, setup: tailrace.Setup) -> None:
        self.model = joblib.load(Path(setup.param("model", str)))
        self.out = setup.output(float)


class ByRow(Scorer):
    def on_row(self, row: tailrace.Row, ctx: tailrace.Context) -> None:
        self.out.emit(self.model.predict_proba([[row["amount"], row["risk"]]])[0, 1])


class ByBlock(Scorer):
    def on_block(self, block: pa.RecordBatch, ctx: tailrace.Context) -> None:
        features = np.column_stack([block["amount"], block["risk"]])
        self.out.emit_block({"value": self.model.predict_proba(features)[:, 1]})
