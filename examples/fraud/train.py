"""Writes model.joblib, trained on made-up payments: large ones at risky merchants are frauds."""

from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.ensemble import RandomForestClassifier


def train() -> Any:
    random = np.random.default_rng(1)
    amounts, risks = random.uniform(0, 1000, 2000), random.uniform(0, 1, 2000)
    frauds = amounts * risks + random.normal(0, 60, 2000) > 400
    model = RandomForestClassifier(n_estimators=20, max_depth=6, random_state=1)
    return model.fit(np.column_stack([amounts, risks]), frauds)


if __name__ == "__main__":
    joblib.dump(train(), Path(__file__).with_name("model.joblib"))
