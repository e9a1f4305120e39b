"""Runs the pipeline without a broker, and with a mock in place of the service."""

from pathlib import Path
from unittest import mock

from tailrace.testing import Driver


def test_a_rule_overrides_the_default_threshold() -> None:
    payment = {"payment_id": "p1", "card": "c1", "merchant": "m1", "country": "NZ", "amount": 900}
    with (
        mock.patch("fraud.ask_risk", return_value=0.9) as ask_risk,
        Driver(Path(__file__).with_name("pipeline.yaml")) as driver,
    ):
        driver.send("payments", [payment])
        driver.send_raw("rules", [{"key": "NZ", "value": '{"threshold": 1.1}'}])
        driver.send("payments", [payment | {"payment_id": "p2"}])
        driver.expect(
            "verdicts",
            [{"payment_id": "p1", "is_fraud": True}, {"payment_id": "p2", "is_fraud": False}],
        )
    assert ask_risk.call_count == 2
