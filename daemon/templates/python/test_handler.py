"""The steps of cases.yaml, for tests that need code.

Run them with: .venv/bin/pip install pytest && .venv/bin/pytest
"""

from pathlib import Path

from tailrace.testing import Driver


def test_adds_up_many_payments() -> None:
    with Driver(Path(__file__).parent / "pipeline.yaml") as driver:
        driver.send("payments", [{"user": "u1", "amount": amount} for amount in range(1, 101)])
        assert driver.take("out")[-1] == {"user": "u1", "count": 100, "sum": 5050}
